from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from hsitools.cli.options import json_option, overwrite_option
from hsitools.cli.printing import echo, print_json, print_table
from hsitools.wording import figure

if TYPE_CHECKING:
    import numpy as np

    from hsitools.accuracy.assessment import Assessment
    from hsitools.accuracy.classes import Evaluation
    from hsitools.accuracy.estimators import Estimate
    from hsitools.accuracy.scores import ScoreEvaluation
    from hsitools.accuracy.values import ValueEvaluation

WIDEST_MATRIX = 40
MATCHED = {
    "clusters": "Clusters were matched one to one with the classes.",
    "names": "Classes were compared by name.",
    "codes": "Classes were compared by code.",
    "pairs": "Classes were compared as the table pairs them.",
}


@click.command("evaluate")
@click.argument("labels", metavar="MAP")
@click.argument("truth")
@click.option("--label-field", metavar="NAME", help="The field or variable of TRUTH to compare with.")
@click.option(
    "--match",
    metavar="auto|clusters|names|codes|PAIRS.csv",
    default="auto",
    help="How to pair classes; a CSV has the columns map and truth. By default: clusters for a cluster map, "
    "names if both have them, codes if neither has.",
)
@click.option("--band", metavar="NAME|N", help="The band of scores or values, where there are several.")
@click.option(
    "--kind",
    type=click.Choice(["auto", "classes", "scores", "values"]),
    default="auto",
    help="What MAP holds, where neither it nor TRUTH tells.",
)
@click.option(
    "--areas",
    is_flag=True,
    help="TRUTH is a random sample of points: give true areas and accuracy, with intervals.",
)
@click.option("--report", metavar="FILE", help="Write the figures for a map of classes as an HTML page.")
@click.option("--keep-trained", is_flag=True, help="Also score the truth that the map was trained on.")
@overwrite_option
@json_option
def command(labels: str, truth: str, as_json: bool, **options: Any) -> None:
    """Score a map against the truth.

    Classes get their accuracy, scores their AUC against targets, and values their errors against
    measurements. TRUTH is a raster on any grid, polygons or points in any CRS, or a CSV with coordinates.
    """
    from hsitools.accuracy.evaluate import evaluate

    result: Any = evaluate(labels, truth, **options)
    figures = result.as_dict()
    if as_json:
        print_json(figures)
        return
    shows: dict[str, Any] = {"classes": show, "scores": show_scores, "values": show_values}
    (show_assessment if "areas" in figures else shows[figures["kind"]])(result)
    if options["report"]:
        echo(f"Wrote {options['report']}")


def show_assessment(result: Assessment) -> None:
    def share(estimate: Estimate | None) -> str:
        return (
            f"{estimate.value:.1%} ({100 * estimate.low:.1f} to {100 * estimate.high:.1f})"
            if estimate
            else "-"
        )

    echo(f"OA {share(result.overall)}")
    echo(f"From {len(result.places):,} points, weighted by stratum. In brackets are 95% intervals.")
    echo(MATCHED[result.match])
    for note in result.notes:
        echo(note)
    unit = result.unit
    rows = [
        [
            *(
                str(number),
                one.name,
                unit.figure(one.mapped),
                "{} ({} to {})".format(*result.written(one.area)),
            ),
            *(share(one.producers), share(one.users)),
        ]
        for number, one in enumerate(result.classes, 1)
    ]
    echo()
    header = ["", "Class", f"Mapped ({unit.name})", f"True area ({unit.name})", "Producer's", "User's"]
    print_table(header, rows, ["Class"])
    show_matrix(result.confusion)


def show_scores(result: ScoreEvaluation) -> None:
    echo(f"AUC {result.auc:.4f}")
    echo(f"The band {result.band!r} was taken as scores, in which higher means a target.")
    echo(
        f"Pixels: {result.target_pixels:,} of targets, {result.background_pixels:,} of background, "
        f"{result.pixels_on_nodata:,} of targets left out on the map's nodata."
    )
    for note in result.notes:
        echo(note)
    echo()
    rows = [[f"{rate:.1%}", f"{share:.1%}"] for rate, share in result.detected.items()]
    print_table(["False alarms", "Target pixels found"], rows)


def show_values(result: ValueEvaluation) -> None:
    if not result.independent:
        echo("Not a measure of accuracy: these figures include the map's own training measurements.")
    echo(f"R² {figure(result.r2)}   RMSE {figure(result.rmse)}   bias {figure(result.bias)}")
    echo(f"The band {result.band!r} was taken as values, and compared with measurements.")
    echo(f"Measurements: {result.count:,} scored, {result.on_nodata:,} left out on the map's nodata.")
    for note in result.notes:
        echo(note)


def show(result: Evaluation) -> None:
    if not result.independent:
        echo("Not a measure of accuracy: these figures include the map's own training pixels.")
    echo(f"OA {result.oa:.2%}   AA {result.aa:.2%}   kappa {result.kappa:.4f}")
    echo(f"NMI {result.nmi:.4f}   ARI {result.ari:.4f}   purity {result.purity:.2%}")
    echo(MATCHED[result.match])
    echo(f"Truth pixels: {result.pixels:,} scored, {result.on_nodata:,} left out on the map's nodata.")
    for note in result.notes:
        echo(note)

    rows = []
    for number, row in enumerate(result.as_dict()["classes"], 1):
        values = " ".join(str(value) for value, index in result.pairs.items() if index == number - 1)
        shares = [row["producers_accuracy"], row["users_accuracy"]]
        cells = [str(number), row["name"], values or "-", f"{row['pixels']:,}"]
        rows.append(cells + ["-" if share is None else f"{share:.1%}" for share in shares])
    echo()
    print_table(["", "Class", "Map value", "Pixels", "Producer's", "User's"], rows, ["Class"])
    show_matrix(result.confusion)


def show_matrix(confusion: np.ndarray) -> None:
    echo()
    if len(confusion) > WIDEST_MATRIX:
        echo(f"The confusion matrix has {len(confusion)} columns: use --json to see it.")
        return
    rows = [[str(number), *map(str, row)] for number, row in enumerate(confusion, 1) if row.any()]
    print_table(["Truth \\ map", *map(str, range(1, len(confusion) + 1))], rows)

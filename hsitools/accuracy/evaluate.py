"""Which comparison suits a map and its truth."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from hsitools.accuracy.classes import Evaluation, evaluate_classes
from hsitools.accuracy.mapped import look_at, open_classes
from hsitools.accuracy.pairing import MATCHES
from hsitools.errors import HsiError, OptionError
from hsitools.io.files.atomic import check_output
from hsitools.io.files.vector_files import is_vector
from hsitools.io.labels.open import label_files, open_labels, sources_in
from hsitools.io.labels.overlay import open_raster
from hsitools.io.labels.pixels import LabelSource
from hsitools.io.rasters.numbers import has_fractions, holds_values

if TYPE_CHECKING:
    from hsitools.accuracy.assessment import Assessment
    from hsitools.accuracy.scores import ScoreEvaluation
    from hsitools.accuracy.values import ValueEvaluation

Kind = Literal["auto", "classes", "scores", "values"]


def evaluate(
    labels: Any,
    truth: Any,
    *,
    label_field: str | None = None,
    match: str | PathLike = "auto",
    band: int | str | None = None,
    kind: Kind = "auto",
    areas: bool = False,
    report: str | PathLike | None = None,
    keep_trained: bool = False,
    overwrite: bool = False,
) -> Evaluation | Assessment | ScoreEvaluation | ValueEvaluation:
    """Compare a map with the truth: classes with classes, scores with targets, values with measurements.

    The result has `oa` for classes, `auc` for scores, and `r2`, `rmse` and `bias` for values. From a
    sample of points it also has `oa_interval` and `areas`. Truth that the map was trained on is left out.

    Args:
        labels: The map: a path, a DataArray or a NumPy array. Among classes, 0 is nodata unless it declares
            another.
        truth: Labels in any form that training takes, on any grid.
        label_field: The truth's field or variable that holds the class, the mark or the measurement.
        match: "clusters" pairs map and true classes one to one so that most pixels agree; "names" and
            "codes" pair equal ones. The path of a CSV file gives the pairs, in the columns "map" and
            "truth". "auto" is "clusters" for a cluster map, "names" if both sides have them, and "codes"
            if neither has.
        band: The band of scores or values, by its name or its number from 1.
        kind: What the map holds, where neither it nor the truth tells.
        areas: Take the truth as a probability sample of points: weight it by stratum, and estimate the true
            area of each class. Points from `hsitools.points` are always taken so.
        report: The .html file to write about a map of classes.
        keep_trained: Score the truth that the map was trained on, too.
        overwrite: Whether to replace a report that exists.
    """
    if kind not in get_args(Kind):
        raise OptionError(f"--kind must be one of {', '.join(get_args(Kind))}, not {kind!r}.")
    if kind == "classes" and band is not None:
        raise OptionError("--band chooses among scores or values, and a map of classes has one band.")
    if kind == "classes" or (kind == "auto" and band is None and not _holds_numbers(labels)):
        if match not in MATCHES and not Path(match).is_file():
            raise OptionError(
                f"--match is {fspath(match)!r}, which is no file. "
                f"Give a CSV of pairs, or one of: {', '.join(MATCHES)}."
            )
        if report is not None:
            pairs = [] if match in MATCHES else [match]
            _check_report(
                report, overwrite, [*open_raster(labels).files, *label_files(truth, label_field), *pairs]
            )
        return _of_classes(labels, truth, label_field, match, areas, report, keep_trained)
    for option, given in (("--match", match != "auto"), ("--areas", areas), ("--report", report)):
        if given:
            raise OptionError(
                f"{option} is for classes, and this map's numbers are not class codes. Leave it out."
            )
    from hsitools.accuracy.numbers import evaluate_numbers

    return evaluate_numbers(labels, truth, label_field, band, kind, keep_trained)


def _holds_numbers(labels: Any) -> bool:
    return holds_values(labels) or has_fractions(open_raster(labels))


def _check_report(report: str | PathLike, overwrite: bool, inputs: Sequence[str | PathLike]) -> None:
    if Path(report).suffix.lower() not in (".html", ".htm"):
        raise HsiError(f"Cannot write {report}: a report is a web page. Give a name that ends in .html.")
    check_output(report, overwrite, inputs)


def _of_classes(
    labels: Any,
    truth: Any,
    field: str | None,
    match: str | PathLike,
    areas: bool,
    report: str | PathLike | None,
    keep_trained: bool,
) -> Evaluation | Assessment:
    result: Evaluation | Assessment
    if reference := None if areas else _unless_drawn(truth, field):
        result = evaluate_classes(labels, reference, match, keep_trained)
    else:
        from hsitools.accuracy.assessment import assess

        result = assess(open_classes(labels), truth, field, match, keep_trained)
    if report is not None:
        from hsitools.reports.assessment import write_assessment

        source = open_classes(labels)
        write_assessment(report, result, source, look_at(source)[0])
    return result


def _unless_drawn(truth: Any, field: str | None) -> LabelSource | None:
    """The truth as labels. None for the points of `points`: unweighted, they would overrate rare classes."""
    if not is_vector(first := sources_in(truth)[0]):
        return open_labels(truth, field)
    from hsitools.accuracy.reference import was_drawn
    from hsitools.io.labels.vector import VectorSource

    try:
        opened = open_labels(truth, field)
    except HsiError:
        if was_drawn(VectorSource(first).features.fields):
            return None
        raise
    alone = opened if isinstance(opened, VectorSource) else VectorSource(first)
    return None if was_drawn(alone.features.fields) else opened

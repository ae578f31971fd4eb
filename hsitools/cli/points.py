from typing import Any

import click

from hsitools.cli.options import json_option, overwrite_option
from hsitools.cli.printing import echo, print_json, print_table


@click.command("points")
@click.argument("labels", metavar="MAP")
@click.option("-o", "--output", metavar="FILE", required=True, help="The GeoPackage to write.")
@click.option("--per-class", type=int, metavar="N", help="Points in each class, whatever its area.")
@click.option(
    "--target-error",
    type=float,
    metavar="SHARE",
    help="Half the 95% interval to aim at for overall accuracy. [default: 0.04]",
)
@click.option("--seed", type=int, default=0, show_default=True, help="Decides the draw.")
@click.option("--show-class", is_flag=True, help="Add the map's class, which sways whoever fills them in.")
@overwrite_option
@json_option
def command(as_json: bool, **options: Any) -> None:
    """Draw random points to check a map with.

    They are stratified by class. Fill in each one's true class, and `evaluate --areas` gives the map's
    accuracy and the true area of each class, with intervals.
    """
    from hsitools.accuracy.points import points

    classes, output = points(**options), options["output"]
    total = sum(row["points"] for row in classes)
    if as_json:
        print_json({"output": output, "points": total, "classes": classes})
        return
    rows = [[str(row["value"]), row["name"], f"{row['pixels']:,}", f"{row['points']:,}"] for row in classes]
    print_table(["Value", "Name", "Pixels", "Points"], rows, ["Name"])
    echo(f"Wrote {total:,} points to {output}")
    echo("Put each one's true class, as a name or a value, in the field `reference`. Go in the order of")
    echo("`point`, move none, and keep the field `design`. Then run `hsitools evaluate MAP POINTS --areas`.")

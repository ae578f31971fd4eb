from typing import Any

import click

from hsitools.cli.options import json_option, overwrite_option
from hsitools.cli.printing import print_classes


@click.command("relabel")
@click.argument("labels", metavar="MAP")
@click.argument("legend", metavar="[LEGEND.csv]", required=False)
@click.option("-o", "--output", metavar="FILE", required=True, help="The map to write (.tif).")
@click.option("--sieve", type=int, metavar="PIXELS", help="Give smaller patches to their largest neighbour.")
@click.option("--paint", metavar="FILE", help="Polygons, lines or points whose pixels take their class.")
@click.option("--label-field", metavar="FIELD", help="The field of the --paint file that holds the class.")
@overwrite_option
@json_option
def command(as_json: bool, **options: Any) -> None:
    """Name, merge and recolour a map's classes, remove specks, and paint corrections.

    LEGEND.csv is the table from `hsitools legend`, edited. Rows with the same name merge, and those
    named "nodata" become nodata. Classes are merged first, then sieved, then painted.

    Memory: 250 MB, and with --sieve up to 50 bytes more for each patch.
    """
    from hsitools.maps.relabel import relabel

    print_classes(relabel(**options), options["output"], as_json)

import click

from hsitools.cli.options import json_option, overwrite_option
from hsitools.cli.printing import print_classes


@click.command("relabel")
@click.argument("labels", metavar="MAP")
@click.argument("legend", metavar="[LEGEND.csv]", required=False)
@click.option("-o", "--output", metavar="FILE", required=True, help="The map to write (.tif).")
@click.option("--sieve", type=int, metavar="PIXELS", help="Give smaller patches to their largest neighbour.")
@overwrite_option
@json_option
def command(
    labels: str, legend: str | None, output: str, sieve: int | None, overwrite: bool, as_json: bool
) -> None:
    """Name, merge and recolour a map's classes, and remove specks.

    LEGEND.csv is the table from `hsitools legend`, edited. Rows with the same name merge.
    Classes are merged first, then sieved.

    Memory: 250 MB, and with --sieve up to 50 bytes more for each patch.
    """
    from hsitools.maps.relabel import relabel

    print_classes(relabel(labels, legend, output=output, sieve=sieve, overwrite=overwrite), output, as_json)

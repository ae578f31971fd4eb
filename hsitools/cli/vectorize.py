"""`hsitools vectorize`"""

import click

from hsitools.cli.common import console, json_option, overwrite_option, print_json


@click.command("vectorize")
@click.argument("labels", metavar="MAP")
@click.option("-o", "--output", metavar="FILE", required=True, help="The GeoPackage to write (.gpkg).")
@overwrite_option
@json_option
def command(labels: str, output: str, overwrite: bool, as_json: bool) -> None:
    """Write a map's patches as polygons, with class, name and area.

    Each speck becomes a polygon, so run `hsitools relabel --sieve` first.

    Memory: 500 MB, and 300 bytes for each vertex of the polygons that cross one row.
    """
    from hsitools.maps.vectorize import vectorize

    count = vectorize(labels, output, overwrite)
    if as_json:
        print_json({"output": output, "polygons": count})
    else:
        console().print(f"Wrote {output}: {count:,} polygon{'' if count == 1 else 's'}")

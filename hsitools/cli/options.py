"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    """One decorator that adds these options, in this order."""

    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


overwrite_option = click.option("--overwrite", is_flag=True, help="Replace outputs that exist.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
quiet_option = click.option("-q", "--quiet", is_flag=True, help="Show no progress and no summary.")
workers_option = click.option(
    "--workers", type=int, help="Threads that work on tiles. [default: one for each core]"
)
input_options = together(
    click.option("--bands", metavar="RANGES", help="Bands to use, counted from 1, such as 1-100,120-."),
    click.option("--wavelengths", metavar="RANGES", help="Nanometres to use, such as 450-1340,1460-1790."),
    click.option(
        "--mask",
        metavar="FILE",
        help='Use only the pixels in these polygons, non-zero in this raster, or where "NDVI > 0.3".',
    ),
    click.option("--nodata", type=float, help="The stored value that means missing, instead of the file's."),
    click.option("--variable", metavar="NAME", help="The array to read, in a file that holds several."),
    click.option(
        "--keep-fill",
        is_flag=True,
        default=None,
        help="Treat fill that the file does not declare, such as a border of zeros, as ground.",
    ),
    click.option("--scale", type=float, help="The factor for stored values, if the file states none."),
    click.option("--offset", type=float, help="What to add after scaling, if the file states none."),
    click.option("--crs", metavar="CRS", help="The CRS, such as EPSG:32633, if the file states none."),
    click.option(
        "--band-centres",
        metavar="FILE",
        help="A list, header or scene with the wavelengths, if the file states none.",
    ),
)

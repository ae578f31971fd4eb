from typing import Any

import click

from hsitools.cli.options import input_options, json_option, overwrite_option, quiet_option, workers_option
from hsitools.cli.printing import echo, print_json


@click.command("report")
@click.argument("labels", metavar="MAP")
@click.option(
    "--scene",
    metavar="SCENE",
    multiple=True,
    help="The scene under the map; repeat it for a mosaic. [default: the one that the map names]",
)
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="A page (.html) or a picture (.png, .jpg, .pdf, .svg). [default: MAP_report.html]",
)
@click.option(
    "--band", metavar="NAME|N", help="The band that a picture of values shows. [default: the first]"
)
@overwrite_option
@input_options
@workers_option
@quiet_option
@json_option
def command(scene: tuple[str, ...], quiet: bool, as_json: bool, **options: Any) -> None:
    """Write the report on a finished map, or a picture of it.

    MAP holds classes or values, and may be relabelled, a mosaic, or another program's. A picture shows the
    map alone, with its legend and a scale bar.
    """
    from hsitools.reports.finished import report

    path = report(scene=list(scene) or None, progress=not quiet, **options)
    if as_json:
        print_json({"output": str(path)})
    elif not quiet:
        echo(f"Wrote {path}")

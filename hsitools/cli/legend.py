from typing import Any

import click

from hsitools.cli.options import input_options, json_option, overwrite_option
from hsitools.cli.printing import print_classes


@click.command("legend")
@click.argument("labels", metavar="MAP")
@click.option("-o", "--output", metavar="FILE", help="The CSV table to write, to edit for `relabel`.")
@click.option(
    "--library", metavar="FILE", multiple=True, help="Suggest materials from this spectral library."
)
@click.option("--scene", metavar="SCENE", help="For --library: the map's scene. [default: the one it names]")
@click.option("--label-field", metavar="FIELD", help="Suggest the classes in this field of the library.")
@click.option("--material", metavar="NAME", multiple=True, help="Suggest only these of the library.")
@click.option("--continuum", is_flag=True, help="Compare the shapes of the absorptions alone.")
@input_options
@overwrite_option
@json_option
def command(library: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """List a map's classes, colours and mapped areas, as a table to edit."""
    from hsitools.extraction.legend import write_legend

    print_classes(write_legend(library=list(library) or None, **options), options["output"], as_json)

import click

from hsitools.cli.options import json_option, overwrite_option
from hsitools.cli.printing import print_classes


@click.command("legend")
@click.argument("labels", metavar="MAP")
@click.option("-o", "--output", metavar="FILE", help="The CSV table to write, to edit for `relabel`.")
@overwrite_option
@json_option
def command(labels: str, output: str | None, overwrite: bool, as_json: bool) -> None:
    """List a map's classes, colours and areas, as a table to edit."""
    from hsitools.maps.table import write_legend

    print_classes(write_legend(labels, output, overwrite), output, as_json)

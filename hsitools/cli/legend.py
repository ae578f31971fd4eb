"""`hsitools legend`"""

from typing import Any

import click

from hsitools.cli.common import console, json_option, overwrite_option, print_json


@click.command("legend")
@click.argument("labels", metavar="MAP")
@click.option("-o", "--output", metavar="FILE", help="The CSV table to write, to edit for `relabel`.")
@overwrite_option
@json_option
def command(labels: str, output: str | None, overwrite: bool, as_json: bool) -> None:
    """List a map's classes, colours and areas, as a table to edit."""
    from hsitools.maps.table import write_legend

    show_classes(write_legend(labels, output, overwrite), output, as_json)


def show_classes(classes: list[dict[str, Any]], output: str | None, as_json: bool) -> None:
    if as_json:
        print_json({"output": output, "classes": classes})
        return
    from rich.table import Column, Table
    from rich.text import Text

    measured = any(row.get("area_ha") is not None for row in classes)
    numbers = [Column(title, justify="right") for title in ("Pixels", "Hectares")[: 1 + measured]]
    table = Table(Column("Value", justify="right"), "Name", "Colour", *numbers, box=None, pad_edge=False)
    for row in classes:
        cells = [f"{row['pixels']:,}", *([f"{row['area_ha']:,.4f}"] if measured else [])]
        table.add_row(str(row["value"]), Text(row["name"]), Text(row["color"], row["color"]), *cells)
    console().print(table)
    if output:
        console().print(f"Wrote {output}")

"""Results on standard output, as JSON or as tables."""

import json
from collections.abc import Container, Sequence
from typing import Any

import click

from hsitools.wording import printable


def echo(line: object = "", err: bool = False) -> None:
    """Print one line. Its control characters, newlines too, are spelt out: they come from names and paths."""
    click.echo(printable(line), err=err)


def print_json(result: Any) -> None:
    click.echo(json.dumps(result, indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Sequence[Sequence[Any]], text: Container[str] = ()) -> None:
    """Columns of numbers, and those titled in `text`. A cell is a string or a rich `Text`."""
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(printable(title), justify="left" if title in text else "right") for title in header]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(printable(cell) if isinstance(cell, str) else cell for cell in row))
    # No markup, so that users' names print as they are. At the terminal's width, rich would cut off digits.
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(table)


def print_classes(classes: list[dict[str, Any]], output: str | None, as_json: bool) -> None:
    """The result of `legend` and `relabel`."""
    if as_json:
        print_json({"output": output, "classes": classes})
        return
    from rich.text import Text

    from hsitools.maps.area import AreaUnit

    measured = any(row.get("area_ha") is not None for row in classes)
    unit = AreaUnit.suiting(sum(row.get("area_ha") or 0 for row in classes))
    matched = any("matches" in row for row in classes)
    rows = [
        [str(row["value"]), row["name"], Text(row["color"], row["color"]), f"{row['pixels']:,}"]
        + ([unit.figure(row["area_ha"])] if measured else [])
        + ([", ".join(f"{m['name']} ({m['angle']:.1f}°)" for m in row["matches"])] if matched else [])
        for row in classes
    ]
    header = [
        "Value",
        "Name",
        "Colour",
        "Pixels",
        *[f"Mapped area ({unit.name})"] * measured,
        *["Best matches"] * matched,
    ]
    print_table(header, rows, ("Name", "Colour", "Best matches"))
    if measured:
        echo("Mapped areas include the map's mistakes. For true areas with an error, see `hsitools points`.")
    if output:
        echo(f"Wrote {output}")

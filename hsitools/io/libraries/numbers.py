"""Numbers as libraries hold them: with either decimal mark, and with many marks for a missing value."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from hsitools.errors import HsiError
from hsitools.io.files.decimals import NUMBERS, read_decimals
from hsitools.io.formats.metadata import in_nanometres

MISSING = {
    *("", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "nd", "n.d.", "n.a."),
    *("-", "–", "—"),
}
FILL_VALUES = (-999, -9999, -32767, -32768, -99999)
_DECIMAL_COMMA = re.compile(r"^-?0,|,(?!\d{3}$)", re.MULTILINE)
LARGEST = 1e30  # USGS writes -1.23e34 for a deleted value, and others the lowest float.


def without_fill(values: np.ndarray) -> np.ndarray:
    """Floats, with NaN in place of the usual marks for a missing value."""
    values = np.asarray(values, float)
    return np.where((abs(values) < LARGEST) & ~np.isin(values, FILL_VALUES), values, np.nan)


def nanometres(
    centres: Any, widths: Any = None, units: str | None = None
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """As for a scene, but laboratory spectra reach 200 µm, which there would be nanometres."""
    centres, widths = in_nanometres(centres, widths, units or "nm")
    if centres is not None and centres.min() < 50 and centres.max() < 300:
        return (centres * 1000).round(6), None if widths is None else widths * 1000
    return centres, widths


def is_number(cell: str) -> bool:
    return any(number.fullmatch(_bare(cell)) for number in NUMBERS.values())


def read_numbers(cells: Sequence[str], where: Callable[[int], str]) -> np.ndarray:
    """The number in each cell. All must fit one decimal mark. `where` names a cell, given its index."""
    with suppress(ValueError):
        return without_fill(np.array([cell or "nan" for cell in cells], float))
    # Millions of cells take seconds to check one by one, and a cell such as 0,25 settles the mark.
    if "." not in (joined := "\n".join(cells)) and _DECIMAL_COMMA.search(joined):
        with suppress(ValueError):
            return without_fill(np.array([cell.replace(",", ".") or "nan" for cell in cells], float))
    texts = {cell: "" if cell.lower() in MISSING else _bare(cell) or cell for cell in dict.fromkeys(cells)}
    return without_fill(read_decimals([texts[cell] for cell in cells], where))


def read_columns(lines: Sequence[str], name: str, first: int) -> np.ndarray:
    """(line, column) from lines of numbers with spaces between, of which the first is line `first`."""
    if not any(map(str.strip, lines)):
        raise HsiError(f"{name} holds no values. Copy it again.")
    with suppress(ValueError):
        return without_fill(np.loadtxt(lines, comments=None, ndmin=2))
    rows = {number: cells for number, line in enumerate(lines, first) if (cells := line.split())}
    numbers = list(rows)
    width = len(rows[numbers[0]])
    if ragged := [number for number, cells in rows.items() if len(cells) != width]:
        raise HsiError(
            f"{name}, line {ragged[0]} does not hold {width} numbers like line {numbers[0]}. "
            "Correct it, or copy the file again."
        )
    cells = [cell for row in rows.values() for cell in row]
    return read_numbers(cells, lambda index: f"{name}, line {numbers[index // width]}").reshape(-1, width)


def _bare(cell: str) -> str:
    return cell.replace("−", "-").removesuffix("%").strip()

"""CSV files that pass through Excel and LibreOffice."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from hsitools.errors import HsiError
from hsitools.io.atomic import PathLike, replacing

Row = tuple[int, list[str]]
MAX_BYTES = 100_000_000

# What a spreadsheet would run as a formula, or rewrite as a number or a date ("007", "1.10", "3-4").
_NOT_TEXT = re.compile(r"'*(?:\s*[=+\-@].*|(?!(?:0|[1-9]\d{0,9})\Z)\d[\d.,:/%eE -]*)", re.DOTALL)


def read_rows(path: PathLike, columns: Sequence[str] = ()) -> tuple[list[str], list[Row]]:
    """The header of a UTF-8 table, and each later row that holds anything, with its row number.

    Commas, semicolons or tabs separate the cells. Cells are stripped, and each row is as long as the
    header. Titles may stand above the header: it is the first row that has all of `columns` (given in
    lower case, matched in any) or, without them, the first with two cells filled.
    """
    text = _read_text(Path(path))
    delimiter, start, header = _find_header(path, text, columns)
    rows = []
    for number, cells in _parse(path, text, delimiter, strict=True):
        if number <= start or cells == header or not any(cells):
            continue
        if any(cells[len(header) :]):
            raise HsiError(
                f"{path}, row {number}: there are more cells than the header's {len(header)}. "
                f"Put quotes around text that contains {delimiter!r}."
            )
        rows.append((number, (cells + [""] * len(header))[: len(header)]))
    return header, rows


def write_rows(path: PathLike, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table, with the byte-order mark that tells Excel it is UTF-8. Strings stay text."""
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows([protect(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def protect(text: str) -> str:
    """`text`, behind an apostrophe if a spreadsheet would take it for anything but text."""
    return "'" + text if _NOT_TEXT.fullmatch(text) else text


def unprotect(cell: str) -> str:
    """The inverse of `protect`."""
    return cell[1:] if cell.startswith("'") and _NOT_TEXT.fullmatch(cell) else cell


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise HsiError(f"{path} is over {MAX_BYTES // 10**6} MB, too large for a table. Check the path.")
        return path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise HsiError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise HsiError(f'{path} is not UTF-8 text. Save it from the spreadsheet as "CSV UTF-8".') from error


def _parse(path: PathLike, text: str, delimiter: str, strict: bool) -> Iterable[Row]:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    number = 0
    try:
        for number, cells in enumerate(reader, start=1):
            yield number, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise HsiError(f"{path}, row {number + 1}: {error}. Check its quotes, or save it as CSV.") from error


def _find_header(path: PathLike, text: str, columns: Sequence[str]) -> tuple[str, int, list[str]]:
    """The delimiter that gives the most rows that fit the header, and that header's number and cells."""
    found = []
    for delimiter in ",;\t":
        rows = list(_parse(path, text[:100_000], delimiter, strict=False))
        for number, cells in rows:
            names = {cell.casefold() for cell in cells if cell}
            if len(names) >= 2 and names.issuperset(columns):
                fitting = sum(len(other) > 1 and not any(other[len(cells) :]) for _, other in rows)
                found.append((fitting, len(cells), delimiter, number, cells))
                break
    if not found:
        wanted = f"the columns {' and '.join(columns)}" if columns else "at least two columns"
        raise HsiError(f"{path} has no header row. Add one that names {wanted}.")
    return max(found)[2:]

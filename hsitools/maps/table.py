"""The legend as a table to edit in a spreadsheet."""

from __future__ import annotations

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools.colors import class_colors, distinct_colors, parse_color
from hsitools.cover_words import usual_color
from hsitools.errors import HsiError
from hsitools.io.files.atomic import PathLike, check_output
from hsitools.io.files.tables import read_rows, unprotect, write_rows
from hsitools.io.labels.classes import as_code, name_key
from hsitools.legend import UNCLASSIFIED, Entry, FitMark, Legend

if TYPE_CHECKING:
    from hsitools.maps.open import Map

COLUMNS = ("value", "name", "color", "pixels", "area_ha")
FIT_COLUMN = "fit"
NODATA = "nodata"
"""The name that takes a class out of a map."""


def check_table_output(output: PathLike | None, overwrite: bool, inputs: Iterable[str]) -> None:
    if output is not None:
        if Path(output).suffix.lower() not in (".csv", ".txt"):
            raise HsiError(f"Cannot write {output}: a legend is a CSV table. Give a name that ends in .csv.")
        check_output(output, overwrite, inputs)


def write_table(source: Map, rows: list[dict[str, Any]], output: PathLike | None) -> list[dict[str, Any]]:
    """Write the rows of `measure_classes`, with their `matches` if they have any, and give them back."""
    if output is not None:
        mark = {FIT_COLUMN: str(source.fit)} if source.fit and source.clustered else {}
        flat = [row | mark | _in_columns(row.get("matches", [])) for row in rows]
        longest: list[dict[str, Any]] = max((row.get("matches", []) for row in rows), key=len, default=[])
        header = [*COLUMNS, *_in_columns(longest), *mark]
        write_rows(output, header, ([row.get(column) for column in header] for row in flat))
    return rows


def _in_columns(matches: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        f"{column}_{rank}": match[key]
        for rank, match in enumerate(matches, 1)
        for column, key in (("match", "name"), ("angle", "angle"))
    }


def measure_classes(source: Map) -> list[dict[str, Any]]:
    """The `COLUMNS` of each class."""
    from hsitools.maps.area import PixelAreas

    areas, size = PixelAreas.of(source.grid), source.legend.largest + 1
    pixels, hectares = np.zeros(size, np.int64), np.zeros(size)
    for window, tile in source.tiles():
        found = np.bincount(tile.ravel(), minlength=size)
        pixels += found
        if areas:
            hectares += areas.totals(window, tile, found)
    rows = []
    for entry in source.legend.entries:
        area = float(f"{hectares[entry.value]:.10g}") if areas else None
        value = 0 if entry.value == source.zero else entry.value
        cells = (value, entry.name, entry.color, int(pixels[entry.value]), area)
        rows.append(dict(zip(COLUMNS, cells, strict=True)))
    return sorted(rows, key=lambda row: row["value"])


@dataclass(frozen=True)
class Table:
    """An edited legend table: each value's row, by column, and where in the file that row is."""

    path: PathLike
    rows: dict[int, dict[str, str]]
    places: dict[int, str]

    @classmethod
    def read(cls, path: PathLike) -> Table:
        header, lines = read_rows(
            path, lambda cells: {"value", "name"} <= set(map(str.casefold, cells)), "value and name"
        )
        header = [column.casefold().replace("colour", "color") for column in header]
        if repeated := next((column for column in COLUMNS[:3] if header.count(column) > 1), None):
            raise HsiError(f"{path} has two columns named {repeated}. Remove or rename one.")
        rows: dict[int, dict[str, str]] = {}
        numbers: dict[int, int] = {}
        for number, cells in lines:
            row, place = dict(zip(header, cells, strict=True)), f"{path}, row {number}"
            if (value := _value(row["value"], place)) in rows:
                raise HsiError(
                    f"{place}: the value {value} is also in row {numbers[value]}. Keep one of them."
                )
            rows[value], numbers[value] = row, number
        return cls(path, rows, {value: f"{path}, row {number}" for value, number in numbers.items()})

    @property
    def fits(self) -> set[FitMark]:
        """The fits whose clusters the rows were written for. A table made by hand has none."""
        return {mark for row in self.rows.values() if (mark := FitMark.parse(row.get(FIT_COLUMN, "")))}

    def require_fit(self, fit: FitMark | None, whose: object) -> None:
        """Refuse a table that was written for other clusters than those of `fit`."""
        if fit and not all(mark.agrees_with(fit) for mark in self.fits):
            raise HsiError(
                f"{self.path} names the clusters of another fit, not those of {whose}.\n"
                "Use `hsitools apply` with the model that it was written for, or name these clusters anew "
                "from `hsitools legend MAP -o FILE`."
            )

    def edit(
        self,
        legend: Legend,
        spare_rows: bool = False,
        zero: int | None = None,
        optional: Collection[int] = (),
    ) -> tuple[Legend, np.ndarray]:
        """The legend that the table asks for, and the lookup from each old value to its new one.

        Every class needs a row; a row for any other value is an error, unless `spare_rows` is set.
        The row for 0, if there is one, is that of the class with the value `zero`. That class,
        Unclassified and the `optional` values may be in the table, in the legend, or in both.
        """
        old = {0 if entry.value == zero else entry.value: entry for entry in legend.entries}
        names = {value: row["name"] for value, row in self.rows.items()} | {v: e.name for v, e in old.items()}
        optional = {*optional, *legend.optional}
        needed = [value for value in names if value not in optional and names[value] != UNCLASSIFIED]
        if not spare_rows and (spare := [value for value in needed if value not in old]):
            place = self.places[spare[0]]
            raise HsiError(
                f"{place}: the map has no class {spare[0]}. Remove the row, or use this map's table."
            )
        edited = [self._entry(value, entry) if value in self.rows else entry for value, entry in old.items()]
        if missing := [old[value] for value in needed if value and value not in self.rows]:
            others = f", nor for {len(missing) - 1} more" if len(missing) > 1 else ""
            raise HsiError(
                f"{self.path} has no row for the value {missing[0].value} ({missing[0].name}){others}. "
                "Every class needs a row; to merge classes, give them the same name."
            )
        blank = [e.value for value, e in old.items() if self.rows.get(value, {}).get("color") == ""]
        return _merge(edited, legend, str(self.path), blank)

    def _entry(self, value: int, old: Entry) -> Entry:
        row, place = self.rows[value], self.places[value]
        if (name := unprotect(row["name"])).strip() == old.name.strip():
            name = old.name
        if not name:
            raise HsiError(f"{place}: class {value} has no name. Type one; rows with the same name merge.")
        return Entry(old.value, name, _color(row["color"], place) if row.get("color") else old.color)


def rename(
    names: Mapping[int, str | None], legend: Legend, spare_rows: bool = False, zero: int | None = None
) -> tuple[Legend, np.ndarray]:
    """As `Table.edit`, from the new name of each value. A class that is not given keeps its name."""
    given = {value: NODATA if name is None else name for value, name in names.items()}
    for value, name in given.items():
        if not isinstance(value, Integral) or not (spare_rows or value in legend.values):
            raise HsiError(f"The map has no class {value!r}. Give each new name under its class's value.")
        if not isinstance(name, str) or not name.strip():
            raise HsiError(f"{name!r} cannot name class {value}. Give some text.")
    edited = [
        replace(entry, name=given.get(0 if entry.value == zero else entry.value, entry.name))
        for entry in legend.entries
    ]
    return _merge(edited, legend, "legend")


def means_nodata(name: str) -> bool:
    return re.sub("[ _-]", "", name_key(name)) == NODATA


def _merge(
    edited: list[Entry], legend: Legend, source: str, keep_color: Collection[int] = ()
) -> tuple[Legend, np.ndarray]:
    """Entries with the same name merge into the lowest of their values.

    They take the first colour among them that was edited, or else that value's. Those that are newly
    named nodata go to 0.
    """
    old = {entry.value: entry for entry in legend.entries}
    kept = [entry for entry in edited if entry.name == old[entry.value].name or not means_nodata(entry.name)]
    if edited and not kept:
        raise HsiError(f"{source} sends every class to nodata, which leaves no map. Keep at least one.")
    # "Water" and "water" are one name typed twice, unless the map already has both.
    spellings: dict[str, set[str]] = defaultdict(set)
    for name in legend.names:
        spellings[name_key(name)].add(name)
    groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in kept:
        folded = name_key(entry.name)
        groups[folded, entry.name if len(spellings[folded]) > 1 else ""].append(entry)

    merged, lookup = [], np.zeros(legend.largest + 1, np.uint16)
    for group in groups.values():
        first = group[0]
        color = next((entry.color for entry in group if entry.color != old[entry.value].color), first.color)
        merged.append(Entry(first.value, first.name, color))
        lookup[[entry.value for entry in group]] = first.value
        if other := next((entry.name for entry in group if entry.name != first.name), None):
            logging.getLogger("hsitools").warning(f"{source}: {other!r} is merged with {first.name!r}.")
    unnamed = legend.clusters and all(entry.name in legend.names for entry in merged)
    optional = [group[0].value for group in groups.values() if all(e.value in legend.optional for e in group)]
    result = Legend(_suited(merged, old, keep_color), unnamed, frozenset(optional))
    return result, lookup.astype(result.dtype)


def _suited(merged: list[Entry], old: dict[int, Entry], keep_color: Collection[int]) -> tuple[Entry, ...]:
    """A class that gets its first name, and whose colour nobody chose, takes one that suits the name."""
    numbered = [
        entry
        for entry in merged
        if entry.name != old[entry.value].name in (str(entry.value), f"Cluster {entry.value}")
        and entry.color == old[entry.value].color
        and entry.value not in keep_color
        and usual_color(entry.name)
    ]
    automatic = set(distinct_colors(max(old))) if numbered else ()
    free = {entry.value for entry in numbered if entry.color in automatic}
    given = [None if entry.value in free else entry.color for entry in merged]
    colors = class_colors([entry.name for entry in merged], given)
    return tuple(replace(entry, color=color) for entry, color in zip(merged, colors, strict=True))


def _value(cell: str, place: str) -> int:
    if (value := as_code(cell.removeprefix("'"))) is not None:
        return value
    problem = f"{cell!r} is not a plain whole number" if cell else "is missing"
    raise HsiError(f"{place}: the value {problem}. Give the class's pixel value, or remove the row.")


def _color(cell: str, place: str) -> str:
    if color := parse_color(cell):
        return color
    raise HsiError(f"{place}: {cell!r} is not a colour. Write it like #1f78b4 or forestgreen.")

"""Which field of a table holds the classes, and which classes its values mean."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from hsitools.errors import HsiError
from hsitools.legend import MAX_VALUE, Legend
from hsitools.wording import some

# Fields that GIS programs add by themselves.
BOOKKEEPING = re.compile(
    r"(ogc_|gml_)?[fgou]?id|objectid|(shape_+)?(area|leng|length|perimeter)", re.IGNORECASE
)
CLASS_LIKE = re.compile("class|label", re.IGNORECASE)
MISSING = ("na", "n/a", "#n/a", "nan", "null")  # Among numbers, these are empty cells.


class Classes(NamedTuple):
    """`values` holds each feature's map value, 0 where it has no class. `coded` is false for text."""

    values: np.ndarray
    legend: Legend
    coded: bool


def name_key(name: str) -> str:
    """What is left of a class name without the differences that a typist does not mean."""
    visible = (letter for letter in name if letter.isprintable() or letter.isspace())
    return unicodedata.normalize("NFC", " ".join("".join(visible).split()).casefold())


def as_code(text: str) -> int | None:
    """The integer that a cell holds, also as "3.0" or "3,00"."""
    # Three zeros could be a group of thousands.
    whole = re.fullmatch(r"([+-]?\d{1,18})(?:[.,]0{1,2}|\.0{4,})?", text.strip())
    return int(whole[1]) if whole else None


def choose_field(fields: Mapping[str, Sequence[str]], wanted: str | None, name: str) -> str:
    """The field that the user named, or the only one that can be the class."""
    listing = some([f"{field!r} ({some(distinct(fields[field]), 2) or 'empty'})" for field in fields], 20)
    if not fields:
        raise HsiError(f"{name} has no field that could hold the class. Add one, of text or integers.")
    if wanted is not None:
        matches = [wanted] if wanted in fields else [f for f in fields if name_key(f) == name_key(wanted)]
        if len(matches) != 1:
            raise HsiError(f"{name} has no field {wanted!r}. Give --label-field one of: {listing}.")
        return matches[0]

    values = {field: distinct(cells) for field, cells in fields.items()}
    candidates = [f for f in fields if not (is_measurement(values[f]) or is_bookkeeping(f, fields[f]))]
    # A field with one value or none cannot be the class, but one that is called so must not be passed over.
    varied = [field for field in candidates if len(values[field]) > 1 or CLASS_LIKE.search(field)]
    candidates = varied or [field for field in candidates if values[field]]
    if len(candidates) != 1:
        problem = "several fields that can" if candidates else "no field that can clearly"
        raise HsiError(f"{name} has {problem} be the class. Choose with --label-field: {listing}.")
    return candidates[0]


def distinct(cells: Iterable[str]) -> list[str]:
    return [cell for cell in dict.fromkeys(cells) if cell.strip()]


def is_bookkeeping(field: str, cells: Sequence[str]) -> bool:
    # QGIS starts every shapefile with a field "id", into which many people type the class.
    typed = field.lower() == "id" and 1 < len(distinct(cells)) < sum(map(bool, cells))
    return bool(BOOKKEEPING.fullmatch(field)) and not typed


def is_measurement(values: Sequence[str]) -> bool:
    """Whether these are numbers, and not all whole."""
    numbers = all(
        re.fullmatch(r"\s*[+-]?\d*[.,]?\d+(e[+-]?\d+)?\s*", value, re.IGNORECASE) for value in values
    )
    return numbers and any(as_code(value) is None for value in values)


def read_classes(cells: Sequence[str], name: str, notes: list[str]) -> Classes:
    """Integers keep their values; text is numbered from 1 in alphabetical order."""
    uses = Counter(cell for cell in cells if name_key(cell))
    numbers = Counter({cell: count for cell, count in uses.items() if name_key(cell) not in MISSING})
    coded = bool(numbers) and all(as_code(cell) is not None for cell in numbers)
    spellings = defaultdict(list)
    for cell, _ in (numbers if coded else uses).most_common():
        spellings[as_code(cell) if coded else name_key(cell)].append(cell)

    if coded:
        values: dict = renumber([code for code in spellings if isinstance(code, int)], name, notes)
        # Codes such as "011" keep their zeros.
        names = {code: spelt[0] if spelt[0].isdigit() else str(code) for code, spelt in spellings.items()}
    else:
        check_count(len(spellings), name)
        values = {key: value for value, key in enumerate(sorted(spellings, key=str), 1)}
        names = {key: spelt[0].replace("\0", "").strip() for key, spelt in spellings.items()}
        merged = [" = ".join(map(repr, spelt)) for spelt in spellings.values() if len(spelt) > 1]
        if merged:
            notes.append(f"Names that differ only in case or spacing were read as one class: {some(merged)}.")

    legend = Legend.build(values.values(), [names[key] for key in values])
    value_of = {cell: values[key] for key, spelt in spellings.items() for cell in spelt}
    return Classes(np.array([value_of.get(cell, 0) for cell in cells], np.int64), legend, coded)


def renumber(codes: Sequence[int], name: str, notes: list[str]) -> dict[int, int]:
    """The map value of each code: its own from 1 to 65535, else the next free one."""
    check_count(len(codes), name)
    values = {code: code for code in codes if 1 <= code <= MAX_VALUE}
    highest = max(values, default=0)
    free = (v for v in chain(range(highest + 1, MAX_VALUE + 1), range(1, highest)) if v not in values)
    moved = dict(zip(sorted(set(codes) - set(values)), free, strict=False))
    if moved:
        changes = some([f"{code} is {value}" for code, value in moved.items()])
        notes.append(f"Map values run from 1 to {MAX_VALUE}, so class {changes}. The names keep the codes.")
    return values | moved


def check_count(classes: int, name: str) -> None:
    if classes > MAX_VALUE:
        raise HsiError(f"{name} has {classes:,} classes, and a map holds at most {MAX_VALUE:,}.")

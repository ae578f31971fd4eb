"""The colours that a file of features gives its classes: in a field, or in a QGIS style."""

from __future__ import annotations

import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from hsitools.colors import class_colors, parse_color
from hsitools.io.files.file import is_local
from hsitools.io.files.vector_files import split_layer, suffix_of
from hsitools.io.labels.classes import LabelClass, as_code, distinct, name_key

COLOR_FIELD = re.compile(r"(\w+[ _-]?)?(colou?r|rgba?)([ _-]?\w+)?|fill|hex|farbe|couleur", re.IGNORECASE)
CHANNEL_FIELDS = (("red", "green", "blue"), ("r", "g", "b"))
Fields = Mapping[str, Sequence[str]]


def color_fields(fields: Fields) -> list[str]:
    """Those that spell out a colour for each feature. One that holds words alone may be the class."""
    return [
        field
        for field, cells in fields.items()
        if COLOR_FIELD.fullmatch(field)
        and any(not cell.isalpha() for cell in distinct(cells))
        and all(map(parse_color, distinct(cells)))
    ]


def own_colors(
    source: Any, fields: Fields, field: str, values: np.ndarray, notes: list[str]
) -> dict[int, str]:
    """The colour of each class that has one, by its value. `values` are the classes of the features."""
    styles = list(_styles(source, fields, notes))
    offers = [_by_class(colors, values, shared=False) for colors in _in_fields(fields, field)]
    offers += [_by_class(colors, values, shared=True) for styled, colors in styles if styled == field]
    # A style for names also serves the field of their codes.
    offers += [_by_class(colors, values, shared=False) for styled, colors in styles if styled != field]
    return {value: color for offer in reversed(offers) for value, color in offer.items()}


def recolored(classes: list[LabelClass], own: Mapping[int, str]) -> list[LabelClass]:
    """The classes in their `own` colours. The others get colours that stand apart from those."""
    entries = [label.entry for label in classes]
    colors = class_colors([entry.name for entry in entries], [own.get(entry.value) for entry in entries])
    return [
        label._replace(entry=replace(label.entry, color=color))
        for label, color in zip(classes, colors, strict=True)
    ]


def _by_class(colors: Sequence[str | None], values: np.ndarray, shared: bool) -> dict[int, str]:
    """The colour of most of a class's coloured features. Two classes have the same only if `shared`."""
    votes: dict[int, Counter[str]] = defaultdict(Counter)
    for value, color in zip(values.tolist(), colors, strict=True):
        if value and color:
            votes[value][color] += 1
    chosen = {v: color for v, own in votes.items() for color in own if 2 * own[color] > own.total()}
    uses = Counter(chosen.values())
    return {value: color for value, color in chosen.items() if uses[color] == 1 or (shared and len(uses) > 1)}


def _in_fields(fields: Fields, chosen: str) -> Iterator[list[str | None]]:
    """The colour of each feature, from each field that has some, or from a field for each channel."""
    columns = [cells for field, cells in fields.items() if field != chosen and COLOR_FIELD.fullmatch(field)]
    folded = {field.casefold(): cells for field, cells in fields.items()}
    for channels in CHANNEL_FIELDS:
        if set(channels) <= set(folded):
            columns.append([",".join(row) for row in zip(*(folded[name] for name in channels), strict=True)])
    for cells in columns:
        parsed = {cell: parse_color(cell) for cell in distinct(cells)}
        # Fields named for colours also hold measurements.
        if 2 * sum(map(bool, parsed.values())) > len(parsed):
            yield [parsed.get(cell) for cell in cells]


def _styles(source: Any, fields: Fields, notes: list[str]) -> Iterator[tuple[str, list[str | None]]]:
    """For each categorized style, in QGIS's order: the field that it follows, and each feature's colour."""
    if not isinstance(source, str | PathLike) or not is_local(split_layer(source)[0]):
        return
    path, layer = split_layer(source)
    texts: list[str | bytes] = [*_stored_styles(path, layer)] if suffix_of(path) == ".gpkg" else []
    if (beside := Path(path).with_suffix(".qml")).is_file():
        texts.append(beside.read_bytes())
    names = {field.casefold(): field for field in fields}
    for text in texts:
        try:
            renderer = ElementTree.fromstring(text).find(".//renderer-v2[@type='categorizedSymbol']")
        except ElementTree.ParseError as error:
            notes.append(f"A QGIS style of the labels is damaged ({error}), so its colours are not used.")
            continue
        if renderer is not None and (field := names.get(renderer.get("attr", "").strip('"').casefold())):
            categories = _categories(renderer)
            colors = {cell: categories.get(_key(cell)) for cell in distinct(fields[field])}
            yield field, [colors.get(cell) for cell in fields[field]]


def _stored_styles(path: str, layer: str | None) -> list[str]:
    """A GeoPackage's styles for a layer, or for its only one: the default first, and then the newest."""
    # SQLite reads what is still in the journal only if the file may change, and then needs to make files.
    mode = "ro" if Path(f"{path}-wal").exists() else "ro&immutable=1"
    query = """SELECT styleQML FROM layer_styles JOIN gpkg_contents ON f_table_name = table_name
        WHERE data_type = 'features' AND table_name = coalesce(?, table_name) AND styleQML != ''
        ORDER BY useAsDefault DESC, layer_styles.rowid DESC"""
    address = f"{Path(path).absolute().as_uri()}?mode={mode}"
    # Most have no such table.
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(address, uri=True)) as database:
        return [text for (text,) in database.execute(query, [layer])]
    return []


def _categories(renderer: ElementTree.Element) -> dict[str | int, str | None]:
    symbols = {symbol.get("name"): _color_of(symbol) for symbol in renderer.iterfind("symbols/symbol")}
    # A category of several values lists them.
    return {
        _key(item.get("value", "")): symbols.get(category.get("symbol"))
        for category in renderer.iterfind("categories/category")
        for item in category.findall("val") or [category]
    }


def _key(cell: str) -> str | int:
    return name_key(cell) if (code := as_code(cell)) is None else code


def _color_of(symbol: ElementTree.Element) -> str | None:
    """The fill, or else the line: training areas are often drawn as outlines."""
    for layer in symbol.iterfind("layer"):
        # Older versions of QGIS write `prop`, and newer ones `Option`.
        settings = {item.get("k"): item.get("v", "") for item in layer.iterfind("prop")}
        settings |= {item.get("name"): item.get("value", "") for item in layer.iterfind("Option/Option")}
        if settings.get("style") == "no":
            settings.pop("color", None)
        for key in ("color", "line_color", "outline_color"):
            if (text := settings.get(key)) and text.split(",")[3:4] != ["0"]:
                return parse_color(text)
    return None

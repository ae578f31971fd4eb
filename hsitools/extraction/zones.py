"""The sets of pixels whose spectra are wanted. Each comes as a stream of tiles, and is named afterwards."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

import numpy as np

from hsitools.errors import HsiError
from hsitools.grid import Grid
from hsitools.io.labels.classes import choose_field, named_field
from hsitools.io.labels.open import open_labels
from hsitools.io.labels.rasterize import claims_in
from hsitools.io.labels.vector import VectorSource


class Members(NamedTuple):
    """Pixels within one tile of the labels, and the number of the zone that each is in."""

    rows: np.ndarray
    columns: np.ndarray
    zones: np.ndarray


class Table(NamedTuple):
    """For some zones: their `names`, their `fields` as text, and the `order` in which to list them."""

    names: list[str]
    fields: dict[str, list[str]]
    order: np.ndarray


class Zones(Protocol):
    name: str
    files: tuple[str, ...]
    notes: list[str]

    def members(self, grid: Grid) -> Iterator[Members]:
        """The pixels of every zone. A pixel may be in several."""

    def table(self, zones: np.ndarray) -> Table:
        """About these zones, in rising order, once `members` has run out."""


class ClassZones:
    """The classes of a map or of labels, with the pixels that a fit on those would have."""

    def __init__(self, source: Any, field: str | None) -> None:
        self.labels = open_labels(source, field)
        self.name, self.files, self.notes = self.labels.name, self.labels.files, self.labels.notes

    def members(self, grid: Grid) -> Iterator[Members]:
        for tile in self.labels.pixels([grid]):
            yield Members(tile.rows, tile.columns, tile.classes)

    def table(self, zones: np.ndarray) -> Table:
        entries = [label.entry for label in self.labels.classes(zones.tolist())]
        values = [entry.value for entry in entries]
        return Table([entry.name for entry in entries], {"value": list(map(str, values))}, np.argsort(values))


class FeatureZones(VectorSource):
    """Each feature with all its pixels, whatever others lie on them, and with all its fields."""

    def __init__(self, source: Any, field: str | None) -> None:
        super().__init__(source)
        fields = self.features.fields
        self.field = field and named_field(fields, field, self.name)
        if not self.field:
            self.field = next((key for key in fields if key.casefold() == "name" and any(fields[key])), None)
        if not self.field:
            with suppress(HsiError):
                self.field = choose_field(fields, None, self.name, self.features.minor)

    def members(self, grid: Grid) -> Iterator[Members]:
        for _, window, runs in self.tiles([grid], np.ones(len(self.features.ids), bool), "name"):
            flat, parts, _ = claims_in(runs, window)
            # A line, or the parts of one feature, may claim a pixel many times.
            claims = np.sort(self.owners[parts] * window.size + flat)
            zones, flat = np.divmod(claims[np.diff(claims, prepend=-1) > 0], window.size)
            rows, columns = np.divmod(flat, window.shape[1])
            yield Members(rows + window.top, columns + window.left, zones)

    def table(self, zones: np.ndarray) -> Table:
        features, chosen = self.features, zones.tolist()
        ids = list(map(str, features.ids[zones].tolist()))
        fields = {key: [cells[zone] for zone in chosen] for key, cells in features.fields.items()}
        given = fields[self.field] if self.field else [""] * len(ids)
        names = [name.strip() or f"{features.id_name} {one}" for name, one in zip(given, ids, strict=True)]
        return Table(names, {features.id_name: ids} | fields, np.arange(len(ids)))

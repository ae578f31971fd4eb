"""Correcting a map with polygons, lines and points that carry a class."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from hsitools.errors import HsiError, OptionError
from hsitools.grid import Window
from hsitools.io.files.vector_files import is_vector
from hsitools.io.labels.classes import LabelClass, as_code, name_key
from hsitools.io.labels.pixels import TILE
from hsitools.io.labels.rasterize import Runs, ranges
from hsitools.io.labels.vector import VectorLabels
from hsitools.io.rasters.cog import Tiles
from hsitools.io.scenes.inputs import name_of
from hsitools.legend import MAX_VALUE, Legend, next_free
from hsitools.maps.open import Map
from hsitools.maps.table import means_nodata
from hsitools.wording import counted, some


class Painter:
    """Features laid over a map. Where they overlap the last one wins, as in a GIS.

    Attributes:
        legend: The map's classes, and those that the features add.
        files: The local files that the features were read from.
    """

    def __init__(
        self, shapes: Any, field: str | None, source: Map, legend: Legend, lookup: np.ndarray
    ) -> None:
        """`legend` and `lookup` are the `source`'s classes as edited, and the new value of each old one."""
        if not is_vector(shapes):
            raise OptionError(
                f"--paint takes polygons, lines or points with a class, and {name_of(shapes)} is none of "
                "these. Give a GeoPackage, a shapefile or the like; `hsitools vectorize` makes one of a map."
            )
        self._labels = labels = VectorLabels(shapes, field)
        self._source, self.legend, self.files = source, legend, labels.files
        self._runs: dict[int, list[tuple[Window, Runs]]] = defaultdict(list)
        used = np.zeros(labels.values.max() + 1, bool)
        for _, window, runs in labels.tiles([source.grid], labels.values > 0, "class"):
            self._runs[window.top].append((window, runs))
            used[labels.values[labels.owners[runs.parts]]] = True

        known, new = self._known(lookup), []
        values = np.zeros(len(used), np.uint16)
        for label in labels.classes(np.flatnonzero(used).tolist()):
            if (value := self._value_of(label, known)) is None:
                new.append(label)
            else:
                values[label.entry.value] = value
        values[[label.entry.value for label in new]] = self._add(new)
        self._of_parts = values[labels.values[labels.owners]]

    def _known(self, lookup: np.ndarray) -> dict[str | int, int]:
        """The new value for each of the map's values and names, old and new."""
        known: dict[str | int, int] = {}
        for entry in self._source.legend.entries:
            code = 0 if entry.value == self._source.zero else entry.value
            known[code] = known[name_key(entry.name)] = int(lookup[entry.value])
        known |= {name_key(entry.name): entry.value for entry in self.legend.entries}
        return known | {entry.name: entry.value for entry in self.legend.entries}

    def _value_of(self, label: LabelClass, known: dict[str | int, int]) -> int | None:
        """None for a class that the map lacks."""
        name, code = label.entry.name, label.code
        # Among names, a number is still a value.
        code = as_code(name) if code is None else code
        for key in (name, name_key(name), code):
            if key in known:
                return known[key]
        return 0 if code == 0 or means_nodata(name) else None

    def _add(self, labels: list[LabelClass]) -> list[int]:
        """A code stays the value of its class. A name never takes the value of a class that was merged."""
        before, values = set(self._source.legend.values.tolist()), []
        taken = before | {label.code for label in labels if label.code}
        for label in labels:
            if label.code is not None and not 1 <= label.code <= MAX_VALUE:
                raise HsiError(
                    f"{self._labels.name} has the class {label.code}. Use 1 to {MAX_VALUE}, or 0 for nodata."
                )
            values.append(label.code if label.code and label.code not in before else next_free(taken))
            taken.add(values[-1])
        if labels:
            names, old = [label.entry.name for label in labels], self.legend
            colors: list[str | None] = [entry.color for entry in old.entries]
            colors += [self._labels.colors.get(label.entry.value) for label in labels]
            grown = Legend.build([*old.values, *values], [*old.names, *names], colors)
            self.legend = replace(grown, optional=old.optional)
            added = [f"{name} (value {value})" for name, value in zip(names, values, strict=True)]
            self._labels.notes.append(f"Classes that are new to the map: {some(added, 20)}.")
        return values

    def paint(self, tiles: Tiles) -> Iterator[tuple[Window, np.ndarray]]:
        """These full-width strips, painted wherever the source map has a class."""
        covered = spared = contested = 0
        for strip, tile in tiles:
            tile = tile.astype(self.legend.dtype)
            had_class = None
            for window, runs in self._within(strip):
                if had_class is None:
                    had_class = self._source.read(strip) > 0
                pixels, values, overlaps = self._top_claims(runs, window)
                rows, columns = np.divmod(pixels, window.shape[1])
                mapped = had_class[window.within(strip)][rows, columns]
                tile[window.within(strip)][rows[mapped], columns[mapped]] = values[mapped]
                covered, spared, contested = (
                    covered + len(pixels),
                    spared + (~mapped).sum(),
                    contested + overlaps,
                )
            yield strip, tile
        name, notes = self._labels.name, self._labels.notes
        if spared == covered:
            raise HsiError(
                f"{name} lies only on nodata of the map, which is never painted. Check both files."
            )
        if spared:
            notes.append(f"Left as nodata, though they lie under a feature: {counted(spared, 'pixel')}.")
        if contested:
            notes.append(f"Classes overlap at {counted(contested, 'pixel')}. There the last feature counts.")
        for note in notes:
            logging.getLogger("hsitools").warning(f"{name}: {note}")

    def _within(self, strip: Window) -> Iterator[tuple[Window, Runs]]:
        for top in range(strip.top // TILE * TILE, strip.bottom, TILE):
            for window, runs in self._runs.get(top, ()):
                part = window.clip(strip)
                rows = Window(part.top - top, 0, part.bottom - top, part.shape[1])
                if len((own := runs.within(rows)).rows):
                    yield part, own

    def _top_claims(self, runs: Runs, window: Window) -> tuple[np.ndarray, np.ndarray, int]:
        """The pixels that are claimed, as flat indexes; the value of each; and how many had a choice.

        Of features smaller than a pixel, the largest has it.
        """
        run, columns = ranges(runs.starts, runs.stops)
        pixels, parts = runs.rows[run] * window.shape[1] + columns, runs.parts[run]
        order = np.lexsort((parts, runs.shares[run], pixels))
        pixels, values = pixels[order], self._of_parts[parts[order]]
        last = np.append(np.diff(pixels) > 0, True)
        overlaps = np.unique(pixels[:-1][~last[:-1] & (values[1:] != values[:-1])])
        return pixels[last], values[last], len(overlaps)

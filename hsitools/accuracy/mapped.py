"""What a sample needs to know of a map of classes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from hsitools.errors import HsiError
from hsitools.io.labels.overlay import open_raster
from hsitools.io.rasters.legends import read_stored
from hsitools.io.rasters.numbers import holds_values
from hsitools.legend import Entry
from hsitools.maps.open import Map, open_map
from hsitools.maps.table import measure_classes

GLANCE = 700
"""The most pixels a side that are looked at for a picture."""


class MappedClass(NamedTuple):
    """A class of the legend, its `value` in the file, and how much of the map it covers."""

    entry: Entry
    value: int
    pixels: int
    hectares: float | None

    @property
    def area(self) -> float:
        """Hectares, or else pixels."""
        return self.pixels if self.hectares is None else self.hectares


def open_classes(labels: Any) -> Map:
    if holds_values(labels):
        raise HsiError("This raster holds values, not classes. Sample points are for a map of classes.")
    return (
        Map(open_raster(labels), read_stored(labels)) if isinstance(labels, np.ndarray) else open_map(labels)
    )


def mapped_classes(source: Map) -> list[MappedClass]:
    """In the order of their values in the file. It takes a pass."""
    entries, rows = source.entries, measure_classes(source)
    if not any(row["pixels"] for row in rows):
        raise HsiError(f"Every pixel of {source.scene.name} is nodata.")
    return [MappedClass(entries[row["value"]], row["value"], row["pixels"], row["area_ha"]) for row in rows]


def look_at(source: Map, *places: np.ndarray) -> tuple[np.ndarray, ...]:
    """In one pass: the map (h, w) thinned evenly, and then its values at each array of flat indexes."""
    step = -(-max(source.grid.shape) // GLANCE)
    thinned, found = [], [np.zeros(len(flat), np.int64) for flat in places]
    for window, tile in source.tiles():
        thinned.append(tile[-window.top % step :: step, ::step].copy())
        start = window.top * source.grid.width
        for flat, values in zip(places, found, strict=True):
            here = (flat >= start) & (flat < start + tile.size)
            values[here] = tile.take(flat[here] - start)
    return np.concatenate(thinned), *found

"""A finished raster of values, from a file or an array."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np

from hsitools.errors import HsiError
from hsitools.grid import Window
from hsitools.io.rasters.legends import read_stored
from hsitools.io.rasters.numbers import holds_values, open_bands, read_numbers
from hsitools.maps.open import STRIP_PIXELS, Map, computed_in_parallel, open_map, provenance
from hsitools.scene import Scene

if TYPE_CHECKING:
    from hsitools.maps.open import MapSource

__all__ = ["ValueMap", "holds_values", "open_finished", "open_values"]

MOST_UNNAMED = 255
"""With more classes than this and no legend, a band of whole numbers is taken for values, such as heights."""


@dataclass(frozen=True)
class ValueMap:
    """Bands of numbers on a grid, with their `names` and `units`, and the `tags` that it hands on."""

    scene: Scene
    names: list[str]
    units: list[str]
    tags: dict[str, str]

    def tiles(self) -> Iterator[tuple[Window, np.ndarray]]:
        """Full-width strips (y, x, band) from the top, as float32 with NaN at nodata."""
        scene = self.scene
        rows = max(1, STRIP_PIXELS // (scene.grid.width * scene.blocks[0] * scene.bands)) * scene.blocks[0]
        for window in scene.grid.tiles((rows, scene.grid.width)):
            yield window, read_numbers(scene, window).astype(np.float32, copy=False)


def open_values(source: MapSource) -> ValueMap:
    bands = open_bands(source)
    scene = bands[0].scene
    return ValueMap(
        scene if isinstance(source, str | PathLike) else computed_in_parallel(scene, source),
        [band.name for band in bands],
        [band.unit for band in bands],
        provenance(read_stored(source).tags),
    )


def open_finished(source: MapSource) -> Map | ValueMap:
    """A map of classes if the raster can be one, and otherwise its values."""
    if not holds_values(source) and (read_stored(source).ours or open_bands(source)[0].scene.bands == 1):
        classes = open_map(source)
        # Listing the classes fails at the first value that cannot be one.
        with suppress(HsiError):
            if len(classes.legend.entries) <= MOST_UNNAMED or classes.stored.legend:
                return classes
    return open_values(source)

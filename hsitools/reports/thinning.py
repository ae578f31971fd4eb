"""A raster of any size, thinned to the pixels that a picture needs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hsitools.grid import Grid, Shape, Window, round_up
from hsitools.io.scenes.bad_bands import bad_bands
from hsitools.io.scenes.nodata import offered_bands, read_pixels, screen
from hsitools.io.scenes.values import missing_values
from hsitools.legend import Legend
from hsitools.maps.open import Map
from hsitools.scene import Scene

READ_BYTES = 64 * 10**6
CELL = 256
SPARSE = 16
"""Where fewer than one pixel in this many is wanted, rows are read one by one if the file allows."""


@dataclass(frozen=True)
class Thinning:
    """Every `step`th row and column of a grid, so that no more than `side` of either are left."""

    grid: Grid
    side: int

    @property
    def step(self) -> int:
        return -(-max(self.grid.shape) // self.side)

    @property
    def shape(self) -> Shape:
        return self.place(self.grid.whole).shape

    def picked(self, window: Window) -> tuple[slice, slice]:
        """The pixels that are kept of an array that holds `window`."""
        return slice(-window.top % self.step, None, self.step), slice(
            -window.left % self.step, None, self.step
        )

    def place(self, window: Window) -> Window:
        """Where those lie in the picture."""
        return Window(*(-(-edge // self.step) for edge in window))

    def of(self, strips: Iterable[tuple[Window, np.ndarray]]) -> np.ndarray:
        """The picture of full-width strips from the top."""
        return np.vstack([strip[self.picked(window)].copy() for window, strip in strips])

    def pixels(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and the column in the grid of each pixel of the picture, row by row."""
        rows, columns = np.indices(self.shape, np.int32).reshape(2, -1) * self.step
        return rows, columns


def thinned_classes(source: Map, thinning: Thinning) -> tuple[np.ndarray, Legend, np.ndarray]:
    """A map's picture, the classes to list, and the pixels of each in the whole map."""
    counts = np.zeros(source.legend.largest + 1, np.int64)

    def counted() -> Iterable[tuple[Window, np.ndarray]]:
        for window, strip in source.tiles():
            counts[:] += np.bincount(strip.ravel(), minlength=len(counts))
            yield window, strip

    labels = thinning.of(counted())
    legend = source.legend.occurring(counts[source.legend.values])
    return labels, legend, counts[legend.values]


def good_bands(scene: Scene) -> np.ndarray:
    """The indexes of the bands that a fit would use."""
    return np.setdiff1d(offered_bands(scene) + 1, list(bad_bands(scene))) - 1


def read_together(scene: Scene, rows: np.ndarray, columns: np.ndarray) -> list[np.ndarray]:
    """The indexes of these pixels, in groups that each take one read."""
    if not len(rows):
        return []
    pixel_bytes, (down, across) = scene.bands * scene.dtype.itemsize, scene.blocks
    across = round_up(CELL, across)
    most = max(min(READ_BYTES // (across * pixel_bytes), CELL), 1)
    down = down * max(most // down, 1) if scene.compressed else most
    if not scene.compressed and len(rows) * SPARSE < np.ptp(rows).item() * np.ptp(columns).item():
        down, across = 1, max(READ_BYTES // pixel_bytes, 1)
    cells = (rows // down).astype(np.int64) * scene.grid.width + columns // across
    order = np.argsort(cells, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(cells[order])) + 1)


def spectra_at(
    scene: Scene, good: np.ndarray, shown: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Physical values (pixel, `shown` band), NaN where missing and at what is nodata in the `good` bands."""
    window = Window(int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1)
    stored, usable = read_pixels(scene, window)
    places = (rows - window.top).astype(np.int64) * window.shape[1] + columns - window.left
    if not np.array_equal(places, np.arange(window.size)):
        stored, usable = stored[places], usable[places]
    values = stored[:, shown].astype(np.float32)
    if (missing := missing_values(scene, stored)) is not None:
        values[missing[:, shown]] = np.nan
    values[~screen(scene, good, stored, usable).valid] = np.nan
    if scene.scale is not None and scene.offset is not None:
        values = values * scene.scale[shown].astype(np.float32) + scene.offset[shown].astype(np.float32)
    return values

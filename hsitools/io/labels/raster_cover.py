"""How much of each pixel the classes of a finer raster cover, counted at a lattice of points in it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from affine import Affine

from hsitools.grid import Grid, Window
from hsitools.io.labels.cover import Leaders, leaders
from hsitools.io.labels.overlay import Overlay
from hsitools.io.labels.reproject import between

FINER = 1.99  # A raster is finer than a scene if this many of its pixels fit in one.
MOST_POINTS, MOST_NESTED = 20, 32  # Along a pixel's side: where the grids do not nest, and where they do.
SIDE = 1024  # The points along a side of what is read at a time.


@dataclass(frozen=True)
class RasterCover:
    """An overlay, read at `down` × `across` points in each pixel."""

    overlay: Overlay
    down: int = 1
    across: int = 1

    @classmethod
    def of(cls, overlay: Overlay, every: bool) -> Self:
        """With one point, the centre, unless the raster is finer or `every` raster is to be measured."""
        grid, own = overlay.grid, overlay.band.grid
        if grid.transform is None or own.transform is None:
            return cls(overlay)
        column, row = grid.width // 2, grid.height // 2
        corners = np.array(between(grid, own)(column + np.array([0.0, 0, 1]), row + np.array([0.0, 1, 0])))
        if not np.isfinite(corners).all():
            return cls(overlay)
        sides = np.hypot(*(corners[:, 1:] - corners[:, :1]))
        if sides.prod() < FINER and not every:
            return cls(overlay)
        if np.allclose(corners, corners.round(), 0, 1e-3) and 0.5 < sides.min() <= sides.max() <= MOST_NESTED:
            return cls(overlay, *map(round, sides.tolist()))
        return cls(overlay, *(min(max(2 * math.ceil(side), 10 * every), MOST_POINTS) for side in sides))

    @property
    def points(self) -> int:
        return self.down * self.across

    def read(self, tile: Window) -> Iterator[tuple[Window, np.ndarray, np.ndarray]]:
        """Parts of a tile, each with the `Overlay.read` of its points."""
        if self.points == 1:
            yield tile, *self.overlay.read(tile)
            return
        grid, down, across = self.overlay.grid, self.down, self.across
        assert grid.transform is not None
        transform = grid.transform @ Affine.scale(1 / across, 1 / down)
        fine = replace(self.overlay, grid=Grid(grid.height * down, grid.width * across, transform, grid.crs))
        sides = [2 ** int(math.log2(SIDE / points)) for points in (down, across)]
        for part in filter(self.overlay.touches, grid.tiles((sides[0], sides[1]), tile)):
            points = Window(part.top * down, part.left * across, part.bottom * down, part.right * across)
            yield part, *fine.read(points)

    def leaders(self, values: np.ndarray, labelled: np.ndarray) -> tuple[np.ndarray, Leaders]:
        """Which pixels (y, x) have a labelled point, and their leaders, labelled by stored value."""
        some = self.in_pixels(labelled, np.logical_or)
        centres = values[:: self.down, :: self.across]
        same = labelled & (values == centres.repeat(self.down, 0).repeat(self.across, 1))
        mixed = some & ~self.in_pixels(same, np.logical_and)
        found = Leaders(centres[some], np.ones(some.sum()), np.zeros(some.sum(), bool))

        blocks = (len(some), self.down, -1, self.across)
        values, labelled = (array.reshape(blocks).swapaxes(1, 2)[mixed] for array in (values, labelled))
        codes, classes = np.unique(values[labelled], return_inverse=True)
        pairs, points = np.unique(np.nonzero(labelled)[0] * len(codes) + classes, return_counts=True)
        pixels, classes = np.divmod(pairs, max(len(codes), 1))
        for whole, part in zip(found, leaders(pixels, codes[classes], points / self.points)[1], strict=True):
            whole[mixed[some]] = part
        return some, found

    def in_pixels(self, flags: np.ndarray, join: np.ufunc) -> np.ndarray:
        rows = join.reduce(flags.reshape(-1, self.down, flags.shape[1]), 1)
        return join.reduce([rows[:, start :: self.across] for start in range(self.across)])

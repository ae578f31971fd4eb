"""A raster that arrives tile by tile, with its overviews, in scratch files.

A COG has its overviews ahead of its pixels, so it cannot be written as tiles arrive.
"""

from __future__ import annotations

import errno
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from hsitools.grid import Grid, Window
from hsitools.io.formats.raw import gather
from hsitools.io.rasters.cog import Tiles, write_levels
from hsitools.io.rasters.pixels import in_order, side_for
from hsitools.scene import Scene

Halve = Callable[[np.ndarray], np.ndarray]
"""From pixels (y, x, band) to one for each 2 × 2 of them."""


@dataclass(frozen=True)
class Level:
    """A raster in a scratch file, as one column of blocks after another."""

    file: Path
    grid: Grid
    bands: int
    dtype: np.dtype
    side: int

    @classmethod
    def of(cls, file: Path, grid: Grid, bands: int, dtype: np.dtype, tiles: Tiles, side: int = 0) -> Level:
        """From tiles (y, x, band), of any shape and in any order, that cover the grid once."""
        level = cls(file, grid, bands, dtype, side or side_for(grid, bands * dtype.itemsize))
        needed = grid.whole.size * bands * dtype.itemsize
        if needed > shutil.disk_usage(file.parent).free:
            raise OSError(errno.ENOSPC, f"the disk is too full for its {needed / 1e6:,.1f} MB of pixels")
        covered = 0
        with file.open("w+b") as stream:
            stream.truncate(needed)
            for window, tile in tiles:
                if tile.shape != (*window.shape, bands):
                    raise ValueError(f"A tile of shape {tile.shape} does not fit {window}.")
                for block in grid.tiles((level.side, level.side), window):
                    part = block.clip(window)
                    values = tile[part.within(window)]
                    if part != (rows := Window(part.top, block.left, part.bottom, block.right)):
                        stream.flush()
                        values, new = level.read(rows), values
                        values[part.within(rows)] = new
                    stream.seek(level._offset(rows))
                    stream.write(np.ascontiguousarray(values, dtype).data)
                covered += window.size
        if covered != grid.whole.size:
            raise ValueError(f"The tiles hold {covered} pixels, and the grid {grid.whole.size}.")
        return level

    def read(self, rows: Window) -> np.ndarray:
        """Whole rows (y, x, band) of a column of blocks."""
        with self.file.open("rb") as stream:
            values = gather(stream, np.array([self._offset(rows)]), self.dtype, rows.size * self.bands)
        return values.reshape(*rows.shape, -1)

    def each(self, work: Callable[[np.ndarray], Any]) -> Iterator[tuple[Window, Any]]:
        """Each block, with what `work` makes of its pixels."""
        blocks = list(self.grid.tiles((self.side, self.side)))
        return zip(blocks, in_order(lambda block: work(self.read(block)), blocks), strict=True)

    def write_cog(self, path: Path, description: Element, halve: Halve) -> None:
        """Compress it, with overviews down to one block. `description` is a VRT that has no sources."""
        levels = [self]
        while max(levels[-1].grid.shape) > self.side:
            levels.append(levels[-1]._halved(halve))
        scenes = [Scene("", level.grid, self.bands, self.dtype, level.read) for level in levels]
        write_levels(path, scenes, description, "deflate", in_order)

    def _halved(self, halve: Halve) -> Level:
        grid = Grid((self.grid.height + 1) // 2, (self.grid.width + 1) // 2)

        def halved(window: Window) -> tuple[Window, np.ndarray]:
            columns = (part.clip(window) for part in self.grid.tiles((self.grid.height, self.side), window))
            halves = np.hstack([halve(self.read(column)) for column in columns])
            return Window(*((edge + 1) // 2 for edge in window)), halves

        tiles = in_order(halved, self.grid.tiles((2 * self.side, 2 * self.side)))
        return Level.of(Path(f"{self.file}_"), grid, self.bands, self.dtype, tiles, self.side)

    def _offset(self, rows: Window) -> int:
        return (rows.left * self.grid.height + rows.top * rows.shape[1]) * self.bands * self.dtype.itemsize


def _even(values: np.ndarray, fill: float) -> np.ndarray:
    """With a last row and column of `fill`, where their number is odd."""
    margins = [(0, size % 2 * (axis < 2)) for axis, size in enumerate(values.shape)]
    return np.pad(values, margins, constant_values=fill) if any(after for _, after in margins) else values


def mean_of_four(values: np.ndarray) -> np.ndarray:
    """The mean of those in each 2 × 2 pixels that are not NaN."""
    values = _even(values, np.nan)
    mean = _sum_of_four(values / 4)
    if np.isnan(mean).any():
        known = ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            mean = _sum_of_four(np.where(known, values / 4, 0)) / _sum_of_four(known * np.float32(0.25))
    return mean


def _sum_of_four(values: np.ndarray) -> np.ndarray:
    rows = values[::2] + values[1::2]
    return rows[:, ::2] + rows[:, 1::2]


def mode_of_four(labels: np.ndarray) -> np.ndarray:
    """The commonest class in each 2 × 2 block. Nodata has no vote, and the first of equals wins."""
    labels = _even(labels, 0)
    mode, *earlier = (labels[row::2, column::2].copy() for row in (1, 0) for column in (1, 0))
    later, paired = [mode.copy()], np.zeros(mode.shape, bool)
    for corner in earlier:
        known = corner != 0
        pairs = known & reduce(or_, (corner == other for other in later))
        # Arithmetic that wraps around, since np.where is several times slower on a noisy map.
        mode += (pairs | (known & ~paired)) * (corner - mode)
        paired |= pairs
        later.append(corner)
    return mode

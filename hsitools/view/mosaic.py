"""A picture of part of a layer at some scale, which fills tile by tile."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from hsitools.grid import Grid, Shape, Window
from hsitools.view.lattice import thin, thinned

CACHE_BYTES = 256 << 20


@dataclass(frozen=True, eq=False)
class Pixels:
    """Something to show on the scene's grid.

    Attributes:
        read: Gives (y, x, channel) at every `step`th row and column of a window, with NaN at nodata.
        tile: Gives the shape of window that is best to read at a step.
        dense: Whether any step costs as much as step 1.
    """

    grid: Grid
    channels: int
    read: Callable[[Window, int], np.ndarray]
    tile: Callable[[int], Shape]
    dense: bool = False


class Tiles:
    """The tiles that were used last."""

    def __init__(self, most_bytes: int = CACHE_BYTES) -> None:
        self._kept: OrderedDict[Hashable, np.ndarray] = OrderedDict()
        self._room, self._lock = most_bytes, threading.Lock()

    def known(self, pixels: Pixels, tile: Window, step: int) -> np.ndarray | None:
        with self._lock:
            for own in (step, 1) if pixels.dense else (step,):
                if (key := (pixels, tile, own)) in self._kept:
                    self._kept.move_to_end(key)
                    return self._kept[key] if own == step else thin(self._kept[key], tile, step)
        return None

    def read(self, pixels: Pixels, tile: Window, step: int) -> np.ndarray:
        if (values := self.known(pixels, tile, step)) is not None:
            return values
        if pixels.dense and step > 1:
            values = thin(self.read(pixels, tile, 1), tile, step).copy()
        else:
            values = pixels.read(tile, step).astype(np.float32, copy=False)
        with self._lock:
            if self._kept.setdefault((pixels, tile, step), values) is values:
                self._room -= values.nbytes
            while self._room < 0:
                self._room += self._kept.popitem(last=False)[1].nbytes
        return values


class Mosaic:
    """Every `step`th row and column of a window.

    Attributes:
        values: (y, x, channel), with NaN at nodata and wherever they are not `filled` yet.
        pending: The tiles still to be read, from the centre outwards.
    """

    def __init__(self, tiles: Tiles, pixels: Pixels, window: Window, step: int) -> None:
        self.tiles, self.pixels, self.window, self.step = tiles, pixels, window, step
        self.place = thinned(window, step)
        self.values = np.full((*self.place.shape, pixels.channels), np.nan, np.float32)
        self.filled = np.zeros(self.place.shape, bool)
        self.pending: list[Window] = []
        for tile in sorted(pixels.grid.tiles(pixels.tile(step), window), key=self._distance):
            if not thinned(tile.clip(window), step).size:
                continue
            if (known := tiles.known(pixels, tile, step)) is None:
                self.pending.append(tile)
            else:
                self._paste(tile, known)

    def advance(self, count: int = 1, each: Callable = map) -> None:
        """Read the next tiles. `each` is a `map`, maybe parallel."""
        batch = self.pending[:count]
        read = each(lambda tile: self.tiles.read(self.pixels, tile, self.step), batch)
        for tile, values in zip(batch, read, strict=True):
            self._paste(tile, values)
        del self.pending[:count]

    def complete(self) -> np.ndarray:
        self.advance(len(self.pending))
        return self.values

    def _paste(self, tile: Window, values: np.ndarray) -> None:
        own = thinned(tile, self.step)
        shared = own.clip(self.place)
        self.values[shared.within(self.place)] = values[shared.within(own)]
        self.filled[shared.within(self.place)] = True

    def _distance(self, tile: Window) -> float:
        offsets = np.subtract(tile, self.window)
        return float(np.hypot(*(offsets[:2] + offsets[2:])))


def overview(tiles: Tiles, pixels: Pixels, side: int = 384) -> Mosaic:
    """The whole grid, in no more than `side` pixels each way."""
    step = 1 << ((max(pixels.grid.shape) - 1) // side).bit_length()
    return Mosaic(tiles, pixels, pixels.grid.whole, step)

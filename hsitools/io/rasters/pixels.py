"""What the writers of cubes share: how their work is spread, and how pixels are laid out."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from hsitools.grid import Grid, Shape, Window, round_up
from hsitools.scene import Scene

Each = Callable[[Callable[[Window], Any], Sequence[Window]], Iterator[Any]]
"""A `map` over windows, which may work on a few at once."""

WRITERS = min(os.cpu_count() or 1, 8)
LARGEST_TILE = 32 << 20
"""Bytes in all the bands of a tile."""


def in_order(work: Callable[[Any], Any], parts: Iterable[Any], threads: int = WRITERS) -> Iterator[Any]:
    """An `Each` that works no further ahead than it has threads, so that results do not pile up."""
    with ThreadPoolExecutor(threads) as pool:
        started: deque[Future[Any]] = deque()
        for part in parts:
            started.append(pool.submit(work, part))
            if len(started) > threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()


def pixel_bytes(scene: Scene) -> int:
    return scene.bands * scene.dtype.itemsize


def tile_side(scene: Scene) -> int:
    return side_for(scene.grid, pixel_bytes(scene))


def side_for(grid: Grid, depth: int) -> int:
    """256 pixels, or less for a small scene or for many bytes in a pixel. TIFF needs a multiple of 16."""
    side = 256
    while side > 16 and side**2 * depth > LARGEST_TILE:
        side //= 2
    return min(side, round_up(max(grid.shape), 16))


def tile_runs(scene: Scene, side: int) -> list[Window]:
    """Runs of tiles along a row, to be read at once so that a compressed strip is decoded only once."""
    columns = round_up(scene.blocks[1], side)
    together = scene.compressed and side * columns * pixel_bytes(scene) <= 2 * LARGEST_TILE
    return list(scene.grid.tiles((side, columns if together else side)))


def tiles_of(values: np.ndarray, shape: Shape) -> Iterator[np.ndarray]:
    """One row of tiles (y, x, band), each at its full size: both TIFF and Zarr pad those at the edge."""
    for left in range(0, values.shape[1], shape[1]):
        tile = values[:, left : left + shape[1]]
        if tile.shape[:2] != shape:
            part, tile = tile, np.zeros_like(tile, shape=(*shape, tile.shape[2]))
            tile[: part.shape[0], : part.shape[1]] = part
        yield tile


def laid_out(values: np.ndarray, order: str) -> np.ndarray:
    """Values (y, x, band) as one little-endian piece of memory, with the axes in `order`, such as "byx"."""
    turned = values.transpose(["yxb".index(axis) for axis in order])
    dtype = values.dtype.newbyteorder("<")
    if turned.strides[-1] == values.itemsize:
        return np.ascontiguousarray(turned, dtype)
    result = np.empty(turned.shape, dtype)
    as_given = result.transpose([order.index(axis) for axis in "yxb"])
    # A piece that fits the processor's cache is turned ten times as fast as a whole tile.
    step = max(256, (1 << 17) // values[0, 0].nbytes)
    for row in range(len(values)):
        for left in range(0, values.shape[1], step):
            as_given[row, left : left + step] = values[row, left : left + step]
    return result

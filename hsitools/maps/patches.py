"""Patches: the connected pixels of one class, where pixels connect across edges and not corners."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hsitools.grid import Window
from hsitools.maps.cog import Tiles

# A run is a stretch of equal pixels in a row. The memory that a strip needs follows its runs.
STRIP_RUNS = 100_000


def run_starts(strip: np.ndarray) -> np.ndarray:
    starts = np.ones(strip.shape, bool)
    starts[:, 1:] = strip[:, 1:] != strip[:, :-1]
    return starts


def thin_strips(tiles: Tiles) -> Iterator[tuple[Window, np.ndarray]]:
    """Full-width strips, cut again so that each has about `STRIP_RUNS` runs at most."""
    for window, tile in tiles:
        # A plain stretch counts as a run every 16 pixels, which bounds the strip's pixels too.
        runs = np.maximum(run_starts(tile).sum(axis=1), tile.shape[1] // 16).cumsum()
        top = window.top
        for strip in np.split(tile, np.flatnonzero(np.diff(runs // STRIP_RUNS)) + 1):
            yield Window(top, window.left, top + len(strip), window.right), strip
            top += len(strip)


def number_patches(strip: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's patch (y, x), counted from 0 in reading order, and each patch's class (0: nodata)."""
    starts = run_starts(strip)
    runs = starts.cumsum(dtype=np.int32).reshape(strip.shape) - 1
    touching = np.flatnonzero((strip[1:] == strip[:-1]) & (starts[1:] | starts[:-1]))
    patches = components(runs[:-1].take(touching), runs[1:].take(touching), int(runs[-1, -1]) + 1)
    values = np.zeros(patches.max() + 1, strip.dtype)
    values[patches] = strip.take(np.flatnonzero(starts))
    return patches.take(runs), values


def components(first: np.ndarray, second: np.ndarray, count: int) -> np.ndarray:
    """The group of each of `count` items, where each first[i] is joined to second[i]."""
    graph = coo_array((np.ones(len(first)), (first, second)), (count, count))
    return connected_components(graph, directed=False)[1]

"""The pixels that geometries cover, as runs along rows.

Runs cost memory in proportion to a polygon's height, not to the area of the polygon or of the scene. Unlike
a burnt raster, they keep every claim on a pixel, so that overlapping classes can be told.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely

from hsitools.grid import Grid, Window
from hsitools.io.labels.pixels import TILE
from hsitools.io.labels.shapes import clip

BATCH = 4096  # Polygons at a time, to bound the temporary arrays.

Claims = tuple[np.ndarray, np.ndarray, np.ndarray]


class Runs(NamedTuple):
    """Columns `starts` to `stops` (excluded) of `rows`, each claimed by one part, in order of row.

    `shares` is 1, but for a polygon that covers no pixel's centre: then it is its area in pixels, below 1.
    """

    rows: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    parts: np.ndarray
    shares: np.ndarray

    def take(self, index: np.ndarray | slice) -> Runs:
        return Runs(*(array[index] for array in self))

    def within(self, window: Window) -> Runs:
        """The runs cut to a window, counted from its corner."""
        band = self.take(slice(*np.searchsorted(self.rows, np.array([window.top, window.bottom], np.int32))))
        runs = band.take((band.stops > window.left) & (band.starts < window.right))
        return runs._replace(
            rows=runs.rows - window.top,
            starts=np.maximum(runs.starts, window.left) - window.left,
            stops=np.minimum(runs.stops, window.right) - window.left,
        )

    def tiles(self, grid: Grid) -> Iterator[Window]:
        """The tiles of a grid that hold some run."""
        across = grid.width // TILE + 1
        first = self.rows // TILE * across
        _, tiles = ranges(first + self.starts // TILE, first + (self.stops - 1) // TILE + 1)
        for tile in np.flatnonzero(np.bincount(tiles)).tolist():
            top, left = tile // across * TILE, tile % across * TILE
            yield Window(top, left, top + TILE, left + TILE).clip(grid.whole)

    def covered(self, window: Window) -> np.ndarray:
        """Whether each pixel (y, x) of a window lies in some run."""
        runs = self.within(window)
        steps = np.zeros((window.shape[0], window.shape[1] + 1), np.int32)
        np.add.at(steps, (runs.rows, runs.starts), 1)
        np.add.at(steps, (runs.rows, runs.stops), -1)
        return steps.cumsum(1, dtype=np.int32)[:, :-1] > 0


def claims_in(runs: Runs, window: Window) -> Claims:
    """Of each claim on a pixel: that pixel, as a flat index into the window; the part; and its share."""
    offset = runs.rows * window.shape[1]
    run, pixels = ranges(offset + runs.starts, offset + runs.stops)
    return pixels, runs.parts[run], runs.shares[run]


def burn(parts: np.ndarray, grid: Grid) -> Runs:
    """The pixels of single geometries, which are in the grid's (column, row) coordinates.

    A polygon takes the pixels whose centres it covers or, if there is none, the pixel that it lies in.
    A point takes the pixel that it lies in, and a line those that it runs through.
    """
    dimensions = shapely.get_dimensions(parts)
    polygons, others = np.flatnonzero(dimensions == 2), np.flatnonzero(dimensions < 2)
    batches = np.array_split(polygons, len(polygons) // BATCH + 1)
    pieces = [scan(parts[batch], batch, grid) for batch in batches]

    small = np.setdiff1d(polygons, np.concatenate([runs.parts for runs in pieces]))
    points, index = shapely.get_coordinates(shapely.point_on_surface(parts[small]), return_index=True)
    pieces.append(dots(points, small[index], np.minimum(shapely.area(parts[small[index]]), 0.999), grid))

    thin, owners = clip(parts[others], shapely.box(0, 0, grid.width, grid.height))
    points, index = shapely.get_coordinates(shapely.segmentize(thin, 0.5), return_index=True)
    pieces.append(dots(points, others[owners[index]], np.ones(len(points)), grid))

    runs = Runs(*map(np.concatenate, zip(*pieces, strict=True)))
    return runs.take(np.argsort(runs.rows, kind="stable"))


def scan(polygons: np.ndarray, parts: np.ndarray, grid: Grid) -> Runs:
    """Even-odd scan conversion: along a row of centres, a polygon's edges lead in and out by turns."""
    rings, polygon = shapely.get_rings(polygons, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    edges = np.flatnonzero(ring[:-1] == ring[1:])
    (x0, y0), (x1, y1) = points[edges].T, points[edges + 1].T

    edge, rows = ranges(
        first_centre(np.minimum(y0, y1), grid.height), first_centre(np.maximum(y0, y1), grid.height)
    )
    crossings = x0[edge] + (rows + 0.5 - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    columns, owners = first_centre(crossings.round(7), grid.width), parts[polygon[ring[edges[edge]]]]
    order = np.lexsort((rows * (grid.width + 1) + columns, owners))
    entering, leaving = order[0::2], order[1::2]
    runs = pack(rows[entering], columns[entering], columns[leaving], owners[entering], np.ones(len(entering)))
    return runs.take(runs.stops > runs.starts)


def dots(points: np.ndarray, parts: np.ndarray, shares: np.ndarray, grid: Grid) -> Runs:
    inside = ((points >= 0) & (points < (grid.width, grid.height))).all(1)
    columns, rows = np.floor(points[inside]).T
    return pack(rows, columns, columns + 1, parts[inside], shares[inside].round(5))


def pack(
    rows: np.ndarray, starts: np.ndarray, stops: np.ndarray, parts: np.ndarray, shares: np.ndarray
) -> Runs:
    rows, starts, stops, parts = (array.astype(np.int32) for array in (rows, starts, stops, parts))
    return Runs(rows, starts, stops, parts, shares.astype(np.float32))


def first_centre(position: np.ndarray, size: int) -> np.ndarray:
    """The first pixel whose centre lies beyond each position, from 0 to `size`."""
    return np.clip(np.floor(position + 0.5), 0, size).astype(np.int64)


def ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every integer of every range, as (the index of its range, the integer)."""
    lengths = stops - starts
    index = np.repeat(np.arange(len(lengths)), lengths)
    return index, np.arange(len(index)) + np.repeat(stops - np.cumsum(lengths), lengths)

"""How much of each pixel polygons cover, measured along many lines through it."""

from __future__ import annotations

import numpy as np
import shapely

from hsitools.grid import Grid, Window
from hsitools.io.labels.cover import Leaders, leaders
from hsitools.io.labels.pixels import TILE
from hsitools.io.labels.rasterize import Claims, Runs, claims_in, pack, scan

LINES, STEPS = 20, 1000  # Through each pixel, and along each line in it.


def are_small(polygons: np.ndarray) -> np.ndarray:
    """Which are less than a pixel in area, or narrower than half of one, as a road may be."""
    areas = shapely.area(polygons)
    return areas < 0.999 * np.maximum(1, shapely.length(polygons) / 4)


class PolygonCover:
    """The polygons among single `shapes`, which are in a grid's (column, row) coordinates.

    Cover decides the pixels that small polygons touch; or those of all polygons, if `every` is asked for or
    most are small. `parts` numbers the shapes, and `classes` has the class of each number.
    """

    def __init__(self, shapes: np.ndarray, parts: np.ndarray, classes: np.ndarray, every: bool) -> None:
        polygons = shapely.get_dimensions(shapes) == 2
        self.polygons, self.parts, self.classes = shapes[polygons], parts[polygons], classes
        small = are_small(self.polygons)
        self.judged = small | (every or 2 * small.sum() > len(small))
        self.tree = shapely.STRtree(self.polygons if self.judged.any() else [])

    def tiles(self, grid: Grid) -> set[Window]:
        """Those in which cover may decide a pixel."""
        if not self.judged.any():
            return set()
        tiles = list(grid.tiles((TILE, TILE)))
        tile, polygon = self.tree.query([outline(window) for window in tiles])
        return {tiles[index] for index in np.unique(tile[self.judged[polygon]])}

    def leaders(self, window: Window, claims: Claims) -> tuple[np.ndarray, Leaders]:
        """The flat indexes of the pixels that cover decides, and their leaders.

        A leader's label is its largest part there, or -1 where all the labelled ground has two classes.
        """
        near, (height, width) = self.tree.query(outline(window)), window.shape
        corner = (window.left, window.top)
        stretched = shapely.transform(self.polygons[near], lambda points: (points - corner) * (STEPS, LINES))
        lines = scan(stretched, near, Grid(height * LINES, width * STEPS))

        own = lines.take(self.judged[lines.parts])
        own = own._replace(rows=own.rows // LINES, starts=own.starts // STEPS, stops=-(-own.stops // STEPS))
        touched = np.flatnonzero(own.take(own.rows.argsort()).covered(Window(0, 0, height, width)))
        # The smallest polygons lie between the lines, and are known by their `claims` alone.
        touched = np.union1d(touched, claims[0][np.isin(claims[1], self.parts[near[self.judged[near]]])])

        lines = undisputed(lines._replace(parts=self.parts[lines.parts]), self.classes, width * STEPS)
        pixels, parts, amounts = claims_in(in_pixels(lines, height, width), window)
        # A class's share is the sum of its parts', of which the largest stands for it.
        pair = np.unique(pixels * (self.classes.max() + 1) + self.classes[parts], return_inverse=True)[1]
        shares = np.bincount(pair, amounts) / (LINES * STEPS)
        largest = leaders(pair, np.arange(len(pair)), amounts)[1].labels
        none = np.zeros(len(touched))
        pixels, found = leaders(
            np.append(pixels[largest], touched), np.append(parts[largest], none - 1), np.append(shares, none)
        )
        judged = np.isin(pixels, touched)
        return touched, Leaders(found.labels[judged].astype(int), found.shares[judged], found.tied[judged])


def outline(window: Window) -> shapely.Polygon:
    return shapely.box(window.left, window.top, window.right, window.bottom)


def undisputed(runs: Runs, classes: np.ndarray, width: int) -> Runs:
    """The ground that one class alone claims, as runs that do not overlap."""
    offset = runs.rows.astype(np.int64) * (width + 1)
    ends, own = np.append(offset + runs.starts, offset + runs.stops), np.tile(classes[runs.parts], 2)
    order = ends.argsort()
    signs, ends, own = np.where(order < len(offset), 1, -1), ends[order], own[order]
    count, total, squares = (np.cumsum(signs * own**power)[:-1] for power in range(3))
    # The open runs have one class if their classes have no variance.
    kept = np.flatnonzero((count > 0) & (count * squares == total**2) & (np.diff(ends) > 0))
    # Of the runs that have begun, the one that reaches furthest is still open.
    run = order % max(len(offset), 1)
    reach = np.where(signs > 0, (offset + runs.stops)[run], -1)
    furthest = np.maximum.accumulate(np.arange(len(run)) * (reach == np.maximum.accumulate(reach)))
    rows, starts = np.divmod(ends[kept], width + 1)
    stops = starts + np.diff(ends)[kept]
    return pack(rows, starts, stops, runs.parts[run[furthest[kept]]], np.ones(len(kept)))


def in_pixels(lines: Runs, height: int, width: int) -> Runs:
    """Runs of whole pixels, whose `shares` count the steps that a part covers in each."""
    row = (lines.parts.astype(np.int64) * height + lines.rows // LINES) * (width + 2)
    columns, rest = np.divmod(np.append(lines.starts, lines.stops), STEPS)
    places, signs = np.tile(row, 2) + columns, np.repeat([1, -1], len(row))
    # Cover rises at a line's start, in part in that pixel and by the rest in the next. It falls likewise.
    places, index = np.unique(np.append(places, places + 1), return_inverse=True)
    amounts = np.bincount(index, np.append(signs * (STEPS - rest), signs * rest)).cumsum()
    kept = np.flatnonzero(amounts > 0)
    parts, rows, starts = np.unravel_index(places[kept], (lines.parts.max(initial=0) + 1, height, width + 2))
    return pack(rows, starts, starts + np.diff(places)[kept], parts, amounts[kept])

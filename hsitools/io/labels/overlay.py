"""A one-band raster on any grid, read onto the grid of a scene."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from hsitools.errors import HsiError
from hsitools.grid import Grid, Window
from hsitools.io.files.vector_files import geopackage_raster, refuse_envi_roi
from hsitools.io.formats.open import open_band
from hsitools.io.labels.pixels import TILE
from hsitools.io.labels.reproject import (
    Points,
    between,
    bounds_of,
    crs_notes,
    no_overlap,
    transformer,
    turn_of,
)
from hsitools.scene import Scene

FILL = (-9999, -32768, -(2**31))  # Often undeclared, and never meant as a class.
LATTICE = 8  # Pixels between the points that are reprojected exactly.
LARGEST_READ = 2**23  # Pixels.


def open_raster(source: Any, variable: str | None = None) -> Scene:
    """A one-band raster from a path, a DataArray or a NumPy array."""
    if isinstance(source, np.ndarray):
        import xarray

        if source.ndim != 2:
            raise HsiError(f"An array of labels or a mask must be shaped (y, x), not {source.shape}.")
        band = open_band(xarray.DataArray(np.ma.getdata(source), dims=("y", "x")))
        return with_mask(band, source) if isinstance(source, np.ma.MaskedArray) else band
    if isinstance(source, str | PathLike):
        refuse_envi_roi(source)
        source = geopackage_raster(source) or source
    elif not (isinstance(source, Scene) or hasattr(source, "dims")):
        raise HsiError(
            f"A {type(source).__name__} cannot serve as labels or a mask. Give a path, an array, or shapes "
            "with their CRS in a GeoDataFrame."
        )
    return open_band(source, variable=variable)


def declared_nodata(band: Scene, source: Any) -> float | None:
    """xarray turns nodata into NaN, and keeps the value that was declared aside."""
    declared = getattr(source, "encoding", {}).get("_FillValue")
    return band.nodata if declared is None else float(declared)


def with_mask(band: Scene, array: np.ma.MaskedArray) -> Scene:
    """rasterio and `masked_equal` keep the nodata that they hid as the fill value, unless it is NaN."""
    hidden, nan = np.ma.getmaskarray(array), np.isnan(array.data)
    nodata = float(array.fill_value) if array.fill_value in array.data[hidden] else None
    shown = partial(part_of, ~hidden | nan)
    return replace(band, read_mask=shown, nodata=np.nan if nan[hidden].any() else nodata)


def part_of(array: np.ndarray, window: Window) -> np.ndarray:
    return array[window.slices]


def placement_notes(band: Scene, grids: Sequence[Grid]) -> list[str]:
    """What is assumed in laying a raster over scenes. Raises where they cannot be matched."""
    if band.grid.transform is not None and all(grid.transform is not None for grid in grids):
        return crs_notes(band.name, band.grid.crs, grids)
    unplaced = band.name if band.grid.transform is None else "the scene"
    both = band.grid.transform is None and grids[0].transform is None
    notes = [] if both else [f"Matched pixel for pixel, since {unplaced} has no georeferencing."]
    for grid in grids:
        if grid.shape != band.grid.shape:
            raise HsiError(
                f"{band.name} is {band.grid.width} × {band.grid.height} pixels and the scene {grid.width} × "
                f"{grid.height}. They must be the same size, since {unplaced} has no georeferencing."
            )
        if grid.control_points and band.grid.control_points not in ((), grid.control_points):
            notes = [f"Matched pixel for pixel, though {band.name} has other control points than the scene."]
        if grid.transform != grids[0].transform:
            raise HsiError(f"The scenes lie in different places, and {unplaced} has no georeferencing.")
    return notes


def misplaced(band: Scene, grids: Sequence[Grid]) -> HsiError:
    return no_overlap(band.name, bounds_of(band.grid), band.grid.crs, grids)


def stored_values(band: Scene, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """A window (y, x) of the raster's own grid, and which of its pixels the raster's mask shows."""
    values = band.read(window)[..., 0]
    return values, np.ones(values.shape, bool) if band.read_mask is None else band.read_mask(window)


def holds_value(band: Scene, values: np.ndarray) -> np.ndarray:
    """Which stored values are neither nodata, nor NaN, nor a usual fill."""
    present = np.ones(values.shape, bool) if band.nodata is None else values != band.nodata
    if values.dtype.kind in "if" and values.itemsize > 1:
        present &= (np.abs(values) < 1e18) & ~np.isin(values, FILL)
    return present


@dataclass(frozen=True)
class Overlay:
    """A raster seen from another grid: each pixel takes the value under its centre, whatever the window."""

    band: Scene
    grid: Grid

    @property
    def grids(self) -> tuple[Grid, Grid]:
        return self.grid, self.band.grid

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The stored values (y, x) in a window of the grid, and which lie on the raster and in its mask."""
        if not self.touches(window):
            return np.zeros(window.shape, self.band.dtype), np.zeros(window.shape, bool)
        if self.band.grid == self.grid:
            return stored_values(self.band, window)
        # A centre on the very edge of a pixel must not fall to either side by rounding.
        columns, rows = (np.floor(along + 1e-6) for along in self.centres(window))
        return self.gather(rows, columns)

    def touches(self, window: Window) -> bool:
        """False only for a window that is well clear of the raster."""
        steps = np.array([0, 0.5, 1])
        x, y = np.meshgrid(window.left + steps * window.shape[1], window.top + steps * window.shape[0])
        x, y = between(self.grid, self.band.grid)(x, y)
        if not np.isfinite([x, y]).all():
            return True
        bulge = max(np.ptp(x), np.ptp(y)) / 16 if transformer(self.grid.crs, self.band.grid.crs) else 0
        height, width = self.band.grid.shape
        return x.max() > -bulge and y.max() > -bulge and x.min() < width + bulge and y.min() < height + bulge

    def centres(self, window: Window) -> Points:
        """The (column, row) in the raster of each pixel centre. Parallel grids give one row and column."""
        move = between(self.grid, self.band.grid)
        x, y = np.arange(window.left, window.right) + 0.5, np.arange(window.top, window.bottom) + 0.5
        if transformer(self.grid.crs, self.band.grid.crs):
            # PROJ is too slow for every pixel. The lattice counts from pixel (0, 0), not from the window.
            (i, down), (j, across) = np.divmod(y / LATTICE, 1), np.divmod(x / LATTICE, 1)
            lattice = np.meshgrid(np.arange(j[0], j[-1] + 2) * LATTICE, np.arange(i[0], i[-1] + 2) * LATTICE)
            nodes = np.array(move(*lattice))
            # Nothing can be interpolated beyond a projection's edge, or across the antimeridian.
            if np.isfinite(nodes).all() and not wraps(nodes[0], self.band.grid):
                i, j = (i - i[0]).astype(int), (j - j[0]).astype(int)
                nodes = nodes[:, :, j] + np.diff(nodes, axis=2)[:, :, j] * across
                nodes = nodes[:, i] + np.diff(nodes, axis=1)[:, i] * down[:, None]
                return nodes[0], nodes[1]
        elif all(grid.transform and grid.transform.b == grid.transform.d == 0 for grid in self.grids):
            return move(x, 0 * x)[0][None], move(0 * y, y)[1][:, None]
        return move(*np.meshgrid(x, y))

    def gather(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        height, width = self.band.grid.shape
        down, across = (rows >= 0) & (rows < height), (columns >= 0) & (columns < width)
        inside = down & across
        if not inside.any():
            return np.zeros(inside.shape, self.band.dtype), inside
        if rows.shape == columns.shape:
            down = across = inside
        y, x = rows[down], columns[across]
        window = Window(int(y.min()), int(x.min()), int(y.max()) + 1, int(x.max()) + 1)
        if window.size > LARGEST_READ:
            rows, columns = np.broadcast_arrays(rows, columns)
            axis = int(np.argmax(rows.shape))
            halves = map(self.gather, np.array_split(rows, 2, axis), np.array_split(columns, 2, axis))
            values, inside = (np.concatenate(pair, axis) for pair in zip(*halves, strict=True))
            return values, inside
        stored, shown = stored_values(self.band, window)
        y, x = np.where(down, rows - window.top, 0), np.where(across, columns - window.left, 0)
        flat = y.astype(np.intp) * window.shape[1] + x.astype(np.intp)
        values = stored.take(flat)
        values[~inside] = 0
        return values, inside & shown.take(flat) if self.band.read_mask else inside

    def tiles(self, square: bool) -> Iterator[Window]:
        """The windows of the grid that the raster may touch: squares, or else its own whole rows."""
        if not square and self.band.grid == self.grid and self.band.blocks[1] >= self.grid.width:
            yield from self.grid.tiles((max(1, TILE * TILE // self.grid.width), self.grid.width))
            return
        for area in filter(self.touches, self.grid.tiles((TILE, 16 * TILE))):
            yield from filter(self.touches, self.grid.tiles((TILE, TILE), area))


def overlays(
    band: Scene, grids: Sequence[Grid], square: bool = False
) -> Iterator[tuple[int, Window, np.ndarray, np.ndarray]]:
    """The scene, the window and its `Overlay.read`, wherever a raster touches. Raises if that is nowhere."""
    overlaps = False
    for scene, grid in enumerate(grids):
        overlay = Overlay(band, grid)
        for window in overlay.tiles(square):
            values, inside = overlay.read(window)
            overlaps = overlaps or band.read_mask is not None or bool(inside.any())
            yield scene, window, values, inside
    if not overlaps:
        raise misplaced(band, grids)


def wraps(columns: np.ndarray, grid: Grid) -> bool:
    """Whether these columns of a grid lie half the world apart."""
    turn = turn_of(grid.crs)
    return bool(turn and grid.transform and np.ptp(columns) * abs(grid.transform.a) > turn / 2)

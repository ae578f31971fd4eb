"""The area of pixels on the ground, and how to write one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hsitools.grid import Grid, Window
from hsitools.io.labels.reproject import on_earth, through

HECTARE = 10_000
# A projection that keeps areas this well (UTM, state planes) is measured on its own plane, as a GIS would.
PLANAR_TOLERANCE = 0.01
# Pixel areas are interpolated between samples this far apart, with an error of about one in a million.
SAMPLE_METRES = 20_000


class AreaUnit(NamedTuple):
    """The unit in which the areas of one map are written."""

    name: str
    per_hectare: float

    @classmethod
    def suiting(cls, total: float | None) -> AreaUnit:
        """For a map of `total` hectares. Where that is unknown, areas are counts of pixels."""
        if total is None:
            return cls("pixels", 1)
        return cls("m²", HECTARE) if total < 10 else cls("ha", 1) if total < 1e6 else cls("km²", 0.01)

    def figure(self, hectares: float, margin: float = 0) -> str:
        """Three digits; or, with a `margin` of error, as far as its second digit, and two at least."""
        ruling, digits = (min(margin, hectares), 2) if margin else (hectares, 3)
        decimals = digits - 1 - int(f"{ruling * self.per_hectare:.{digits - 1}e}".partition("e")[2])
        rounded = round(hectares * self.per_hectare, decimals)
        return f"{rounded:,.{max(decimals, 0)}f}" if rounded else "0"


class PixelAreas:
    """Hectares of each pixel of a georeferenced grid. `constant` is that area, where all have the same."""

    def __init__(self, grid: Grid) -> None:
        import pyproj

        assert grid.crs and grid.transform is not None
        crs = pyproj.CRS(grid.crs.to_wkt(version="WKT2_2019"))
        assert crs.geodetic_crs and crs.ellipsoid
        self._transform = grid.transform
        self._to_angles = pyproj.Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True)
        self._radians = crs.geodetic_crs.axis_info[0].unit_conversion_factor
        self._major, self._minor = crs.ellipsoid.semi_major_metre, crs.ellipsoid.semi_minor_metre

        probes = self._on_ellipsoid(np.linspace(0, grid.height - 1, 5), np.linspace(0, grid.width - 1, 5))
        self._step = max(1, int(SAMPLE_METRES / max(np.sqrt(probes.max() * HECTARE), 1)))
        planar = abs(grid.transform.determinant) * crs.axis_info[0].unit_conversion_factor ** 2 / HECTARE
        faithful = crs.is_projected and np.allclose(probes[probes > 0], planar, PLANAR_TOLERANCE, 0)
        self.constant = planar if faithful else None

    @classmethod
    def of(cls, grid: Grid) -> PixelAreas | None:
        """None for a grid that has no place on the ground."""
        return cls(grid) if grid.transform is not None and on_earth(grid.crs) else None

    def totals(self, window: Window, groups: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """Hectares of each group. `groups` (y, x) numbers the window's pixels; `pixels` is its bincount."""
        if self.constant:
            return pixels * self.constant
        weights = self.at(np.arange(window.top, window.bottom), np.arange(window.left, window.right))
        return np.bincount(groups.ravel(), weights.ravel(), len(pixels))

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Hectares (rows, columns) of the pixels where these ascending rows and columns cross."""
        if self.constant:
            return np.full((len(rows), len(columns)), self.constant)
        sampled_rows, sampled_columns = (
            np.linspace(axis[0], axis[-1], min(len(axis), int(axis[-1] - axis[0]) // self._step + 2))
            for axis in (rows, columns)
        )
        samples = self._on_ellipsoid(sampled_rows, sampled_columns)
        down = np.array([np.interp(rows, sampled_rows, column) for column in samples.T]).T
        return np.array([np.interp(columns, sampled_columns, row) for row in down])

    def _on_ellipsoid(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Half the cross product of each pixel's diagonals in space, which holds at poles and at 180°."""
        row, column = np.meshgrid(rows, columns, indexing="ij")
        with np.errstate(invalid="ignore"):
            first = self._geocentric(row + 1, column + 1) - self._geocentric(row, column)
            second = self._geocentric(row + 1, column) - self._geocentric(row, column + 1)
            # A pixel beyond the edge of the projection has no area.
            return np.nan_to_num(np.linalg.norm(np.cross(first, second), axis=-1)) / 2 / HECTARE

    def _geocentric(self, row: np.ndarray, column: np.ndarray) -> np.ndarray:
        angles = self._to_angles.transform(*through(self._transform, column, row))
        longitude, latitude = np.array(angles) * self._radians
        equatorial, polar = self._major * np.cos(latitude), self._minor * np.sin(latitude)
        radius, height = np.array([self._major * equatorial, self._minor * polar]) / np.hypot(
            equatorial, polar
        )
        return np.stack([radius * np.cos(longitude), radius * np.sin(longitude), height], axis=-1)

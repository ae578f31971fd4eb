"""Small scenes whose truth is known."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import rasterio
from affine import Affine
from rasterio.crs import CRS

from hsitools.grid import Grid

if TYPE_CHECKING:
    from xarray import DataArray


@dataclass(frozen=True, eq=False)
class Synthetic:
    """A scene in memory. Edit its arrays in place, or its fields with `dataclasses.replace`.

    Attributes:
        values: Reflectance × 10,000 as int16 (y, x, band).
        truth: Each pixel's class (y, x), from 1.
        wavelengths: Band centres in nanometres.
        grid: 30 m pixels in UTM zone 33N.
        nodata: The value that marks missing data.
    """

    values: np.ndarray
    truth: np.ndarray
    wavelengths: np.ndarray | None
    grid: Grid
    nodata: float | None = -9999

    def cube(self) -> DataArray:
        """The scene as a georeferenced DataArray (band, y, x) that shares the memory of `values`."""
        import xarray as xr

        from hsitools.io.formats.coordinates import georeference

        coordinates = {} if self.wavelengths is None else {"wavelength": ("band", self.wavelengths)}
        attributes = {} if self.nodata is None else {"_FillValue": self.nodata}
        cube = xr.DataArray(self.values.transpose(2, 0, 1), coordinates, ("band", "y", "x"), attrs=attributes)
        return georeference(cube, self.grid)

    def write(self, path: str | Path, **creation: Any) -> Path:
        """Write the scene as a GeoTIFF, with GDAL's creation options such as `tiled=True`."""
        with self._create(path, self.values.shape[2], self.values.dtype, self.nodata, creation) as raster:
            raster.write(self.values.transpose(2, 0, 1))
            for band, wavelength in enumerate([] if self.wavelengths is None else self.wavelengths, 1):
                raster.update_tags(band, wavelength=wavelength, wavelength_units="Nanometers")
        return Path(path)

    def write_truth(self, path: str | Path, every: int = 1) -> Path:
        """Write the classes as a GeoTIFF. With `every` above 1, label only every so many rows and columns."""
        labels = np.zeros_like(self.truth)
        labels[::every, ::every] = self.truth[::every, ::every]
        with self._create(path, 1, labels.dtype, 0, {}) as raster:
            raster.write(labels, 1)
        return Path(path)

    def _create(self, path: str | Path, count: int, dtype: np.dtype, nodata: float | None, more: Any) -> Any:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        grid = {name: getattr(self.grid, name) for name in ("height", "width", "transform", "crs")}
        return rasterio.open(path, "w", "GTiff", count=count, dtype=dtype, nodata=nodata, **grid, **more)


def synthetic_scene(
    height: int = 48, width: int = 56, bands: int = 24, classes: int = 4, noise: float = 60, seed: int = 0
) -> Synthetic:
    """Fields of a few materials, with noise.

    Args:
        height: Rows.
        width: Columns.
        bands: Bands, from 400 to 2400 nm.
        classes: Materials. Their spectra do not depend on the seed, so one model serves all such scenes.
        noise: The noise's standard deviation, in reflectance × 10,000.
        seed: Decides where the fields lie, and the noise.
    """
    random = np.random.default_rng(seed)
    along, material = np.linspace(0, 1, bands), np.arange(classes)[:, None]
    spectra = 3000 + 1800 * np.sin(along * (3 + 2 * material) + 2.4 * material)
    centres = random.random((3 * classes, 2)) * (height, width)
    rows, columns = np.ogrid[:height, :width]
    field = np.argmin([(rows - row) ** 2 + (columns - column) ** 2 for row, column in centres], axis=0)
    truth = (field % classes + 1).astype(np.min_scalar_type(classes))
    values = spectra[truth - 1] + random.normal(0, noise, (height, width, bands))
    grid = Grid(height, width, Affine(30, 0, 400_000, 0, -30, 5_800_000), CRS.from_epsg(32633))
    return Synthetic(values.round().astype(np.int16), truth, 400 + 2000 * along, grid)

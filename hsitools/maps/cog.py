"""Streaming tiles into a Cloud Optimized GeoTIFF, in flat memory, and proving that they arrived."""

from __future__ import annotations

import errno
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from hsitools.grid import Grid, Window
from hsitools.maps import vrt

Tiles = Iterable[tuple[Window, np.ndarray]]
CACHE_BYTES = 32 * 2**20
BLOCK = 256


@contextmanager
def gdal_writing() -> Iterator[None]:
    """GDAL with a small cache and sidecars on, its failures raised as OSError."""
    with (
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES, GDAL_PAM_ENABLED="YES"),
    ):
        try:
            yield
        except (CPLE_BaseError, RasterioError, ElementTree.ParseError) as error:
            raise OSError(errno.EIO, f"it came out incomplete ({error.__cause__ or error})") from error


class Draft:
    """An uncompressed raster beside `path`, to be compressed once it is complete.

    A COG has its overviews ahead of its pixels, so it cannot be written as tiles arrive.
    """

    def __init__(self, path: Path, grid: Grid, dtype: np.dtype, bands: int) -> None:
        self.path, self.grid, self.dtype, self.bands = path, grid, dtype, bands
        self.file = path.with_name("draft" if path.name != "draft" else "draft2")
        self.checksum = 0

    def fill(self, tiles: Tiles) -> None:
        """Store (y, x, band) tiles that cover the grid once."""
        covered = 0
        # Blocks of 16 rows suit square tiles and full-width strips alike.
        layout = {"tiled": True, "blockysize": 16, "blockxsize": BLOCK, "sparse_ok": True}
        height, width = self.grid.shape
        with rasterio.open(
            self.file, "w", "GTiff", width, height, self.bands, dtype=self.dtype, **layout
        ) as draft:
            for window, tile in tiles:
                if tile.shape != (*window.shape, self.bands):
                    raise ValueError(f"A tile of shape {tile.shape} does not fit {window}.")
                stored = np.ascontiguousarray(np.moveaxis(tile, 2, 0), self.dtype)
                draft.write(stored, window=window.ranges)
                self.checksum += _checksum(stored)
                covered += window.size
        if covered != self.grid.whole.size:
            raise ValueError(f"The tiles hold {covered} pixels, and the grid {self.grid.whole.size}.")

    def compress(self, description: ElementTree.Element, **options: object) -> None:
        """Write the COG, with the georeferencing, tags and bands of a VRT that has no sources yet."""
        for band in description.iter("VRTRasterBand"):
            vrt.add_source(band, self.file.name, self.grid.whole)
        source = self.file.with_name(f"{self.file.name}.xml")
        vrt.save(description, source)
        options |= {"compress": "deflate", "level": 1, "blocksize": BLOCK, "bigtiff": "if_safer"}
        rasterio.shutil.copy(source, self.path, driver="COG", **options)
        self._verify()

    def _verify(self) -> None:
        # GDAL does not report a write that fails as it closes a file, so the result is read back.
        with rasterio.open(self.path) as result:
            windows = self.grid.tiles((BLOCK, BLOCK * max(1, 16 // self.bands)))
            checksum = sum(_checksum(result.read(window=window.ranges)) for window in windows)
        if checksum != self.checksum:
            raise OSError(errno.EIO, "it came out incomplete")
        for sidecar in self.path.parent.glob("*.aux.xml"):
            ElementTree.parse(sidecar)


def _checksum(pixels: np.ndarray) -> int:
    """The sum of the pixels' bit patterns, which does not depend on the tiling. NaN counts as 0."""
    if pixels.dtype.kind == "f":
        pixels = np.where(np.isnan(pixels), 0, pixels).view(np.uint32) & 0x7FFFFFFF
    return int(pixels.sum(dtype=np.uint64))

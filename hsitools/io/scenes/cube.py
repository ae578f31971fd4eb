"""Scenes as lazy DataArrays."""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from hsitools.grid import Shape, Window
from hsitools.io.formats.coordinates import georeference
from hsitools.io.scenes.bands import Ranges
from hsitools.io.scenes.open import open_scene
from hsitools.io.scenes.physical import Physical
from hsitools.io.scenes.wavelength_index import WavelengthIndex
from hsitools.scene import Scene

CHUNK_PIXELS = 1 << 16


def open_cube(
    path: str | os.PathLike[str] | Scene,
    *,
    bands: Ranges | None = None,
    wavelengths: Ranges | None = None,
    mask: Any = None,
    nodata: float | None = None,
    variable: str | None = None,
    keep_fill: bool | None = None,
    scale: float | None = None,
    offset: float | None = None,
    crs: Any = None,
    band_centres: Any = None,
    raw: bool = False,
) -> xr.DataArray:
    """Open a scene as a lazy DataArray (band, y, x) of physical values, with all bands in each chunk.

    The file's scale and offset are applied, and nodata, fill and masked pixels are NaN. The cube keeps every
    band and pixel. Choices are coordinates, which survive slicing: `selected` and `good_band` along the
    bands, and `valid` over the pixels. `wavelength` and `fwhm` are in nanometres.

    Args:
        path: A file, product folder or URL.
        bands: Bands to use, counted from 1, such as `"1-100,120-"`.
        wavelengths: Nanometres to use, such as `"450-1340,1460-1790"`.
        mask: Polygons, a raster that is non-zero at the pixels to use, or a condition: `"NDVI > 0.3"`.
        nodata: The stored value that means missing, instead of the file's.
        variable: The array to read, in a file that holds several.
        keep_fill: Treat fill that the file does not declare, such as a border of zeros, as ground.
        scale: The factor for stored values, if the file states none.
        offset: What to add after scaling, if the file states none.
        crs: The CRS of the file's coordinates, such as `"EPSG:32633"`, if it states none.
        band_centres: The wavelengths, if the file states none: numbers, or a list in a text file, an ENVI
            header or another scene.
        raw: Give the stored values. Nodata and scale are then the attributes `_FillValue`, `scale_factor`
            and `add_offset`; a scale that differs between bands is the coordinates `scale` and `offset`.
    """
    scene = open_scene(
        path,
        bands=bands,
        wavelengths=wavelengths,
        mask=mask,
        nodata=nodata,
        variable=variable,
        keep_fill=keep_fill,
        scale=scale,
        offset=offset,
        crs=crs,
        band_centres=band_centres,
    )
    return cube_of(Origin(scene, f"{'stored' if raw else 'cube'}-{scene.identity or uuid.uuid4().hex}", raw))


def cube_of(origin: Origin) -> xr.DataArray:
    scene, key = origin.scene, origin.key
    shape, chunk = scene.grid.shape, _chunk(scene)
    read: Callable[[Window], np.ndarray]
    if origin.raw:
        read, dtype = scene.read, scene.dtype
        attributes, calibration = _coding(scene)
    else:
        read, dtype = Physical(scene), Physical(scene).dtype
        attributes, calibration = {"_FillValue": dtype.type(np.nan)}, {}
    along_bands = {
        "band": np.arange(1, scene.bands + 1),
        "wavelength": scene.wavelengths,
        "fwhm": scene.fwhm,
        "good_band": None if scene.flagged is None else ~scene.flagged,
        "selected": scene.selected,
        **calibration,
    }
    coordinates: dict[str, Any] = {
        name: ("band", values.copy(), {"units": "nm"} if name in ("wavelength", "fwhm") else {})
        for name, values in along_bands.items()
        if values is not None
    }
    if scene.read_mask:
        coordinates["valid"] = (
            ("y", "x"),
            Sliceable(scene.read_mask, shape, np.dtype(bool)).lazy(chunk, key),
        )
    coordinates |= {name: True for name in ("keep_fill", "keep_noisy") if getattr(scene, name)}
    values = Sliceable(read, (scene.bands, *shape), dtype).lazy((-1, *chunk), key)
    cube = georeference(xr.DataArray(values, coordinates, ("band", "y", "x"), attrs=attributes), scene.grid)
    if scene.wavelengths is not None and not (np.diff(scene.wavelengths) > 0).all():
        # xarray itself selects among centres that rise, and one index along the bands aligns more freely.
        cube = cube.set_xindex("wavelength", WavelengthIndex)
    cube.name = None
    cube.encoding |= {"source": scene.name, "hsitools": origin}
    return cube


def _coding(scene: Scene) -> tuple[dict[str, Any], dict[str, np.ndarray | None]]:
    """The attributes, and the coordinates along the bands, that say what stored values mean."""
    scale, offset = scene.scale, scene.offset
    attributes = {} if scene.nodata is None else {"_FillValue": scene.dtype.type(scene.nodata)}
    if scale is None or offset is None or np.ptp(scale) or np.ptp(offset):
        return attributes, {"scale": scale, "offset": offset}
    return attributes | {"scale_factor": float(scale[0]), "add_offset": float(offset[0])}, {}


def _chunk(scene: Scene) -> Shape:
    rows, columns = scene.blocks
    columns = min(scene.grid.width, columns * max(1, min(256, CHUNK_PIXELS // rows) // columns))
    return min(scene.grid.height, rows * max(1, CHUNK_PIXELS // (rows * columns))), columns


@dataclass(frozen=True)
class Sliceable:
    """A window reader as the array (y, x) or (band, y, x) that dask slices."""

    read: Callable[[Window], np.ndarray]
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def lazy(self, chunks: tuple[int, ...], key: str) -> da.Array:
        meta = np.empty((0,) * self.ndim, self.dtype)
        return da.from_array(self, chunks, name=f"{key}-{self.ndim}d", meta=meta, fancy=False)

    def __getitem__(self, key: tuple[Any, ...]) -> np.ndarray:
        *bands, row_key, column_key = key + (slice(None),) * (self.ndim - len(key))
        rows, columns = np.arange(self.shape[-2])[row_key], np.arange(self.shape[-1])[column_key]
        if not rows.size or not columns.size:
            return np.broadcast_to(self.dtype.type(0), self.shape)[key]
        values = self.read(
            Window(int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1)
        )
        steps = [
            slice(None, None, part.step) if isinstance(part, slice) else 0 for part in (row_key, column_key)
        ]
        return (values.transpose(2, 0, 1) if bands else values)[(*bands, *steps)]


@dataclass(frozen=True)
class Origin:
    """The scene that a cube was made from, the name of its dask arrays, and whether it has stored values."""

    scene: Scene
    key: str
    raw: bool

    def __deepcopy__(self, memo: dict) -> Origin:
        return self

    def is_unchanged(self, array: xr.DataArray) -> bool:
        """Whether `array` still has that cube's values, coordinates and attributes, without reading any."""
        if not isinstance(array, xr.DataArray):
            return False
        fresh = cube_of(self)

        def same(one: xr.Variable, other: xr.Variable) -> bool:
            if other.chunks is None:
                return one.chunks is None and one.identical(other)
            return one.chunks is not None and (one.dims, one.data.name) == (other.dims, other.data.name)

        return (
            same(array.variable, fresh.variable)
            and repr(array.attrs) == repr(fresh.attrs)
            and set(array.coords) == set(fresh.coords)
            and all(same(array[name].variable, fresh[name].variable) for name in fresh.coords)
        )

"""Scenes as lazy DataArrays, and DataArrays as scenes."""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from hsitools.errors import HsiError
from hsitools.grid import Shape, Window
from hsitools.io.bands import (
    Ranges,
    calibration,
    in_nanometres,
    per_band,
    wavelengths_in_names,
)
from hsitools.io.coordinates import axes_of, georeference, grid_of
from hsitools.io.formats.coding import Coding, Decoded
from hsitools.io.formats.raw import native
from hsitools.io.open import open_scene
from hsitools.io.scene import Scene
from hsitools.io.source import redact

__all__ = ["georeference", "grid_of", "open_cube", "scene_behind", "scene_of"]

CHUNK_PIXELS = 1 << 16
LARGEST_BLOCK = 1 << 20


def open_cube(
    path: str | os.PathLike[str] | Scene,
    *,
    bands: Ranges | None = None,
    wavelengths: Ranges | None = None,
    mask: Any = None,
    nodata: float | None = None,
    variable: str | None = None,
) -> xr.DataArray:
    """Open a scene as a lazy DataArray (band, y, x) of its stored values, with all bands in each chunk.

    The cube keeps every band and pixel. Choices are coordinates, which survive slicing: `selected` and
    `good_band` along the bands, and `valid` over the pixels. `wavelength` and `fwhm` are in nanometres.
    Nodata and scale are the attributes `_FillValue`, `scale_factor` and `add_offset`; a scale that differs
    between bands is the coordinates `scale` and `offset`.

    Args:
        path: A file, product folder or URL.
        bands: Bands to use, counted from 1, such as `"1-100,120-"`.
        wavelengths: Nanometres to use, such as `"450-1340,1460-1790"`.
        mask: Polygons, or a raster that is non-zero at the pixels to use.
        nodata: The stored value that means missing, instead of the file's.
        variable: The array to read, in a file that holds several.
    """
    scene = open_scene(
        path, bands=bands, wavelengths=wavelengths, mask=mask, nodata=nodata, variable=variable
    )
    return _cube_of(scene, f"cube-{scene.identity or uuid.uuid4().hex}")


def _cube_of(scene: Scene, key: str) -> xr.DataArray:
    shape, chunk = scene.grid.shape, _chunk(scene)
    scale, offset, attributes = scene.scale, scene.offset, {}
    if scene.nodata is not None:
        attributes["_FillValue"] = scene.dtype.type(scene.nodata)
    if scale is not None and offset is not None and not np.ptp(scale) and not np.ptp(offset):
        attributes |= {"scale_factor": float(scale[0]), "add_offset": float(offset[0])}
        scale = offset = None
    along_bands = {
        "band": np.arange(1, scene.bands + 1),
        "wavelength": scene.wavelengths,
        "fwhm": scene.fwhm,
        "good_band": None if scene.flagged is None else ~scene.flagged,
        "selected": scene.selected,
        "scale": scale,
        "offset": offset,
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
    values = Sliceable(scene.read, (scene.bands, *shape), scene.dtype).lazy((-1, *chunk), key)
    cube = georeference(xr.DataArray(values, coordinates, ("band", "y", "x"), attrs=attributes), scene.grid)
    cube.name = None
    cube.encoding |= {"source": scene.name, "hsitools": Origin(scene, key)}
    return cube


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
    """The scene that a cube was made from."""

    scene: Scene
    key: str

    def __deepcopy__(self, memo: dict) -> Origin:
        return self

    def is_unchanged(self, array: xr.DataArray) -> bool:
        """Whether `array` still has that cube's values, coordinates and attributes, without reading any."""
        fresh = _cube_of(self.scene, self.key)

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


@dataclass(frozen=True)
class VariableReader:
    """Windows of a variable (y, x) or (y, x, band). One in memory gives views."""

    variable: xr.Variable
    axes: tuple
    dtype: np.dtype

    def __call__(self, window: Window) -> np.ndarray:
        part = self.variable.isel(dict(zip(self.axes[:2], window.slices, strict=True)))
        # The caller is already one of dask's workers.
        values = part.compute(scheduler="synchronous").transpose(*self.axes).values
        return values.astype(self.dtype, copy=False)

    def cube(self, window: Window) -> np.ndarray:
        return np.atleast_3d(self(window))


def scene_behind(array: Any) -> Scene | None:
    """The Scene that `open_cube` made `array` from, if nothing about it has changed since."""
    origin = array.encoding.get("hsitools") if isinstance(array, xr.DataArray) else None
    return origin.scene if origin and origin.is_unchanged(array) else None


def scene_of(array: xr.DataArray, axes: tuple | None = None) -> Scene:
    """A Scene that reads from a DataArray. `axes` names its (y, x, band) dimensions, if they do not."""
    if not isinstance(array, xr.DataArray):
        raise HsiError(
            f"A scene is a path or a DataArray, not {type(array).__name__}. "
            'Pick one variable of a Dataset, or wrap an array: DataArray(values, dims=("y", "x", "band")).'
        )
    origin = array.encoding.get("hsitools")
    name = redact(array.encoding.get("source") or "the array")
    if array.ndim > 3:
        array = array.squeeze([dim for dim in array.dims if array.sizes[dim] == 1 and dim not in ("y", "x")])
    if not array.size:
        raise HsiError(f"The array is empty: its sizes are {dict(array.sizes)}. Check how it was sliced.")
    axes = axes or axes_of(array)
    grid = grid_of(array, axes)
    coding = Coding.of(array)
    blocks = (1, grid.width)
    chunk = tuple(max(array.variable.chunksizes[dim]) for dim in axes[:2]) if array.chunks else None
    if chunk and chunk[0] * chunk[1] <= LARGEST_BLOCK:
        blocks = (chunk[0], chunk[1])
    valid = array.coords.get("valid")
    masked = valid is not None and set(valid.dims) == set(axes[:2])
    return Scene(
        name=name,
        grid=grid,
        dtype=coding.dtype,
        read=Decoded(VariableReader(array.variable, axes, native(array.dtype)).cube, coding),
        blocks=blocks,
        compressed=blocks == chunk,
        layout="DataArray",
        nodata=coding.nodata,
        read_mask=VariableReader(array["valid"].variable, axes[:2], np.dtype(bool)) if masked else None,
        files=origin.scene.files if origin else (name,) * os.path.isfile(name),  # noqa: PTH113
        **_band_fields(array, axes[2] if len(axes) == 3 else None, name),
    )


def _band_fields(array: xr.DataArray, dim: Any, name: str) -> dict[str, Any]:
    """The fields of a Scene that describe bands, from coordinates or else from attributes."""
    bands = array.sizes.get(dim, 1)
    along = {str(key).lower(): values for key, values in array.coords.items() if values.dims == (dim,)}
    attributes = {str(key).lower(): value for key, value in array.attrs.items()}

    def listed(*keys: str) -> np.ndarray | None:
        for key in keys:
            if key in along and along[key].dtype.kind in "biuf":
                return along[key].values.astype(float)
            # rioxarray also leaves the first band's own tags among the attributes.
            value = np.asarray(attributes.get(key))
            if value.dtype.kind in "biuf" and value.shape == (bands,):
                return value.astype(float)
        return None

    spectral = ("wavelength", "wavelengths", "wl", "wvl")
    units = next((along[key].attrs.get("units") for key in spectral if key in along), None)
    wavelengths, fwhm = in_nanometres(
        listed(*spectral), listed("fwhm"), units or attributes.get("wavelength_units")
    )
    names = attributes.get("long_name")
    if wavelengths is None and isinstance(names, tuple | list) and len(names) == bands:
        wavelengths = wavelengths_in_names(names)
    if wavelengths is None and (numbers := listed(str(dim).lower())) is not None:
        wavelengths = wavelengths_in_names([str(number) for number in numbers])
    good, selected = listed("good_band", "good_wavelengths", "bbl"), listed("selected")
    scale, offset = listed("scale"), listed("offset")
    if scale is None:
        scale = per_band(attributes.get("scales"), bands, "scales", name)
        offset = per_band(attributes.get("offsets"), bands, "offsets", name)
    return {
        "bands": bands,
        "wavelengths": wavelengths,
        "fwhm": fwhm,
        "flagged": None if good is None else good == 0,
        "selected": None if selected is None else selected != 0,
        **calibration(
            attributes.get("scale_factor") if scale is None else scale,
            attributes.get("add_offset") if offset is None else offset,
            bands,
        ),
    }

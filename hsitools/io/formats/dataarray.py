"""Any DataArray as a scene."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from hsitools.errors import HsiError
from hsitools.grid import Window
from hsitools.io.files.file import redact
from hsitools.io.formats.axes import axes_of, is_time
from hsitools.io.formats.coding import ANY, Interval, decoded, own_fill, valid_range
from hsitools.io.formats.coordinates import grid_of
from hsitools.io.formats.metadata import calibration, in_nanometres, per_band, wavelengths_in_names
from hsitools.io.formats.raw import native
from hsitools.scene import Scene

LARGEST_BLOCK = 1 << 20
"""Pixels in a dask chunk, above which tiles take no notice of the chunks."""

LARGEST_BLOCK_BYTES = 128 << 20
"""Likewise, in all the bands of those pixels."""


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


@dataclass(frozen=True)
class WithBands:
    """Gives windows (y, x) an axis of one band."""

    read: Callable[[Window], np.ndarray]

    def __call__(self, window: Window) -> np.ndarray:
        return np.atleast_3d(self.read(window))


def _reader(
    variable: xr.Variable, axes: tuple, dtype: np.dtype, key: str | None
) -> Callable[[Window], np.ndarray]:
    if variable.chunks is None or _only_sliced(variable, key):
        return VariableReader(variable, axes, dtype)
    from hsitools.io.formats.dask_chunks import ChunkReader

    return ChunkReader(variable.data, variable.get_axis_num(axes), dtype)


def _only_sliced(variable: xr.Variable, key: str | None) -> bool:
    """Whether this is a part of the cube with that key, from whose file dask reads just the window."""
    if key is None or variable.chunks is None:
        return False
    layers = variable.data.__dask_graph__().layers
    return all(key in name or name.startswith(("getitem-", "transpose-")) for name in layers)


def scene_of(array: xr.DataArray) -> Scene:
    """A Scene that reads from a DataArray."""
    scene = undecoded_scene(array)
    if not {"scale_factor", "add_offset"} & set(array.encoding):
        # xarray leaves a Zarr 3 array's own fill value in the data.
        scene = replace(scene, nodata=own_fill(array.encoding.get("fill_value")))
    return decoded(scene, array.attrs, _valid_values(array))


def _valid_values(array: xr.DataArray) -> Interval:
    """xarray keeps a file's valid range as it is, even when it scales the values or computes others."""
    encoding = array.encoding
    # Arithmetic drops the encoding.
    if "dtype" not in encoding:
        return ANY
    low, high = valid_range(encoding | array.attrs, np.dtype(encoding["dtype"]))
    if not {"scale_factor", "add_offset"} & set(encoding):
        return low, high
    slack = 0 if np.dtype(encoding["dtype"]).kind == "f" else 0.5
    scale, offset = encoding.get("scale_factor", 1), encoding.get("add_offset", 0)
    ends = np.array([[low - slack], [high + slack]]) * scale + offset
    return float(ends.min()), float(ends.max())


def undecoded_scene(array: xr.DataArray, axes: tuple | None = None) -> Scene:
    """The values as they are, with no nodata yet. `axes` names the (y, x, band) dimensions."""
    origin = array.encoding.get("hsitools")
    name = redact(array.encoding.get("source") or "the array")
    if array.ndim > 3:
        array = array.squeeze([dim for dim in array.dims if array.sizes[dim] == 1 and dim not in ("y", "x")])
    if not array.size:
        raise HsiError(f"The array is empty: its sizes are {dict(array.sizes)}. Check how it was sliced.")
    axes = axes or axes_of(array)
    grid = grid_of(array, axes)
    blocks = (1, grid.width)
    chunk = tuple(max(array.variable.chunksizes[dim]) for dim in axes[:2]) if array.chunks else None
    key = origin and origin.key
    pixel_bytes = array.nbytes // grid.whole.size
    if chunk and chunk[0] * chunk[1] <= min(LARGEST_BLOCK, LARGEST_BLOCK_BYTES // pixel_bytes):
        blocks = (chunk[0], chunk[1])
    valid = array.coords.get("valid")
    masked = valid is not None and set(valid.dims) == set(axes[:2])
    return Scene(
        name=name,
        grid=grid,
        dtype=native(array.dtype),
        read=WithBands(_reader(array.variable, axes, native(array.dtype), key)),
        blocks=blocks,
        compressed=blocks == chunk,
        layout="DataArray",
        read_mask=_reader(array["valid"].variable, axes[:2], np.dtype(bool), key) if masked else None,
        files=origin.scene.files if origin else (name,) * os.path.isfile(name),  # noqa: PTH113
        keep_fill=_is_screened(array),
        keep_noisy=bool(np.all(array.coords.get("keep_noisy", False))),
        **_band_fields(array, axes[2] if len(axes) == 3 else None, name),
    )


def _is_screened(array: xr.DataArray) -> bool:
    """Whether what is fill has been settled on the stored values, which tell more than a part of these."""
    origin = array.encoding.get("hsitools")
    if "keep_fill" in array.coords:
        return bool(array["keep_fill"].all())
    if not origin or origin.raw:
        return False
    return origin.scene.dtype.itemsize == 1 or _only_sliced(array.variable, origin.key)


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
    dated = dim in array.coords and is_time(dim, array[dim].variable)
    if wavelengths is None and not dated and (numbers := listed(str(dim).lower())) is not None:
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

"""NetCDF and Zarr. xarray interprets the dimensions and coordinates; the pixels are read without it."""

import re
import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from affine import Affine

from hsitools.errors import HsiError
from hsitools.fingerprint import file_state, fingerprint
from hsitools.grid import Window
from hsitools.io.coordinates import axes_of
from hsitools.io.cube import scene_of
from hsitools.io.formats.arrays import (
    Request,
    axis_order,
    choose_variable,
    find_wavelengths,
    is_gdal_stack,
    raw_scene,
    wavelengths_among,
    with_wavelengths,
)
from hsitools.io.formats.chunked import chunked_scene, unpacked_if_large
from hsitools.io.formats.coding import Coding, Decoded, with_attributes
from hsitools.io.formats.envi_header import band_fields
from hsitools.io.formats.hdf5 import hdf5_scene, read_part
from hsitools.io.formats.raw import RawArray
from hsitools.io.formats.unpacked import Plain
from hsitools.io.scene import Scene
from hsitools.io.source import File, is_local, reading, redact

UNDECODED: dict[str, Any] = {"mask_and_scale": False, "decode_times": False, "decode_timedelta": False}
Pixels = Callable[[str, str], Scene]
"""Gives the bare scene of a variable, from its name and the order of its axes."""


def open_netcdf4(file: File, root: Any, key: str, request: Request) -> Scene:
    """The variable `key` of a file that is open in h5py as `root`."""
    group, _, variable = key.rpartition("/")
    with (
        reading(file.path, ValueError),
        file.open() as stream,
        xr.open_dataset(
            stream, engine="h5netcdf", group=group or None, phony_dims="sort", **UNDECODED
        ) as dataset,
    ):
        scene = _described(
            dataset, variable, request, lambda name, order: hdf5_scene(file, root[group or "/"][name], order)
        )
    return _north_up(replace(scene, layout=scene.layout.replace("HDF5", "NetCDF-4")))


def open_netcdf3(file: File, request: Request) -> Scene:
    from scipy.io import netcdf_file

    source = Plain(file)

    def pixels(name: str, order: str) -> Scene:
        shape, strides, offset, dtype = places[name]
        # Variables along an unlimited dimension take turns, one record each.
        gap = strides[-3] - strides[-2] * shape[-2] if len(shape) > 2 else 0
        if strides[-2] != shape[-1] * dtype.itemsize:
            raise HsiError(f"{file.name} stores the rows of {name} as records. Convert it with `nccopy -u`.")
        return raw_scene(RawArray(source, offset, (1, *shape)[-3:], order, dtype, gap), "NetCDF-3", name)

    with source.path() as path, reading(file.path, ValueError, TypeError, IndexError):
        with netcdf_file(path, mmap=True) as mapped:
            start = mapped._mm_buf.ctypes.data
            places = {
                name: (one.shape, one.data.strides, one.data.ctypes.data - start, one.data.dtype)
                for name, one in mapped.variables.items()
                if one.data.dtype.kind in "iuf"
            }
        with xr.open_dataset(path, engine="scipy", **UNDECODED) as dataset:
            shapes = {name: place[0] for name, place in places.items()}
            key = choose_variable(file.name, shapes, request)
            return _north_up(_described(dataset, key, request, pixels))


@dataclass(frozen=True)
class ZarrPart:
    store: str
    key: str

    def __call__(self, key: tuple[slice, ...]) -> np.ndarray:
        import zarr

        # Each codec has its own exception for a damaged chunk.
        with reading(self.store, Exception):
            return read_part(zarr.open_array(self.store, path=self.key, mode="r"), key)


def open_zarr(path: str, request: Request) -> Scene:
    import zarr

    name, local = redact(path), is_local(path)
    store = str(Path(path).absolute()) if local else path
    states = (
        [file_state(file) for file in sorted(Path(store).rglob("*")) if file.is_file()] if local else None
    )

    def pixels(key: str, order: str) -> Scene:
        array, part = arrays[key], ZarrPart(store, key)
        shape = (1, *array.shape)[-3:]
        chunks = tuple(map(min, (1, *array.chunks)[-3:], shape))
        scene = chunked_scene(
            name,
            shape,
            order,
            array.dtype,
            part,
            chunks,
            layout="Zarr",
            files=tuple(state[0] for state in states or ()),
            identity=fingerprint(states, key, order) if states else None,
        )
        return unpacked_if_large(scene, File(states[0][0]), part, order, chunks) if states else scene

    with reading(path, ValueError, KeyError, TypeError, ImportError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        root: Any = zarr.open(store, mode="r")
        members = dict(root.members(max_depth=None)) if isinstance(root, zarr.Group) else {"": root}
        arrays = {
            key: one
            for key, one in members.items()
            if isinstance(one, zarr.Array) and one.dtype.kind in "biuf"
        }
        shapes = {key: array.shape for key, array in arrays.items()}
        key = choose_variable(name, shapes, request)
        dims = arrays[key].attrs.get("_ARRAY_DIMENSIONS") or getattr(
            arrays[key].metadata, "dimension_names", None
        )
        if not dims:
            wavelengths = find_wavelengths(shapes, shapes[key], lambda other: arrays[other][...])
            if wavelengths is None:
                wavelengths = wavelengths_among({**root.attrs, **arrays[key].attrs}, shapes[key])
            _, order = axis_order(
                name, shapes[key], request, None if wavelengths is None else len(wavelengths)
            )
            return with_attributes(with_wavelengths(pixels(key, order), wavelengths), arrays[key])
        if not key:
            alone = xr.Dataset(
                {key: (dims, np.broadcast_to(root.dtype.type(0), root.shape), dict(root.attrs))}
            )
            return _described(alone, key, request, pixels)
        group, _, variable = key.rpartition("/")
        with xr.open_dataset(store, engine="zarr", group=group or None, **UNDECODED) as dataset:
            return _described(
                dataset, variable, request, lambda one, order: pixels(f"{group}/{one}".lstrip("/"), order)
            )


def _described(dataset: xr.Dataset, variable: str, request: Request, pixels: Pixels) -> Scene:
    """The scene of a variable, with what the dataset says about its grid and its bands."""
    # Wavelengths and the CRS are often stored as data, not as coordinates.
    small = [key for key, other in dataset.data_vars.items() if other.ndim <= 1]
    array = dataset.set_coords(small)[variable]
    array = array.isel(dict.fromkeys(array.dims[:-3], 0))
    try:
        letters = dict(zip(axes_of(array), "yxb", strict=False))
        order = request.order or "".join(letters[dim] for dim in array.dims).rjust(3, "b")
    except HsiError:
        shapes = {str(key): other.shape for key, other in dataset.variables.items()}
        wavelengths = find_wavelengths(shapes, array.shape, lambda key: dataset[key].values)
        bands = None if wavelengths is None else len(wavelengths)
        order = axis_order(variable or "The array", array.shape, request, bands)[1]
    names = dict(zip(order[::-1], array.dims[::-1], strict=False))
    stored = pixels(variable, order)
    if "valid" in array.coords:
        array["valid"].variable.load()
    described = scene_of(array, tuple(names[axis] for axis in "yxb" if axis in names))
    kept = ("name", "read", "blocks", "compressed", "layout", "files", "identity")
    scene = replace(described, **{field: getattr(stored, field) for field in kept})
    if variable == "Band1" and is_gdal_stack(dataset) and not request.array:
        scene = _stacked(dataset, scene, order, pixels)
    scene = replace(scene, read=Decoded(scene.read, Coding.of(array)))
    if "GDAL" in dataset.attrs and _bottom_up(array, names["y"], scene.grid.transform):
        return replace(scene, read=Flipped(scene.read, scene.grid.height))
    return scene


def _bottom_up(array: xr.DataArray, y: Hashable, transform: Affine | None) -> bool:
    """GDAL writes the last row first even where no north-up coordinates say so."""
    if y not in array.coords:
        return transform is None
    if transform is None or not (transform.b or transform.d):
        return False
    return bool((array[y][-1] - array[y][0]) * transform.e < 0)


@dataclass(frozen=True)
class Stack:
    reads: list[Callable[[Window], np.ndarray]]

    def __call__(self, window: Window) -> np.ndarray:
        return np.stack([read(window)[..., 0] for read in self.reads]).transpose(1, 2, 0)


def _stacked(dataset: xr.Dataset, first: Scene, order: str, pixels: Pixels) -> Scene:
    keys = sorted(
        (str(key) for key in dataset if re.fullmatch(r"Band\d+", str(key))), key=lambda key: int(key[4:])
    )
    bands = [pixels(key, order) for key in keys]

    def listed(attribute: str, default: float | None = None) -> str | None:
        values = [dataset[key].attrs.get(attribute, default) for key in keys]
        return None if None in values else ",".join(map(str, values))

    lists = {key: listed(key) for key in ("wavelength", "fwhm", "bbl")}
    lists |= {"data gain values": listed("scale_factor", 1), "data offset values": listed("add_offset", 0)}
    header = {key: text for key, text in lists.items() if text}
    return replace(
        first,
        bands=len(bands),
        read=Stack([band.read for band in bands]),
        identity=bands[0].identity and fingerprint(bands[0].identity, keys),
        **band_fields(header, len(bands), first.name),
    )


@dataclass(frozen=True)
class Flipped:
    read: Callable[[Window], np.ndarray]
    height: int

    def __call__(self, window: Window) -> np.ndarray:
        values = self.read(window._replace(top=self.height - window.bottom, bottom=self.height - window.top))
        return values[::-1].copy(order="K")


def _north_up(scene: Scene) -> Scene:
    """NetCDF often stores the southern row first. GDAL and QGIS show it north up, so its map is too."""
    transform, height = scene.grid.transform, scene.grid.height
    if transform is None or transform.e < 0 or transform.b or transform.d:
        return scene
    return replace(
        scene,
        grid=replace(scene.grid, transform=transform @ Affine(1, 0, 0, 0, -1, height)),
        read=Flipped(scene.read, height),
        read_mask=scene.read_mask and Flipped(scene.read_mask, height),
    )

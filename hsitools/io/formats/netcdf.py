"""NetCDF files, classic and HDF5-based."""

from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import xarray as xr

from hsitools.errors import HsiError
from hsitools.io.files.file import File, reading
from hsitools.io.files.unpacked import Plain
from hsitools.io.formats.arrays import Request, choose_variables, raw_scene
from hsitools.io.formats.cf import UNDECODED, described_scene, north_up
from hsitools.io.formats.hdf5 import hdf5_scene, numeric_datasets
from hsitools.io.formats.raw import RawArray
from hsitools.scene import Scene

UNWRITTEN = 9.969209968386869e36
"""What the NetCDF library leaves in floats that were never written, unless they have a `_FillValue`."""


def open_netcdf4(file: File, root: Any, request: Request) -> Scene:
    """A file that is open in h5py as `root`."""

    @cache
    def groups(path: str) -> xr.Dataset:
        options: dict[str, Any] = {
            "engine": "h5netcdf",
            "group": path or None,
            "phony_dims": "sort",
        } | UNDECODED
        return opened.enter_context(xr.open_dataset(opened.enter_context(file.open()), **options))

    def pixels(name: str, order: str) -> Scene:
        unwritten = root[name].dtype.kind == "f" and float(root[name].fillvalue) == UNWRITTEN
        return replace(hdf5_scene(file, root[name], order), nodata=UNWRITTEN if unwritten else None)

    shapes = numeric_datasets(root)
    with reading(file.path, ValueError), ExitStack() as opened:
        scene = described_scene(groups, shapes, choose_variables(file.name, shapes, request), request, pixels)
    return replace(north_up(scene), layout=scene.layout.replace("HDF5", "NetCDF-4"))


def _place(view: Any) -> tuple[tuple[int, ...], tuple[int, ...], int, np.dtype]:
    """The shape, strides, offset and type of an array that is a view of a whole mapped file."""
    return view.shape, view.strides, view.ctypes.data - view.base.ctypes.data, view.dtype


def open_netcdf3(file: File, request: Request) -> Scene:
    """Pixels come straight from the file: xarray is 2 to 5 times as slow with a variable for each band."""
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
        # SciPy cannot close a file whose header it gave up on, and warns whenever it is collected.
        with path.open("rb") as stream, netcdf_file(stream, mmap=True) as mapped:
            places = {
                name: _place(one.data)
                for name, one in mapped.variables.items()
                if one.data.dtype.kind in "iuf"
            }
        with xr.open_dataset(path, engine="scipy", **UNDECODED) as dataset:
            shapes = {name: place[0] for name, place in places.items()}
            keys = choose_variables(file.name, shapes, request)
            return north_up(described_scene(lambda _: dataset, shapes, keys, request, pixels))

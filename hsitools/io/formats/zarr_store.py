"""Zarr stores, with named dimensions or without."""

import posixpath
import warnings
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr

from hsitools.identity import fingerprint, identify
from hsitools.io.files.file import first_file, is_local, reading, redact
from hsitools.io.formats.arrays import (
    Request,
    axis_order,
    choose_array,
    choose_variables,
    find_wavelengths,
    with_wavelengths,
)
from hsitools.io.formats.cf import UNDECODED, described_scene
from hsitools.io.formats.chunked import chunked_scene, read_part, unpacked_if_large
from hsitools.io.formats.coding import own_fill, with_attributes
from hsitools.io.formats.zarr_chunks import ChunkFiles, open_array
from hsitools.scene import Scene

GROUP_MARKERS = ("zarr.json", ".zgroup")


@dataclass(frozen=True)
class ZarrPart:
    store: str
    key: str
    files: ChunkFiles | None

    def __call__(self, key: tuple[slice, ...]) -> np.ndarray:
        # Each codec has its own exception for a damaged chunk.
        with reading(self.store, Exception):
            return read_part(self.files or open_array(self.store, self.key), key)


def open_zarr(path: str, request: Request) -> Scene:
    """A store, or a group or array in one. The groups above it may hold its coordinates."""
    name, local = redact(path), is_local(path)
    folder = Path(path).resolve()
    store, inside = _split(folder) if local else (path, "")
    identity = identify(folder) if local else None
    marker = local and first_file(str(folder / one) for one in (*GROUP_MARKERS, ".zarray"))
    # On disk, the folders themselves are quick to list, and are never out of date.
    consolidated = False if local else None

    def pixels(key: str, order: str) -> Scene:
        array = arrays[key]
        part = ZarrPart(store, key, ChunkFiles.of(array, store) if local and Path(store).is_dir() else None)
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
            nodata=own_fill(array.fill_value),
            files=(str(folder),) if local else (),
            identity=identity and fingerprint(identity, key, order),
        )
        if part.files and not part.files.codec:
            return replace(scene, compressed=False)
        return unpacked_if_large(scene, marker, part, order, chunks) if marker else scene

    @cache
    def groups(group: str) -> xr.Dataset:
        own = {key: one for key, one in members.items() if posixpath.dirname(key) == group}
        own = {key: one for key, one in own.items() if isinstance(one, zarr.Array)}
        if isinstance(root, zarr.Group) and all(_dimensions(one) is not None for one in own.values()):
            return xr.open_dataset(
                store, engine="zarr", group=group or None, consolidated=consolidated, **UNDECODED
            )
        # xarray opens neither an array by itself, nor a group in which any has unnamed dimensions.
        return xr.Dataset(
            {
                posixpath.basename(key): _variable(one)
                for key, one in own.items()
                if _dimensions(one) is not None
            },
            attrs=dict(members.get(group, root).attrs),
        )

    with reading(path, ValueError, KeyError, TypeError, ImportError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        root: Any = zarr.open(store, mode="r")
        if isinstance(root, zarr.Group) and local:
            root = zarr.open_group(store, mode="r", use_consolidated=False)
        members = dict(root.members(max_depth=None)) if isinstance(root, zarr.Group) else {"": root}
        arrays = {
            key: one
            for key, one in members.items()
            if isinstance(one, zarr.Array) and one.dtype.kind in "biuf"
        }
        shapes = {key: array.shape for key, array in arrays.items()}
        offered = {key: shapes[key] for key in shapes if not inside or f"{key}/".startswith(f"{inside}/")}
        keys = choose_variables(name, offered, request)
        if _dimensions(arrays[keys[0]]):
            scene = described_scene(groups, shapes, keys, request, pixels)
        else:
            key = choose_array(name, offered, request)
            above = members.get(inside, root).attrs
            wavelengths = find_wavelengths(
                offered, shapes[key], lambda other: arrays[other][...], arrays[key].attrs, above
            )
            _, order = axis_order(name, shapes[key], request, wavelengths)
            scene = with_attributes(with_wavelengths(pixels(key, order), wavelengths), arrays[key].attrs)
    # What the groups above say is in none of the folder's files.
    lists = [None if one is None else one.tolist() for one in (scene.wavelengths, scene.fwhm, scene.flagged)]
    return replace(scene, identity=scene.identity and fingerprint(scene.identity, scene.grid, lists))


def _split(folder: Path) -> tuple[str, str]:
    """The root of the store that a folder is in, and the folder's path from there."""
    root = folder
    while (
        root.suffix != ".zarr"
        and root != root.parent
        and any((root.parent / one).exists() for one in GROUP_MARKERS)
    ):
        root = root.parent
    return str(root), "/".join(folder.relative_to(root).parts)


def _dimensions(array: Any) -> Any:
    """The names of an array's dimensions, if it has them all."""
    names = array.attrs.get("_ARRAY_DIMENSIONS") or getattr(array.metadata, "dimension_names", None) or ()
    return names if len(names) == array.ndim and all(names) else None


def _variable(array: Any) -> xr.Variable:
    import dask.array as da

    values = array[...] if array.ndim < 2 else da.from_zarr(array)
    return xr.Variable(_dimensions(array), values, dict(array.attrs))

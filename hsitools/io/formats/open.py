"""From a path or an array to a checked Scene, by the built-in readers."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from hsitools.errors import HsiError, require_text
from hsitools.io.files.remote import gdal_path
from hsitools.io.formats.arrays import Request
from hsitools.io.formats.detect import open_path
from hsitools.io.formats.limits import check_size
from hsitools.io.formats.metadata import calibration, per_band, stored_nodata
from hsitools.paths import expanded
from hsitools.scene import PER_BAND, Scene

if TYPE_CHECKING:
    from xarray import DataArray

    Source = str | os.PathLike[str] | DataArray | Scene


def open_band(source: Source, variable: str | None = None) -> Scene:
    """Open a raster of one band, such as a truth map or a mask."""
    scene = open_raster_or_cube(source, variable, cube=False)
    if scene.bands != 1:
        raise HsiError(f"{scene.name} has {scene.bands} bands, where a raster of one band is needed.")
    return scene


def open_stack(sources: Sequence[Source]) -> Scene:
    """One scene of the bands of all `sources`, in the order given. They must lie on one grid."""
    from hsitools.io.formats.band_files import stack_bands

    members = [open_raster_or_cube(source, None, cube=False) for source in sources]
    if not members:
        raise HsiError("No files were given to stack.")
    return checked(stack_bands(members, f"the stack of {members[0].name} to {members[-1].name}"))


def open_raster_or_cube(source: Source, variable: str | None, cube: bool) -> Scene:
    """`cube` says which of the two to look for in a file of several arrays."""
    if isinstance(source, str | os.PathLike):
        scene = checked(open_path(plain_path(source), Request.parse(variable, cube)))
        if cube and scene.bands == 1:
            raise HsiError(
                f"{scene.name} has one band, so it is not a spectral cube. A map can be given as --labels or "
                "--mask.\nIf each band has a file, give their folder, or join them with "
                "`hsitools convert --stack`."
            )
        return scene
    if isinstance(source, Scene):
        return source
    if not hasattr(source, "coords") or hasattr(source, "data_vars"):
        raise HsiError(
            f"A {type(source).__name__} is not a scene. Give a path, one variable of a Dataset, "
            'or an array with named dimensions: DataArray(values, dims=("y", "x", "band")).'
        )
    from hsitools.io.formats.dataarray import scene_of

    return checked(scene_of(source))


def plain_path(source: str | os.PathLike[str]) -> str:
    """The path without `file://` or `~`."""
    path = require_text(os.fspath(source))
    return expanded(gdal_path(path) if path.startswith("file://") else path)


def checked(scene: Scene) -> Scene:
    """Whatever the reader, the rest of the program may rely on these."""
    check_size(scene.name, *scene.grid.shape, scene.bands)
    if scene.dtype.kind not in "iuf":
        raise HsiError(f"{scene.name} holds values of type {scene.dtype}. Convert them to real numbers.")
    for field in PER_BAND:
        per_band(getattr(scene, field), scene.bands, field, scene.name)
    scaling = calibration(scene.scale, scene.offset, scene.bands)
    if scaling["scale"] is not None and not np.isfinite(list(scaling.values())).all():
        raise HsiError(
            f"{scene.name} states a scale or offset that is no finite number, so its values are unknown. "
            "Get the file again from its source."
        )
    blocks = min(scene.blocks[0], scene.grid.height), min(scene.blocks[1], scene.grid.width)
    return replace(scene, nodata=stored_nodata(scene.nodata, scene.dtype), blocks=blocks, **scaling)

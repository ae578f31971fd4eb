"""From whatever the user names to a Scene: choose the reader, check the result, apply the input options."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools.errors import HsiError, OptionError, require_text
from hsitools.fingerprint import file_state, fingerprint
from hsitools.grid import Window
from hsitools.io.bands import Ranges, select_bands
from hsitools.io.formats.arrays import Request
from hsitools.io.formats.coding import Decoded
from hsitools.io.formats.detect import open_path
from hsitools.io.limits import check_size
from hsitools.io.metadata import calibration, per_band, stored_nodata
from hsitools.io.scene import Scene
from hsitools.io.source import is_local, redact
from hsitools.io.virtual import gdal_path
from hsitools.plugins import registry

if TYPE_CHECKING:
    from xarray import DataArray

    Source = str | os.PathLike[str] | DataArray | Scene


def open_scene(
    source: Source,
    *,
    bands: Ranges | None = None,
    wavelengths: Ranges | None = None,
    mask: Any = None,
    nodata: float | None = None,
    variable: str | None = None,
) -> Scene:
    """Open a spectral cube. The options are those of `open_cube`, and narrow any that `source` has."""
    scene = _open(source, variable, cube=True)
    if scene.bands == 1:
        raise HsiError(
            f"{scene.name} has one band, so it is a map or a picture, not a spectral cube. "
            "It can be given as --labels or --mask."
        )
    if bands is not None or wavelengths is not None:
        selected = select_bands(scene, bands, wavelengths)
        scene = _changed(scene, np.flatnonzero(selected).tolist(), selected=selected)
    if nodata is not None:
        stored = stored_nodata(nodata, scene.dtype)
        if stored is None:
            raise OptionError(
                f"--nodata {nodata:g} cannot occur in {scene.name}, whose values are {scene.dtype}."
            )
        read = scene.read
        if isinstance(read, Decoded):
            # It would go on writing the file's nodata value, which no longer counts as missing.
            read = replace(read, nodata=stored, others=())
        scene = _changed(scene, stored, nodata=stored, read=read)
    return scene if mask is None else _masked(scene, mask)


def open_band(source: Source, variable: str | None = None) -> Scene:
    """Open a raster of one band, such as a truth map or a mask."""
    scene = _open(source, variable, cube=False)
    if scene.bands != 1:
        raise HsiError(f"{scene.name} has {scene.bands} bands, where a raster of one band is needed.")
    return scene


def _open(source: Source, variable: str | None, cube: bool) -> Scene:
    opened: Any = source
    if isinstance(source, str | os.PathLike):
        path = require_text(os.fspath(source))
        path = gdal_path(path) if path.startswith("file://") else path
        path = str(Path(path).expanduser()) if path.startswith("~/") else path
        opened = registry().open(path, variable) if cube else None
        if opened is None:
            return _checked(open_path(path, Request.parse(variable, cube)))
        if not isinstance(opened, Scene):
            files = (str(Path(path).absolute()),) if is_local(path) and Path(path).is_file() else ()
            opened = _open(opened, None, cube)
            opened = replace(opened, files=(*files, *opened.files))
        return _checked(replace(opened, name=redact(path)))
    if isinstance(source, Scene):
        return source
    if not hasattr(source, "coords") or hasattr(source, "data_vars"):
        raise HsiError(
            f"A {type(source).__name__} is not a scene. Give a path, one variable of a Dataset, "
            'or an array with named dimensions: DataArray(values, dims=("y", "x", "band")).'
        )
    from hsitools.io.cube import scene_behind
    from hsitools.io.formats.dataarray import scene_of

    return scene_behind(source) or _checked(scene_of(source))


def _checked(scene: Scene) -> Scene:
    """Whatever the reader, the rest of the program may rely on these."""
    check_size(scene.name, *scene.grid.shape, scene.bands)
    if scene.dtype.kind not in "iuf":
        raise HsiError(f"{scene.name} holds values of type {scene.dtype}. Convert them to real numbers.")
    for field in ("wavelengths", "fwhm", "flagged", "scale", "offset"):
        per_band(getattr(scene, field), scene.bands, field, scene.name)
    scaling = calibration(scene.scale, scene.offset, scene.bands)
    if scaling["scale"] is not None and not np.isfinite(list(scaling.values())).all():
        raise HsiError(
            f"{scene.name} states a scale or offset that is no finite number. Correct or remove it."
        )
    blocks = min(scene.blocks[0], scene.grid.height), min(scene.blocks[1], scene.grid.width)
    return replace(scene, nodata=stored_nodata(scene.nodata, scene.dtype), blocks=blocks, **scaling)


def _changed(scene: Scene, key: object, **fields: Any) -> Scene:
    return replace(
        scene, identity=scene.identity and fingerprint(scene.identity, list(fields), key), **fields
    )


@dataclass(frozen=True)
class Both:
    first: Callable[[Window], np.ndarray]
    second: Callable[[Window], np.ndarray]

    def __call__(self, window: Window) -> np.ndarray:
        return self.first(window) & self.second(window)


def _masked(scene: Scene, mask: Any) -> Scene:
    from hsitools.io.mask import open_mask

    read_mask, files = open_mask(mask, scene.grid)
    # The name counts too, since it may choose a layer or an array within the files.
    key = None
    if files and isinstance(mask, str | os.PathLike):
        key = [Path(mask).name, *map(file_state, files)]
    return _changed(
        scene if key else replace(scene, identity=None),
        key,
        read_mask=Both(scene.read_mask, read_mask) if scene.read_mask else read_mask,
        files=(*scene.files, *files),
    )

"""From whatever the user names to a Scene: choose the reader, check the result, apply the input options."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools.fingerprint import fingerprint
from hsitools.grid import Window
from hsitools.io.bands import Ranges, select_bands, stored_nodata
from hsitools.io.gdal import open_gdal
from hsitools.io.scene import Scene
from hsitools.io.source import identify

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
    scene = _open(source, variable)
    if bands is None and wavelengths is None and mask is None and nodata is None:
        return scene
    selected = select_bands(scene, bands, wavelengths)
    nodata = scene.nodata if nodata is None else stored_nodata(nodata, scene.dtype)
    identity = scene.identity and fingerprint(scene.identity, selected is None or selected.tolist(), nodata)
    scene = replace(scene, selected=selected, nodata=nodata, identity=identity)
    if mask is None:
        return scene
    from hsitools.io.mask import open_mask

    read_mask, files = open_mask(mask, scene.grid)
    return replace(
        scene,
        read_mask=Both(scene.read_mask, read_mask) if scene.read_mask else read_mask,
        files=(*scene.files, *files),
        identity=identify(files, scene.identity) if scene.identity and files else None,
    )


def open_band(source: Source, variable: str | None = None) -> Scene:
    return _open(source, variable)


@dataclass(frozen=True)
class Both:
    first: Callable[[Window], np.ndarray]
    second: Callable[[Window], np.ndarray]

    def __call__(self, window: Window) -> np.ndarray:
        return self.first(window) & self.second(window)


def _open(source: Source, variable: str | None) -> Scene:
    if isinstance(source, Scene):
        return source
    if isinstance(source, str | os.PathLike):
        return open_gdal(os.fspath(source), variable)
    from hsitools.io.cube import scene_of

    return scene_of(source)

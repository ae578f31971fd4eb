"""What a file can hold: the chosen bands alone, a usual type, and a nodata value in place of a mask."""

import logging
from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from hsitools.grid import Window
from hsitools.io.formats.subset import band_lists
from hsitools.io.rasters.pixels import Each, tile_runs, tile_side
from hsitools.io.scenes.nodata import read_with_absent
from hsitools.io.scenes.values import take
from hsitools.scene import Fill, Scene


def chosen_bands(scene: Scene) -> Scene:
    """Without the bands that were not selected. Bad bands stay, and stay flagged."""
    if scene.selected is None or scene.selected.all():
        return replace(scene, selected=None)
    bands = np.flatnonzero(scene.selected)

    def read(window: Window) -> np.ndarray:
        return take(scene.read(window).reshape(window.size, -1), bands, axis=1).reshape(*window.shape, -1)

    lists = band_lists(replace(scene, selected=None), bands)
    return replace(scene, read=read, selected=None, identity=None, fill=Fill(), **lists)


def as_type(scene: Scene, dtype: DTypeLike) -> Scene:
    """The same stored values in a type that holds them all."""
    return replace(scene, dtype=np.dtype(dtype), read=lambda window: scene.read(window).astype(dtype))


def unmasked(scene: Scene, each: Each) -> Scene:
    """With a nodata value in every band of the pixels that are masked, and of those that are fill.

    Fill goes too, since a border that a mask has cut, or that no longer lies in the corners, could not be
    told from ground again. A scene with no mask keeps all its values.
    """
    if scene.read_mask is None:
        return scene
    dtype, nodata = (scene.dtype, scene.nodata) if scene.nodata is not None else _spare_value(scene, each)
    if scene.nodata is None:
        widened = f", and its type is {dtype}, since {scene.dtype} has no value to spare" * (
            dtype != scene.dtype
        )
        logging.getLogger("hsitools").warning(
            f"{scene.name} has no nodata value, so that of the output is {nodata}{widened}."
        )

    def read(window: Window) -> np.ndarray:
        stored, absent = read_with_absent(scene, window)
        values = stored.astype(dtype, copy=bool(absent.any()))
        if absent.any():
            np.copyto(values, dtype.type(nodata), where=absent[:, None])
        return values.reshape(*window.shape, -1)

    return replace(scene, dtype=dtype, nodata=float(nodata), read=read, read_mask=None, identity=None)


def _spare_value(scene: Scene, each: Each) -> tuple[np.dtype, float]:
    """A type, and a value that no pixel has. Unsigned counts may be 0 or saturated, so they are read."""
    dtype = scene.dtype
    if dtype.kind == "f":
        return dtype, np.nan
    # A nodata value passes through float64, which cannot hold the ends of a 64-bit type.
    limits = np.iinfo(f"{dtype.kind}{min(dtype.itemsize, 4)}")
    if dtype.kind == "i" and dtype.itemsize > 1:
        return dtype, limits.min
    candidates = [limits.max, limits.min, limits.max - 1]

    def met(window: Window) -> list[bool]:
        stored, absent = read_with_absent(scene, window)
        return [bool(((stored == value).any(axis=1) & ~absent).any()) for value in candidates]

    taken = np.any(list(each(met, tile_runs(scene, tile_side(scene)))), axis=0)
    if not taken.all():
        return dtype, candidates[taken.argmin()]
    wider = np.dtype(f"i{min(2 * dtype.itemsize, 8)}")
    return wider, np.iinfo(f"i{min(wider.itemsize, 4)}").min

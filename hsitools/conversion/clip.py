"""The part of a scene that polygons or a raster cover."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from affine import Affine

from hsitools.conversion.sources import cube_or_band
from hsitools.errors import HsiError
from hsitools.grid import Grid, Window
from hsitools.io.files.vector_files import is_vector
from hsitools.io.formats.stack import EveryMask
from hsitools.io.formats.subset import Read
from hsitools.io.labels.mask import open_mask
from hsitools.io.labels.overlay import open_raster
from hsitools.io.scenes.cells import around
from hsitools.io.scenes.inputs import name_of
from hsitools.io.scenes.nodata import valid_pixels
from hsitools.scene import Scene


def clipped(scene: Scene, area: Any) -> Scene:
    """Cropped to the pixels that `area` covers as a mask would, and masked outside them."""
    if is_vector(area) and scene.grid.has_position and scene.grid.transform is None:
        raise HsiError(f"{scene.name} has no transform, so polygons cannot clip it as it is. Add --north-up.")
    covers, files = open_mask(_as_mask(area), scene.grid)
    if not (window := _extent(covers, scene.grid)):
        raise HsiError(f"{name_of(area)} covers no pixel of {scene.name}. Check that they overlap.")
    mask = EveryMask((scene.read_mask, covers)) if scene.read_mask else covers
    return cropped(replace(scene, read_mask=mask, files=(*scene.files, *files)), window)


def cropped(scene: Scene, window: Window) -> Scene:
    from hsitools.io.formats.control_points import regridded

    def shifted(read: Read, part: Window) -> np.ndarray:
        return read(Window(*(edge + corner for edge, corner in zip(part, window[:2] * 2, strict=True))))

    grid = regridded(scene.grid, Affine.translation(window.left, window.top))
    return replace(
        scene,
        grid=replace(grid, height=window.shape[0], width=window.shape[1]),
        read=partial(shifted, scene.read),
        read_mask=scene.read_mask and partial(shifted, scene.read_mask),
        blocks=(min(scene.blocks[0], window.shape[0]), min(scene.blocks[1], window.shape[1])),
        identity=None,
    )


def _as_mask(area: Any) -> Any:
    """Another scene stands for its valid pixels."""
    if is_vector(area):
        return area
    try:
        return open_raster(area)
    except HsiError:
        other = cube_or_band(area)
        if other.bands == 1:
            raise

    def footprint(window: Window) -> np.ndarray:
        valid = np.empty((*window.shape, 1), np.uint8)
        for tile in other.grid.tiles((256, 256), window):
            valid[tile.clip(window).within(window)] = valid_pixels(other, tile.clip(window))[..., None]
        return valid

    return Scene(other.name, other.grid, 1, np.dtype(np.uint8), footprint, files=other.files)


def _extent(covers: Read, grid: Grid) -> Window | None:
    found = []
    for tile in grid.tiles((1024, 1024)):
        inside = covers(tile)
        rows, columns = np.flatnonzero(inside.any(1)) + tile.top, np.flatnonzero(inside.any(0)) + tile.left
        if len(rows):
            found.append(Window(rows[0], columns[0], rows[-1] + 1, columns[-1] + 1))
    return around(found) if found else None

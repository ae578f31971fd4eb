"""`--mask`: the part of a scene to use, from a raster or from polygons."""

from __future__ import annotations

import logging
from functools import partial
from typing import Any

import numpy as np

from hsitools.errors import HsiError
from hsitools.grid import Grid, Window
from hsitools.io.files.vector_files import is_vector
from hsitools.io.formats.subset import Read
from hsitools.io.labels.overlay import Overlay, holds_value, misplaced, open_raster, placement_notes


def open_mask(source: Any, grid: Grid) -> tuple[Read, tuple[str, ...]]:
    """A picklable function that gives the pixels (y, x) to use in a window, and the files behind it.

    A pixel is used if its centre lies in a polygon, or on a raster's pixel that is neither 0 nor nodata.
    """
    read, files, notes = (polygon_mask if is_vector(source) else raster_mask)(source, grid)
    for note in notes:
        logging.getLogger("hsitools").warning(note)
    return read, files


def polygon_mask(source: Any, grid: Grid) -> tuple[Read, tuple[str, ...], list[str]]:
    import shapely

    from hsitools.io.labels.features import read_features
    from hsitools.io.labels.rasterize import burn
    from hsitools.io.labels.shapes import single_parts, to_pixels

    features = read_features(source, with_fields=False)
    parts, _ = single_parts(features.geometries)
    polygons = parts[shapely.get_dimensions(parts) == 2]
    if not len(polygons):
        raise HsiError(f"The mask {features.name} holds only points or lines. Give polygons, or a raster.")
    notes = features.placement_notes([grid])
    runs = burn(to_pixels(polygons, features.crs, grid)[0], grid)
    if not len(runs.rows):
        raise features.no_overlap([grid])
    return runs.covered, features.files, notes


def raster_mask(source: Any, grid: Grid) -> tuple[Read, tuple[str, ...], list[str]]:
    band = open_raster(source)
    notes = placement_notes(band, [grid])
    overlay = Overlay(band, grid)
    if not overlay.touches(grid.whole):
        raise misplaced(band, [grid])
    return partial(non_zero, overlay), band.files, notes


def non_zero(overlay: Overlay, window: Window) -> np.ndarray:
    values, inside = overlay.read(window)
    return inside & holds_value(overlay.band, values) & (values != 0)

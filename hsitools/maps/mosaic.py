"""One VRT over the maps of a campaign."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from affine import Affine

from hsitools.grid import Grid, Window
from hsitools.io.files.atomic import PathLike, replacing
from hsitools.io.rasters import vrt
from hsitools.io.rasters.style import copy_style
from hsitools.io.rasters.write import map_files
from hsitools.legend import TAG, Legend
from hsitools.maps.open import Map, open_map
from hsitools.maps.values import ValueMap, holds_values, open_values

ALIGNED_WITHIN_PIXELS = 0.01
LARGEST_SIDE = 2**31 - 1


def write_mosaic(maps: Sequence[PathLike], path: PathLike) -> bool:
    """Write a VRT of maps of classes or values, replacing any at `path`. Where they overlap, the last wins.

    Returns False, and writes nothing, unless their classes or bands agree and they share one north-up grid.
    """
    if not maps:
        return False
    opened: Callable[[PathLike], Any] = open_values if holds_values(maps[0]) else open_map
    sources = [opened(file) for file in maps]
    first = sources[0].scene.grid
    places = [place for source in sources if (place := _place(source.scene.grid, first))]
    if len(places) < len(sources) or first.transform is None:
        return False
    top, left = np.min(places, axis=0)[:2].tolist()
    bottom, right = np.max(places, axis=0)[2:].tolist()
    if max(bottom - top, right - left) > LARGEST_SIDE:
        return False
    width, _, west, _, height, north = first.transform[:6]
    transform = Affine(width, 0, west + left * width, 0, height, north + top * height)
    shared = dict(set.intersection(*(set(source.tags.items()) for source in sources)))
    grid, tags = Grid(bottom - top, right - left, transform, first.crs), dict(sorted(shared.items()))
    if (root := (_of_values if opened is open_values else _of_classes)(sources, grid, tags)) is None:
        return False
    for band, (file, place) in product(root.findall("VRTRasterBand"), zip(maps, places, strict=True)):
        shifted = Window(place.top - top, place.left - left, place.bottom - top, place.right - left)
        vrt.add_source(band, _relative(Path(file), Path(path).parent), shifted)
    with replacing(path, map_files(path)[1:]) as temporary:
        vrt.save(root, temporary)
        copy_style(maps[0], temporary)
    return True


def _of_classes(sources: Sequence[Map], grid: Grid, tags: dict[str, str]) -> Element | None:
    """A map may lack a class that it does not hold, such as Unclassified, but no value has two meanings."""
    listed = [entry for source in sources for entry in source.legend.entries]
    entries = {entry.value: entry for entry in listed}
    if any(entry.name != entries[entry.value].name for entry in listed):
        return None
    legend = Legend(tuple(entries[value] for value in sorted(entries)), sources[0].legend.clusters)
    root = vrt.dataset(grid, tags | {TAG: json.dumps(legend.to_json())})
    vrt.add_legend(vrt.add_band(root, legend.dtype, "class"), legend, counts=None)
    return root


def _of_values(sources: Sequence[ValueMap], grid: Grid, tags: dict[str, str]) -> Element | None:
    if any((source.names, source.units) != (sources[0].names, sources[0].units) for source in sources):
        return None
    root = vrt.dataset(grid, tags)
    for name, unit in zip(sources[0].names, sources[0].units, strict=True):
        SubElement(vrt.add_band(root, np.dtype(np.float32), name), "UnitType").text = unit
    return root


def _relative(file: Path, folder: Path) -> str:
    """The way from `folder` to `file`, in a form that holds when the folder is moved, zipped or served."""
    relative = Path(os.path.relpath(file.parent.resolve() / file.name, folder.resolve())).as_posix()
    # GDAL takes "a:b.tif" for a drive or a driver's prefix, and a leading space for layout. Otherwise
    # "./" is left out, since archives and object stores do not understand it.
    return f"./{relative}" if ":" in relative or relative[0].isspace() else relative


def _place(grid: Grid, reference: Grid) -> Window | None:
    """Where `grid` lies among the pixels of `reference`, if both are north-up and their pixels coincide."""
    own, other = grid.transform, reference.transform
    if own is None or other is None or grid.crs != reference.crs:
        return None
    if own.b or own.d or own.a <= 0 or own.e >= 0 or not (other.a and other.e):
        return None
    rows = (own.f + own.e * np.array([0, grid.height]) - other.f) / other.e
    columns = (own.c + own.a * np.array([0, grid.width]) - other.c) / other.a
    top, left = round(rows[0]), round(columns[0])
    place = Window(top, left, top + grid.height, left + grid.width)
    return place if np.abs(np.array([rows, columns]) - place.ranges).max() < ALIGNED_WITHIN_PIXELS else None

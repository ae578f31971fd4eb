"""Naming, merging and cleaning the classes of a finished map."""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools.errors import OptionError
from hsitools.io.files.atomic import PathLike
from hsitools.io.rasters.write import check_map_output, write_labels
from hsitools.legend import Legend
from hsitools.maps.open import Map, open_map
from hsitools.maps.table import Table, rename
from hsitools.paths import expanded
from hsitools.wording import some

if TYPE_CHECKING:
    from hsitools.maps.open import MapSource


def relabel(
    labels: MapSource,
    legend: PathLike | Mapping[int, str | None] | None = None,
    *,
    output: PathLike,
    sieve: int | None = None,
    paint: Any = None,
    label_field: str | None = None,
    overwrite: bool = False,
) -> list[dict[str, Any]]:
    """Rename, recolour and merge a map's classes, then remove its specks, and then paint corrections.

    Args:
        labels: A map: a path or a DataArray.
        legend: A table from `write_legend`, edited, or a dict of values and their new names.
            Classes with the same name merge, and those named "nodata" or None become nodata.
        output: The .tif file to write.
        sieve: The minimum mapping unit, in pixels. Smaller patches join their largest neighbour.
        paint: Polygons, lines or points whose pixels take their class: a path or a GeoDataFrame.
        label_field: Their field that holds the class: a name, a value of the map, or "nodata".
        overwrite: Whether to replace a file that exists.

    Returns:
        For each class of the new map: `value`, `name`, `color` and `pixels`.
    """
    if sieve is not None and (not isinstance(sieve, Integral) or sieve < 1):
        raise OptionError(f"--sieve is {sieve!r}. Give a whole number of pixels, 1 or more.")
    if legend is None and sieve is None and paint is None:
        raise OptionError(
            "There is nothing to change. Give an edited legend, --sieve PIXELS or --paint FILE."
        )
    if label_field is not None and paint is None:
        raise OptionError("--label-field names a field of the --paint file. Give that too, or leave it out.")
    legend, output, paint = map(expanded, (legend, output, paint))
    source = open_map(labels)
    tables = [] if legend is None or isinstance(legend, Mapping) else [legend]
    check_map_output(output, overwrite, [*source.files, *tables])
    source, classes, lookup = _edited(source, legend)
    moved = {
        0 if value == source.zero else value: int(lookup[value]) for value in source.legend.values.tolist()
    }
    step: dict[str, Any] = {
        "merged": {old: new for old, new in moved.items() if old != new},
        "sieve": sieve and int(sieve),
    }

    tiles = source.tiles()
    if legend is not None:
        tiles = ((window, lookup[tile]) for window, tile in tiles)
    if sieve is not None:
        from hsitools.maps.sieve import sieve_tiles

        tiles = sieve_tiles(tiles, source.grid, int(sieve), Path(output).parent)
    if paint is not None:
        from hsitools.io.scenes.inputs import name_of
        from hsitools.maps.paint import Painter

        painter = Painter(paint, label_field, source, classes, lookup)
        check_map_output(output, overwrite, painter.files)
        tiles, classes, step["paint"] = painter.paint(tiles), painter.legend, name_of(paint)

    steps = [*json.loads(source.tags.get("HSITOOLS_RELABEL", "[]")), step]
    tags = source.tags | {"HSITOOLS_RELABEL": json.dumps(steps)}
    counts = write_labels(output, source.grid, tiles, classes, tags)
    # A class that a model need not give, such as Unclassified, is listed only if it has pixels.
    written = open_map(output).legend if classes.optional else classes
    source.announce_zero(output, moved.get(0))
    if gone := [entry.name for entry in source.legend.entries if not lookup[entry.value]]:
        logging.getLogger("hsitools").warning(f"Classes that are nodata in {output}: {some(gone, 20)}.")
    rows = zip(written.to_json()["classes"], counts.tolist(), strict=True)
    return [row | {"pixels": count} for row, count in rows]


def _edited(
    source: Map, legend: PathLike | Mapping[int, str | None] | None
) -> tuple[Map, Legend, np.ndarray]:
    """The map, with any class 0 out of the legend's way; its new classes; and each old value's new one."""
    if legend is None:
        return source, source.legend, np.arange(source.legend.largest + 1, dtype=source.legend.dtype)
    if isinstance(legend, Mapping):
        source = replace(source, reserved=frozenset(key for key in legend if isinstance(key, Integral)))
        return source, *rename(legend, source.legend, not source.ours, source.zero)
    table = Table.read(legend)
    table.require_fit(source.fit, source.scene.name)
    source = replace(source, reserved=frozenset(table.rows))
    # Another program's map shows only the classes that it has pixels of, and its table may list more.
    # Another map of the same supervised model may have Unclassified, under whatever name it was given.
    optional = [source.legend.largest + 1] if source.fit and not source.clustered else []
    return source, *table.edit(source.legend, not source.ours, source.zero, optional)

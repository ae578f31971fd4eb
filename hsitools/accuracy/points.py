"""A random sample of a map's pixels, stratified by class, for somebody to check."""

from __future__ import annotations

import math
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from hsitools.accuracy.design import (
    DESIGN,
    MAP_CLASS,
    NUMBER,
    REFERENCE,
    Design,
    grid_mark,
    histories,
    mark,
    name_mark,
)
from hsitools.accuracy.estimators import Z
from hsitools.accuracy.mapped import MappedClass, mapped_classes, open_classes
from hsitools.errors import HsiError, OptionError
from hsitools.io.files.atomic import PathLike, check_output
from hsitools.maps.area import PixelAreas
from hsitools.maps.geopackage import write_features, writing_layer
from hsitools.maps.open import Map

if TYPE_CHECKING:
    from hsitools.maps.open import MapSource

LAYER = "points"
TARGET_ERROR = 0.04
EXPECTED_ACCURACY = 0.8
LEAST, FOR_THE_RARE = 50, 1000
"""A rare class gets this many points, unless that would be over so many for all classes together."""
MOST_POINTS = 1_000_000
CANDIDATES = 20
"""Where pixels differ in area, each point is chosen by area from this many."""


def points(
    labels: MapSource,
    output: PathLike,
    *,
    per_class: int | None = None,
    target_error: float | None = None,
    seed: int = 0,
    show_class: bool = False,
    overwrite: bool = False,
) -> list[dict[str, Any]]:
    """Draw random points in each class of a map. Once they are filled in, `evaluate` gives true areas.

    The layer `points` has the fields `point`, a number in random order; `reference`, empty, for the true
    class; and `design`, a code from which `evaluate` learns how the point was drawn.

    Args:
        labels: A map of classes: a path or a DataArray.
        output: The .gpkg file to write. If it exists, its other layers are kept.
        per_class: How many points each class gets. By default, that follows from `target_error`.
        target_error: Half the width of the 95% interval that overall accuracy is to have. 0.04 by default.
        seed: Decides the draw.
        show_class: Add the field `map_class`. Whoever sees it will tend to agree with the map.
        overwrite: Whether to replace a layer of the same name.

    Returns:
        For each class: `value`, `name`, `pixels` and `points`.
    """
    _check_options(output, per_class, target_error, seed)
    source = open_classes(labels)
    check_output(output, True, source.files)
    if source.grid.transform is None and source.grid.has_position:
        raise HsiError(
            f"Only control points or RPCs place {source.scene.name}, so a GIS could not show its points on "
            "it. Map the output of `hsitools convert SCENE --north-up`."
        )
    with writing_layer(Path(output), LAYER, overwrite) as temporary:
        classes = [one for one in mapped_classes(source) if one.pixels]
        sizes = allocate(classes, per_class, target_error or TARGET_ERROR)
        random = np.random.default_rng(seed)
        places = draw(source, classes, sizes, random)
        # In random order, so that neither a point's number tells its class, nor stopping early biases.
        order = random.permutation(sum(sizes))
        rows, columns = np.divmod(np.concatenate(places)[order], source.grid.width)
        strata = [classes[index] for index in np.repeat(np.arange(len(classes)), sizes)[order]]
        fields = {
            NUMBER: np.arange(len(order), dtype=np.int32) + 1,
            REFERENCE: np.full(len(order), None),
            **({MAP_CLASS: np.array([one.entry.name for one in strata], object)} if show_class else {}),
            DESIGN: _designs(source, classes, strata, rows.tolist(), columns.tolist()),
        }
        # A GIS shows an unplaced image below the x axis.
        down = -1 if source.grid.transform is None else 1
        centres = shapely.points(columns + 0.5, down * (rows + 0.5))
        write_features(temporary, LAYER, source.grid, "Point", [(centres, fields)])
    return [
        {"value": one.value, "name": one.entry.name, "pixels": one.pixels, "points": size}
        for one, size in zip(classes, sizes, strict=True)
    ]


def _check_options(output: PathLike, per_class: int | None, target_error: float | None, seed: int) -> None:
    if Path(output).suffix.lower() != ".gpkg":
        raise HsiError(f"Cannot write {output}: points go in a GeoPackage. Give a name that ends in .gpkg.")
    if per_class is not None and target_error is not None:
        raise OptionError("Give --per-class or --target-error, not both.")
    if per_class is not None and (not isinstance(per_class, Integral) or per_class < 2):
        raise OptionError(f"--per-class is {per_class!r}. An error needs a whole number of 2 or more.")
    if target_error is not None and not 0.001 <= target_error < 0.5:
        raise OptionError(
            f"--target-error must lie between 0.001 and 0.5, not {target_error:g}. For ±3 points, give 0.03."
        )
    if not isinstance(seed, Integral) or seed < 0:
        raise OptionError(f"--seed is {seed!r}. Give a whole number, 0 or more.")


def allocate(classes: list[MappedClass], per_class: int | None, target_error: float) -> list[int]:
    """n = z² U (1 − U) / error² points, shared by area, and more for the classes that get too few."""
    total = Z**2 * EXPECTED_ACCURACY * (1 - EXPECTED_ACCURACY) / target_error**2
    area, least = sum(one.area for one in classes), min(LEAST, max(5, FOR_THE_RARE // len(classes)))
    sizes = [min(one.pixels, per_class or max(least, math.ceil(total * one.area / area))) for one in classes]
    if sum(sizes) > MOST_POINTS:
        raise OptionError(
            f"That would be {sum(sizes):,} points, too many to check. Give a lower --per-class."
        )
    return [int(size) for size in sizes]


def draw(
    source: Map, classes: list[MappedClass], sizes: list[int], random: np.random.Generator
) -> list[np.ndarray]:
    """The flat indexes of so many pixels of each class, drawn evenly over the ground, none twice."""
    areas = PixelAreas.of(source.grid)
    uneven = areas if areas and not areas.constant else None
    # A pixel's rank counts those of its class before it, row by row, whatever the file's layout.
    ranks = [
        np.sort(random.choice(one.pixels, min(one.pixels, size * (CANDIDATES if uneven else 1)), False))
        for one, size in zip(classes, sizes, strict=True)
    ]
    places, weights = [np.zeros(len(own), np.int64) for own in ranks], [np.ones(len(own)) for own in ranks]
    passed = np.zeros(source.legend.largest + 1, np.int64)
    for window, tile in source.tiles():
        counts, by_class = np.bincount(tile.ravel(), minlength=len(passed)), tile.argsort(None, "stable")
        starts = counts.cumsum() - counts
        rows, columns = np.arange(window.top, window.bottom), np.arange(window.right)
        each = uneven.at(rows, columns).ravel() if uneven else None
        for one, wanted, found, weight in zip(classes, ranks, places, weights, strict=True):
            before = passed[value := one.entry.value]
            here = slice(*np.searchsorted(wanted, [before, before + counts[value]]))
            flat = by_class[starts[value] + wanted[here] - before]
            found[here] = flat + window.top * source.grid.width
            if each is not None:
                weight[here] = each[flat]
        passed += counts
    return [
        found[np.argsort(-weight / random.exponential(size=len(found)))[:size]]
        for found, weight, size in zip(places, weights, sizes, strict=True)
    ]


def _designs(
    source: Map, classes: list[MappedClass], strata: list[MappedClass], rows: list[int], columns: list[int]
) -> np.ndarray:
    draw, marks = (mark([rows, columns]), len(rows)), (histories(source)[-1][0], grid_mark(source.grid))
    whole = sum(one.area for one in classes), sum(one.pixels for one in classes)
    designs = [
        Design(*draw, number, *marks, *whole, one.value, name_mark(one.entry.name), one.area, one.pixels, *at)
        for number, (one, *at) in enumerate(zip(strata, rows, columns, strict=True), 1)
    ]
    return np.array([str(design) for design in designs], object)

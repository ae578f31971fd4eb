"""Which stratum each point stands for, and whether the points can be a random sample at all."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from hsitools.accuracy.estimators import Sample
from hsitools.accuracy.mapped import MappedClass
from hsitools.accuracy.reference import DRAW_POINTS, Reference
from hsitools.errors import HsiError
from hsitools.grid import Grid
from hsitools.wording import counted, some

NEGLIGIBLE = 0.01
"""The share of a map that may be beyond the reach of its sample."""
FEWEST_TO_JUDGE = 20


class Strata(NamedTuple):
    """A sample, and the share of the map that lies in strata with no point."""

    sample: Sample
    unchecked: float


def stratify(reference: Reference, classes: list[MappedClass], given: np.ndarray) -> Strata:
    """The strata of the draw, or else the map's classes. `given` is the map's value at each point."""
    if designs := [point.design for point in reference.points if point.design]:
        drawn = {design.stratum: design for design in reference.designs}
        kept, strata = np.unique([design.stratum for design in designs], axis=0, return_inverse=True)
        areas = np.array([drawn[tuple(key)].area for key in kept.tolist()])
        fractions, total = np.bincount(strata) / (kept[:, 1] + 1), designs[0].map_area
        if sum(design.area for design in drawn.values()) > total * (1 + 1e-6) or np.ptp(kept[:, 2]):
            raise HsiError(f"The points of {reference.name} were drawn on different maps. Use those of one.")
        lacking = "some classes of the map that it was drawn on"
    else:
        values, strata = np.unique(given, return_inverse=True)
        area_of = {one.entry.value: one.area for one in classes}
        areas, fractions = np.array([area_of[value] for value in values]), np.zeros(len(values))
        total = sum(area_of.values())
        lacking = some([one.entry.name for one in classes if one.pixels and one.entry.value not in values])
        reference.notes.append(
            f"{reference.name} does not say how it was drawn. The figures hold only if its points lie at "
            "random over this map, or at random within each of its classes."
        )
    unchecked = max(round(1 - areas.sum() / total, 9), 0)
    problem = f"{reference.name} has no usable point in {lacking}, {100 * unchecked:.2g}% of the area."
    if unchecked > NEGLIGIBLE:
        raise reference.too_few(f"{problem} {'Fill in more points.' if designs else DRAW_POINTS}")
    if unchecked:
        reference.notes.append(f"{problem} The intervals allow for anything there.")
    return Strata(Sample(strata, areas, fractions), unchecked)


def refuse_chosen(reference: Reference, grid: Grid, thinned: np.ndarray, pixels: int) -> None:
    """Stop for points that no random draw would give. The map has so many `pixels` with a class."""
    places = np.unique([point.place for point in reference.points])
    if len(places) < FEWEST_TO_JUDGE:
        return
    blocks = places[:, None] + np.array([0, 1, grid.width, grid.width + 1])
    packed = np.unique(blocks[np.isin(blocks, places).all(1)])
    rows, columns = (
        slice(along.min() * few // many, along.max() * few // many + 1)
        for along, few, many in zip(np.divmod(places, grid.width), thinned.shape, grid.shape, strict=True)
    )
    span = np.count_nonzero(thinned[rows, columns]) / (np.count_nonzero(thinned) or 1)
    if len(packed) > 0.8 * len(places) and len(places) < pixels / 2:
        sign = "lie side by side, like the pixels of polygons"
    elif span < 0.1 and thinned.any():
        sign = f"all lie in one spot, {span:.1%} of the map"
    else:
        return
    raise HsiError(f"The points of {reference.name} {sign}, so they are no probability sample. {DRAW_POINTS}")


def trained_by_design(
    reference: Reference, classes: list[MappedClass], given: np.ndarray, trained: np.ndarray, on: np.ndarray
) -> bool:
    """Whether more points are `on` trained pixels than chance explains.

    Those that fell there by chance belong in a sample of the whole map. `given` holds the map's value at each
    point, and `trained` at each trained pixel.
    """
    expected = sum(
        np.sum(given == one.entry.value) * np.sum(trained == one.entry.value) / one.pixels
        for one in classes
        if one.pixels
    )
    if on.sum() > expected + 4 * math.sqrt(expected) + 2:
        return True
    if on.any():
        reference.notes.append(
            f"{counted(int(on.sum()), 'point')} fell by chance where the map was trained, and stayed in: the "
            "figures are for the whole map."
        )
    return False

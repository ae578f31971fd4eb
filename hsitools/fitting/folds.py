"""Which labelled pixels each fold of a validation holds out.

Folds are chosen so that held-out pixels lie as far from their training pixels as the map's pixels lie from
the labels. That is nearest-neighbour distance matching.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hsitools.fitting.distances import Layout, nearest
from hsitools.io.labels.groups import SOLID, connected, number_rows

if TYPE_CHECKING:
    from hsitools.io.labels.pixels import Pixels

FEWEST_GROUPS = 6  # Fewer held-out groups give no figure.
MEASUREMENT_FOLDS = 5
MOST_UNITS = 1000  # More units than this are neither clustered nor dealt one by one.
TRIED = 2000  # About so many pixels are looked at to compare splits.
LOSS = 1.5  # What it costs a split to train on and score nothing, in the units of `Layout.mismatch`.


class Split(NamedTuple):
    """Arrays with an element for each labelled pixel.

    Attributes:
        fold: The fold that does not train on it; -1 if all do.
        distance: From that fold's nearest training pixel; NaN if the pixel is not scored.
        trained: The share of its class that its fold trains on.
    """

    fold: np.ndarray
    distance: np.ndarray
    trained: np.ndarray

    @property
    def scored(self) -> np.ndarray:
        return np.isfinite(self.distance)

    @property
    def folds(self) -> list[int]:
        """Those that score a pixel; none if the labels are too few."""
        return np.unique(self.fold[self.scored]).tolist()

    def only(self, scored: np.ndarray) -> Split:
        return self._replace(distance=np.where(scored, self.distance, np.nan))


def split_labels(training: Pixels, layout: Layout, seed: int = 0) -> Split:
    """Hold out each polygon once, whole. A class is scored only in folds that still train on it."""
    units, classes = pieces(training, layout.points), training.classes
    # Of four polygons, one of three folds would hold out half.
    folds = 4 if np.median(units_of_each(units, classes)) <= 4 else 3
    candidates = list(clusterings(units, layout.points, folds))
    # Pixels that were drawn at random touch by chance, and the map's pixels touch them as often.
    if (scattered := loose(training) & (np.bincount(units)[units] < SOLID)).any():
        candidates.append(number_rows(np.where(scattered, -1 - np.arange(len(units)), units)))
    return matching_split(
        [deal(each, classes, folds, seed) for each in candidates], classes, training.groups, layout
    )


def split_measurements(training: Pixels, layout: Layout | None, seed: int) -> Split:
    """As `split_labels`, for pixels whose classes are measurements. A table's rows have no `layout`."""
    alike = np.zeros_like(training.classes)
    if layout:
        units = pieces(training, layout.points)
        # A plot whose pixels do not touch is still held out whole.
        first = np.unique(training.classes, return_index=True)[1]
        units = number_rows(units[first][number_rows(training.classes)])
        candidates = clusterings(units, layout.points, MEASUREMENT_FOLDS)
        deals = [deal(each, alike, MEASUREMENT_FOLDS, seed) for each in candidates]
        return matching_split(deals, alike, training.classes, layout)
    fold = deal(number_rows(training.groups), alike, MEASUREMENT_FOLDS, seed)
    return Split(fold, np.where(fold < 0, np.nan, 0), np.ones(len(fold)))


def matching_split(deals: list[np.ndarray], classes: np.ndarray, groups: np.ndarray, layout: Layout) -> Split:
    """Of several ways to deal pixels into folds, the one whose distances are most like the map's.

    Large clusters take much of a class out of training, which counts against them.
    """
    everything = np.ones(len(classes), bool)
    tried = np.random.default_rng(0).random(len(classes)) < TRIED / len(classes)
    costs = []
    for fold in deals:
        split = measured(fold, classes, layout.points, tried)
        if split.scored.any():
            kept = np.mean(np.bincount(classes, split.trained) / np.bincount(classes))
            costs.append((layout.mismatch(split.distance[split.scored]) + LOSS * (1 - kept), split.fold))
    for _, fold in sorted(costs, key=lambda pair: pair[0]):
        split = measured(fold, classes, layout.points, everything)
        far = split.distance > layout.buffer
        # On one class alone, a method that always answers that class would look perfect.
        if len(np.unique(groups[far])) >= FEWEST_GROUPS and (np.ptp(classes[far]) or not classes.any()):
            return split.only(far)
    return measured(np.full(len(classes), -1), classes, layout.points, everything)


def loose(training: Pixels) -> np.ndarray:
    """Which pixels are a raster's, or the only one of their feature."""
    return (training.features < 0) | (np.bincount(training.features + 1)[training.features + 1] == 1)


def pieces(training: Pixels, points: np.ndarray) -> np.ndarray:
    """Number what belongs together: a polygon or line, or points and raster pixels of a group that touch."""
    patches = connected(number_rows(training.groups), (points // 1).astype(np.int64))
    return number_rows(training.groups, np.where(loose(training), -1 - patches, training.features))


def clusterings(units: np.ndarray, points: np.ndarray, folds: int) -> Iterator[np.ndarray]:
    """The `units`, and then ever fewer clusters of them: square blocks while they are many, then Ward's."""
    from scipy.cluster.hierarchy import fcluster, linkage

    def centres(units: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(units, along) / np.bincount(units) for along in points.T])

    yield units
    side = 4
    while units.max() >= MOST_UNITS:
        yield (units := number_rows(*(centres(units) // side).T)[units])
        side *= 2
    if units.max() >= folds:
        tree = linkage(centres(units), "ward")
        for step in reversed(range(int(units.max() // folds).bit_length())):
            yield fcluster(tree, folds << step, "maxclust")[units].astype(np.int64) - 1


def units_of_each(units: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each class, how many units it has pixels in."""
    count = classes.max() + 1
    return np.bincount(np.unique(units * count + classes) % count, minlength=count)


def deal(units: np.ndarray, classes: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """The fold that holds out each pixel; -1 for the pixels of a class that has a single unit.

    Each unit goes to the fold that has least of its classes so far, those with the largest share of a class
    first. Very many units even out by themselves.
    """
    free = units_of_each(units, classes)[classes] > 1
    shuffled = np.random.default_rng(seed).permutation(units.max() + 1)
    if len(shuffled) > MOST_UNITS:
        return np.where(free, shuffled[units] % folds, -1)
    count = classes.max() + 1
    pairs, pixels = np.unique(units[free] * count + classes[free], return_counts=True)
    unit, member = np.divmod(pairs, count)
    shares = pixels / np.bincount(classes)[member]
    starts = np.searchsorted(unit, np.arange(units.max() + 2))
    largest = np.zeros(units.max() + 1)
    np.maximum.at(largest, unit, shares)

    load, fold_of = np.zeros((folds, count)), np.zeros(len(largest), np.int64)
    for index in shuffled[np.argsort(-largest[shuffled], kind="stable")]:
        own = slice(starts[index], starts[index + 1])
        fold_of[index] = np.lexsort((load.sum(1), load[:, member[own]] @ shares[own]))[0]
        load[fold_of[index], member[own]] += shares[own]
    return np.where(free, fold_of[units], -1)


def measured(fold: np.ndarray, classes: np.ndarray, points: np.ndarray, wanted: np.ndarray) -> Split:
    """The split that scores those of the `wanted` pixels whose class, and another, their fold trains on."""
    sizes = np.bincount(classes)
    distance, trained = np.full(len(fold), np.nan), np.zeros(len(fold))
    for number in np.unique(fold[fold >= 0]):
        held_out = fold == number
        shares = np.bincount(classes[~held_out], minlength=len(sizes)) / sizes
        if np.count_nonzero(shares) >= min(2, len(sizes)):
            trained[held_out] = shares[classes[held_out]]
            scored = held_out & wanted & (trained > 0)
            distance[scored] = nearest(points[~held_out], points[scored])
    return Split(fold, distance, trained)

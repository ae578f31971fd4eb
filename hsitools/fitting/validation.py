"""A classifier's accuracy on the pixels of its map that it was not trained on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools.accuracy.classes import Accuracy
from hsitools.engine.chain import Chain, chain_key, reach
from hsitools.engine.decision import Choice, winners
from hsitools.fitting.distances import EDGES, Layout, zone_shares, zones
from hsitools.fitting.folds import Split, pieces, split_labels
from hsitools.fitting.weights import at_distances, by_area, by_place, group_means, interval, resampled
from hsitools.models.compatibility import PIXELS
from hsitools.wording import counted, some

if TYPE_CHECKING:
    from hsitools.contract.stage import Stage
    from hsitools.fitting.data import FitData

TRUSTED = 0.25
"""A map below this kappa is near chance. It tells little of areas, or of what smoothing gains."""

SMALL_SCENE = 512**2
"""Beyond this many pixels, finding those areas is too dear for a method that looks at neighbours."""

ZONE_GROUPS = 20
"""A zone of distance with fewer groups mostly shows which classes happen to lie there."""

WORTH = 0.75
"""A held-out group is worth less than an independent one, since it also trains the folds of the others."""

FAILING = 0.5
"""A class fails if less than this share of it is found."""


@dataclass(frozen=True)
class Validation:
    """`description` says how `accuracy` was estimated, or why it is None.

    Attributes:
        accuracy: Of the held-out pixels, each weighted by the part of the map that it stands for.
        counts: Of the same pixels, each counted once.
        oa_interval: The 95% interval of the overall accuracy.
        by_distance: The overall accuracy in each zone of distance from the training pixels.
    """

    accuracy: Accuracy | None
    description: str
    folds: int = 0
    not_held_out: tuple[str, ...] = ()
    counts: Accuracy | None = None
    oa_interval: tuple[float, float] | None = None
    groups: int = 0
    by_distance: list[dict[str, Any]] = field(default_factory=list)

    def as_dict(self) -> dict[str, Any]:
        figures: dict[str, Any] = dict.fromkeys(("oa", "aa", "kappa"))
        figures |= self.accuracy.as_dict() if self.accuracy else {}
        if self.counts:
            figures |= {"pixels": self.counts.pixels, "confusion": self.counts.confusion.tolist()}
            for row, pixels in zip(figures["classes"], self.counts.confusion.sum(1).tolist(), strict=True):
                row["pixels"] = pixels
        return figures | {
            "oa_interval": self.oa_interval and list(self.oa_interval),
            "description": self.description,
            "folds": self.folds,
            "groups": self.groups,
            "not_held_out": list(self.not_held_out),
            "failing": list(_failing(self.accuracy)) if self.accuracy else [],
            "by_distance": self.by_distance,
        }


class CrossValidation:
    """One split of the labels, on which the method that `fit` fits is tried behind any spatial context."""

    def __init__(self, data: FitData, fit: Callable[[FitData], list[Stage]]) -> None:
        assert data.training is not None, "Validation needs labels."
        self.data, self.training, self.fit = data, data.training, fit
        self._predicted: dict[str, np.ndarray] = {}

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.training, self.data._pool)

    @cached_property
    def split(self) -> Split:
        return split_labels(self.training, self.layout, self.data.seed)

    @cached_property
    def _scored(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The class, group and distance of each pixel that is scored."""
        scored = self.split.scored
        return self.training.classes[scored], self.training.groups[scored], self.split.distance[scored]

    def predicted(self, context: Chain) -> np.ndarray:
        """The class that each scored pixel gets from the fold that held it out."""
        if not (folds := self.split.folds):
            return np.empty(0, np.int64)
        if (key := chain_key(context)) not in self._predicted:
            data, split = self.data.behind(context), self.split
            predicted = np.empty(len(split.fold), np.int64)
            for index in data.steps(len(folds), "Validating"):
                held_out = split.fold == folds[index]
                stages = self.fit(data.subset(~held_out))
                predicted[held_out & split.scored] = data.subset(held_out & split.scored).classify(stages)
            self._predicted[key] = predicted[split.scored]
        return self._predicted[key]

    def draws(self, context: Chain) -> np.ndarray:
        """Resampled accuracies at the map's distances. Those of two contexts are paired, draw by draw."""
        truth, groups, distances = self._scored
        weights = at_distances(np.ones(len(truth)), distances, self.layout.mapped)
        return resampled(*group_means(self.predicted(context) == truth, weights, groups))

    def trust(self, context: Chain) -> float:
        """0 if the folds do no better than chance behind `context`, and 1 if clearly better."""
        counts = Accuracy.of(self._scored[0], self.predicted(context), [""] * self.data.classes)
        return float(np.clip(counts.kappa / TRUSTED, 0, 1))

    def validate(self, context: Chain, stages: Chain, names: Sequence[str]) -> Validation:
        """The accuracy of the map that the method's `stages`, fitted on all labels, give behind `context`."""
        if not self.split.folds:
            return Validation(None, _too_few(self.layout), 0, tuple(names))
        (truth, groups, distances), predicted = self._scored, self.predicted(context)
        counts, right = Accuracy.of(truth, predicted, names), truth == predicted

        trust = self.trust(context)
        weights = by_place(self.training.groups, pieces(self.training, self.layout.points))[self.split.scored]
        if not reach(stages) or self.data.pixels <= SMALL_SCENE:
            areas = self._areas(self.data.behind(context), stages, trust)
            weights = by_area(weights, truth, predicted, *areas)
        # A fold learns from part of the labels, and the odds of an error go about as 1 / √labels.
        weights[~right] *= np.mean(self.split.trained[self.split.scored]) ** (trust / 2)
        by_distance = list(self._by_distance(right, weights))
        weights = at_distances(weights, distances, self.layout.mapped)

        confusion = np.zeros_like(counts.confusion)
        np.add.at(confusion, (truth, predicted), np.ceil(weights * 2**40).astype(np.int64))
        accuracy = Accuracy(confusion, counts.names)
        draws = resampled(*group_means(right, weights, groups), unseen=(0, 1), worth=WORTH)
        bounds = interval(draws, accuracy.oa)
        missing = tuple(names[index] for index in np.setdiff1d(self.training.classes, truth))
        count, folds = len(np.unique(groups)), len(self.split.folds)
        description = (
            f"{len(truth):,} of {len(self.training.classes):,} labelled pixels were held out, from {count:,} "
            f"polygons or places, in {counted(folds, 'fold')}. {how_far(distances, weights, self.layout)}"
        )
        if missing:
            description += (
                f" Labelled in too few places to hold out, and not in the figure: {some(missing, 20)}."
            )
        return Validation(accuracy, description, folds, missing, counts, bounds, count, by_distance)

    def _areas(self, data: FitData, stages: Chain, trust: float) -> tuple[np.ndarray, np.ndarray]:
        """Each class's share of the ground, and of the map. Without `trust`, they are those of the labels."""
        classes = self.training.classes
        sizes = np.bincount(classes)
        labelled = sizes / sizes.sum()
        # A class that the sample misses is rare, not absent.
        sampled = winners(data.sample(PIXELS, [*stages, Choice()])).cpu().numpy()
        counts = np.bincount(sampled, minlength=len(sizes)) + 1
        mapped = labelled + trust * (counts / counts.sum() - labelled)
        # The map says nothing of the area of a class that it loses even where it was labelled.
        lost = np.bincount(classes, data.classify(stages) == classes) < FAILING * sizes
        return np.maximum(mapped, labelled * lost), mapped

    def _by_distance(self, right: np.ndarray, weights: np.ndarray) -> Iterator[dict[str, Any]]:
        _, groups, distances = self._scored
        shares = zone_shares(self.layout.mapped).tolist()
        for zone, (low, high) in enumerate(zip((0, *EDGES), (*EDGES, None), strict=True)):
            own = zones(distances) == zone
            enough = len(np.unique(groups[own])) >= ZONE_GROUPS
            oa = float(np.average(right[own], weights=weights[own])) if enough else None
            yield {"from": low, "to": high, "share_of_map": shares[zone], "pixels": int(own.sum()), "oa": oa}


def _too_few(layout: Layout) -> str:
    apart = f", more than {layout.buffer} pixels apart" * bool(layout.buffer)
    return (
        "The labels are too few to hold any out, or too close together, so accuracy was not measured. "
        f"Give at least two classes three polygons or places each, spread over the scene{apart}."
    )


def how_far(distances: np.ndarray, weights: np.ndarray, layout: Layout) -> str:
    """A sentence on how well the weighted `distances` of the held-out pixels match the map's."""
    order = np.argsort(distances)
    own, wanted = distances[order][np.searchsorted(weights[order].cumsum(), 0.5)], np.median(layout.mapped)
    medians = f"Their median distance from a training pixel is {own:,.0f} pixels, and the map's {wanted:,.0f}"
    if wanted > 2 * own:
        return f"{medians}, so the map may be worse. Spread the labels over more of it."
    return f"{medians}, so the map may be better." if own > 2 * wanted else f"{medians}."


def _failing(accuracy: Accuracy) -> Iterator[dict[str, Any]]:
    """The classes that fail, the worst first, each with the class that takes most of it."""
    found = accuracy.producers
    for index in sorted(np.flatnonzero(found < FAILING), key=found.__getitem__):
        others = np.where(np.arange(len(found)) == index, -1, accuracy.confusion[index])
        yield {
            "name": accuracy.names[index],
            "producers_accuracy": float(found[index]),
            "mapped_as": accuracy.names[others.argmax()],
        }

"""How much of the map each held-out pixel stands for, and how sure a weighted mean of them is."""

from __future__ import annotations

import numpy as np

from hsitools.fitting.distances import zone_shares, zones
from hsitools.io.labels.groups import SOLID, number_rows

LEAST_GAIN, MOST_GAIN = 0.1, 3.0
"""A zone's share of the weight lies between these multiples of its share of the held-out pixels."""

SCATTER = 4
"""Labels are a scatter if most of their pixels lie in patches of fewer pixels than this."""

DRAWS = 2000
MOST_GROUPS = 500
"""More groups than this are pooled at random, which leaves the variance of their mean as it is."""


def at_distances(weights: np.ndarray, held_out: np.ndarray, mapped: np.ndarray) -> np.ndarray:
    """The `weights` of pixels at the distances `held_out`, changed so that each zone has its `mapped` share.

    What a zone has too few pixels to bear passes to the zones beyond it, and only then to nearer ones.
    """
    have, wanted = zone_shares(held_out, weights), (1 - LEAST_GAIN) * zone_shares(mapped)
    given, left = LEAST_GAIN * have, 0.0
    for zone in [*range(len(have)), *reversed(range(len(have)))]:
        left, wanted[zone] = left + wanted[zone], 0
        taken = min(left, MOST_GAIN * have[zone] - given[zone])
        given[zone], left = given[zone] + taken, left - taken
    return with_shares(weights, zones(held_out), given)


def with_shares(weights: np.ndarray, members: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The `weights`, scaled so that those of the `members` of each set add up to its share, and all to 1."""
    scaled = weights * shares[members] / np.bincount(members, weights)[members]
    return scaled / scaled.sum()


def by_place(groups: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """Weights by which a small group counts as much as a solid one, unless the `pieces` are a scatter.

    A polygon is small where its class is mixed with others, so counting pixels favours the easy ground.
    Pixels drawn at random have no such bias.
    """
    if np.median(np.bincount(pieces)[pieces]) < SCATTER:
        return np.ones(len(groups))
    return SOLID / np.minimum(np.bincount(groups)[groups], SOLID)


def by_area(
    weights: np.ndarray, truth: np.ndarray, predicted: np.ndarray, ground: np.ndarray, mapped: np.ndarray
) -> np.ndarray:
    """The `weights`, raked to the classes' shares of the `ground`, and as `mapped`.

    The second matters where held-out pixels stray into a class that the map has too little of to hold them.
    """
    for members, shares in ((truth, ground), (predicted, mapped), (truth, ground)):
        weights = with_shares(weights, members, shares)
    return weights


def group_means(values: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's mean of the `values`, and its share of the `weights`."""
    groups = number_rows(groups)
    groups = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % MOST_GROUPS
    totals = np.bincount(groups, weights)
    return np.bincount(groups, weights * values) / totals, totals / totals.sum()


def resampled(
    means: np.ndarray, shares: np.ndarray, unseen: tuple[float, ...] = (), worth: float = 1
) -> np.ndarray:
    """Draws of the weighted mean of groups, each `worth` so many independent ones, by the Bayesian bootstrap.

    Half a typical group is added with each of the `unseen` means, as in Jeffreys' interval: ten groups
    that are all right do not show that every group is.
    """
    counts = np.r_[np.full(len(means), worth), np.full(len(unseen), 0.5)]
    drawn = np.random.default_rng(0).gamma(counts, size=(DRAWS, len(counts)))
    drawn *= np.r_[shares / worth, np.full(len(unseen), shares @ shares)]
    return drawn @ np.r_[means, unseen] / drawn.sum(1)


def interval(draws: np.ndarray, estimate: float) -> tuple[float, float]:
    """The middle 95% of the `draws`, widened if need be to hold the `estimate`."""
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    return min(low, estimate), max(high, estimate)

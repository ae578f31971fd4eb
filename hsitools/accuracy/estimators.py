"""Shares of a map, estimated from a stratified random sample, with 95% intervals.

Estimates and standard errors are those of Stehman (2014), whose strata need not be the map's classes. Where
they are, these equal those of Olofsson et al. (2014).
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Z = 1.96
FEW = 9
"""With fewer points than this against the rule of their strata, an estimate is far from normal."""
UNSEEN = 2
"""How many points' worth of a class a stratum may well hold, though none of its points is in it."""


class Estimate(NamedTuple):
    """A share, its standard error, and the ends of its 95% interval."""

    value: float
    error: float
    low: float
    high: float

    def times(self, factor: float) -> Estimate:
        return Estimate(*(float(number * factor) for number in self))


@dataclass(frozen=True, eq=False)
class Sample:
    """Points, drawn at random within strata. Every stratum has some.

    Attributes:
        strata: The index of each point's stratum.
        areas: The area A_h of each stratum, in any unit.
        fractions: The share f_h of each stratum's pixels that the points have used up, below 1.
    """

    strata: np.ndarray
    areas: np.ndarray
    fractions: np.ndarray

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.strata, values, len(self.areas))

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.strata)

    @property
    def weights(self) -> np.ndarray:
        """The area that each point stands for."""
        return (self.areas / self.sizes)[self.strata]

    def standard_error(self, values: np.ndarray) -> float:
        """Of the total Σ_h A_h mean_h of a number at each point: √(Σ_h A_h² (1 − f_h) s_h² / n_h)."""
        sizes = self.sizes
        scatter = self.sums((values - (self.sums(values) / sizes)[self.strata]) ** 2)
        return math.sqrt(self.areas**2 * (1 - self.fractions) @ (scatter / np.maximum(sizes - 1, 1) / sizes))

    def share(self, part: np.ndarray, whole: np.ndarray) -> Estimate | None:
        """The share of the area where `whole` holds in which `part` does too. None if it holds at no point.

        The interval is ±1.96 standard errors where the points bear that out, and else the score interval.
        """
        if not whole.any():
            return None
        part, total = part & whole, float(self.weights @ whole)
        value = min(float(self.weights @ part) / total, 1.0)
        error = self.standard_error(part - value * whole) / total

        met = self.sums(whole) > 0
        hits, sizes, weights = (self.sums(x)[met] for x in (part, whole, self.weights * whole / total))
        exceptions, effective = np.minimum(hits, sizes - hits), sizes / (1 - self.fractions[met])
        unseen = (weights * np.minimum(UNSEEN / effective, 1))[exceptions == 0].max(initial=0)
        below = above = Z * error
        if exceptions.sum() < FEW or unseen > Z * error:
            # The score interval takes the size of `whole` in each stratum as known, which it need not be.
            shares = np.zeros(len(met))
            shares[met] = hits / sizes
            rest = Z * self.standard_error((shares[self.strata] - value) * whole) / total
            below, above = (
                math.hypot(score_margin(side / sizes, effective, weights), rest)
                for side in (sizes - hits, hits)
            )
        return Estimate(value, error, max(value - below, 0.0), min(value + above, 1.0))

    def producers(self, true: np.ndarray, mapped: np.ndarray, whole: np.ndarray) -> Estimate | None:
        """The share of a true class that is mapped as it: found / (found + missed).

        A ratio to a rare class is far from normal, so the interval joins those of the two areas.
        """
        if (plain := self.share(mapped, true & whole)) is None:
            return None
        found, missed = (
            (self.share(true, side) or Estimate(0, 0, 0, 0)).times(float(self.weights @ side))
            for side in (mapped & whole, ~mapped & whole)
        )

        def margin(other_found: float, other_missed: float) -> float:
            pairs = (other_found, missed.value), (found.value, other_missed)
            return math.hypot(*(a / (a + b) - plain.value if a + b else 0 for a, b in pairs))

        low, high = plain.value - margin(found.low, missed.high), plain.value + margin(found.high, missed.low)
        return plain._replace(low=max(low, 0.0), high=min(high, 1.0))


def score_margin(shares: np.ndarray, sizes: np.ndarray, weights: np.ndarray) -> float:
    """How far above Σ_h w_h p_h its score interval ends. For one stratum, that is Wilson's.

    The likeliest shares q_h with a given larger sum satisfy q − p = λ w q (1 − q) / n for one λ, and the
    score statistic is then λ Σ w (q − p). The interval ends where that is z².
    """
    from scipy.optimize import brentq

    def margin(multiplier: float) -> float:
        t = multiplier * weights / sizes
        return float(weights @ ((t - 1 + np.sqrt((t - 1) ** 2 + 4 * t * shares)) / (2 * t) - shares))

    def excess(logarithm: float) -> float:
        return math.exp(logarithm) * margin(math.exp(logarithm)) - Z**2

    largest = 25
    return margin(math.exp(brentq(excess, 0, largest, xtol=1e-6))) if excess(largest) > 0 else 0.0

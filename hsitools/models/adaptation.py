"""Carries a model to another date or sensor, by moving the new scene's spectra onto the training scenes'.

Matching each band's median and spread assumes the same mix of cover. So that is only one start for iterative
closest points (Besl and McKay 1992), which asks no more than that each pixel is like some training pixel.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hsitools.models.overlap import Level, gain_between

KEPT, MOVED = 2048, 1024
"""How many spectra the model keeps, and how many of a new scene are moved onto them."""
LEAST_PIXELS = 256
FAMILIAR = 1.3
"""A scene needs nothing if its pixels lie within this many times the training pixels' own distance."""
PAIRED = 0.95
"""The share of the pixels that count. The farthest may be cloud, or cover that the training scenes lack."""
STEPS = 30
MANY_BANDS = 10
"""With so many, the nearest pixel is a loose likeness, and pairing one way can shrink a scene."""


@dataclass(frozen=True, eq=False)
class Reference:
    """Training `spectra` (n, band) as float16, less each band's `middle` and in units of its `spread`."""

    spectra: Tensor
    middle: Tensor
    spread: Tensor

    @classmethod
    def of(cls, sample: Tensor) -> Reference:
        """`sample` (n, band) is in random order."""
        x = sample.double().numpy()
        middle, spread = _middle_and_spread(x)
        spectra = ((x[:KEPT] - middle) / spread).clip(-1e4, 1e4).astype(np.float16, order="C")
        return cls(*map(torch.from_numpy, (spectra, middle, spread)))

    def adaptation(self, sample: Tensor) -> Level:
        """What brings a scene with these spectra (n, band) closest to the training ones."""
        y, middle, spread = sample.double().numpy(), self.middle.numpy(), self.spread.numpy()
        own_middle, own_spread = _middle_and_spread(y)
        y = y[np.random.default_rng(0).permutation(len(y))[:MOVED]]
        unchanged, known = Level.unchanged(len(middle)), self.spectra.float()
        usual = float(torch.cdist(known[:MOVED], known).fill_diagonal_(torch.inf).amin(1).median())

        def misfit(level: Level) -> tuple[bool, float]:
            """The distance counts over the gain: else it would pay to shrink the scene to one spectrum."""
            distance = float(np.median(self._distances(level(y)).amin(1).numpy()))
            return distance > FAMILIAR * usual, max(distance, usual / 2) / np.exp(np.log(level.gain).mean())

        if not misfit(unchanged)[0]:
            return unchanged
        gain = spread / own_spread
        starts = [
            Level(gain, middle - gain * own_middle),
            Level(gain_between(middle, own_middle), 0 * middle),
        ]
        # Where a scene has few materials, its median leaps from one to another as their shares change.
        dark = np.percentile(self.spectra.double().numpy(), 10, axis=0) * spread + middle
        others = [Level(gain, dark - gain * np.percentile(y, 10, axis=0)), unchanged]
        found = [*starts, *(self._refined(y, start) for start in starts + others)]
        if len(middle) < MANY_BANDS:
            return min(found, key=misfit)
        found.append(self._refined(y, starts[0], both_ways=True))
        # Shrinking is enough to make such a scene familiar, so that counts for nothing.
        return min(found, key=lambda level: misfit(level)[1])

    def _refined(self, y: np.ndarray, level: Level, both_ways: bool = False) -> Level:
        """Pair each pixel with the nearest training one, fit each band's line to the pairs, and repeat.

        `both_ways` also pairs training pixels with their nearest, and so asks that the scene has their cover.
        """
        x, least = self.spectra.numpy() * self.spread.numpy() + self.middle.numpy(), level.gain / 4
        for _ in range(STEPS):
            distances = self._distances(level(y))
            moved, kept = _pairs(distances)
            if both_ways:
                moved, kept = np.hstack([(moved, kept), _pairs(distances[:, :MOVED].T)[::-1]])
            ours, theirs = x[kept], y[moved]
            centred = theirs - theirs.mean(axis=0)
            variance = np.square(centred).sum(axis=0)
            gain = np.divide(
                (ours * centred).sum(axis=0), variance, out=level.gain.copy(), where=variance > 0
            )
            gain = np.maximum(gain, least)
            level = Level(gain, ours.mean(axis=0) - gain * theirs.mean(axis=0))
        return level

    def _distances(self, y: np.ndarray) -> Tensor:
        placed = ((torch.from_numpy(y) - self.middle) / self.spread).clamp(-1e6, 1e6).float()
        return torch.cdist(placed, self.spectra.float())


def _pairs(distances: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """The rows that count, and the nearest column to each."""
    least, nearest = (part.numpy() for part in distances.min(1))
    near = np.flatnonzero(least <= np.quantile(least, PAIRED))
    return near, nearest[near]


def _middle_and_spread(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By percentiles, which a few clouds do not move."""
    low, middle, high = np.percentile(x, [10, 50, 90], axis=0)
    spread = np.where(high > low, high - low, np.ptp(x, axis=0))
    return middle, np.where(spread > 0, spread, 1)

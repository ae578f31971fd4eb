"""Whether two sets of spectra show the same ground up to a gain for each band, and which gain."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

LEAST_PLACES = 20
"""An overlap with fewer is a sliver."""
LEAST_AGREEING = 0.6
"""The share of the places that must follow the gain. The rest may be cloud, shadow or change."""
MOST_UNEXPLAINED = 0.15
"""The share of the ground's variance that the gain may leave, in the median band."""
MOST_GAIN = 2
MOST_TILT = 1.5
"""Light and calibration change the bands by similar factors, and growth or harvest does not."""
NEGLIGIBLE = 0.005


class Level(NamedTuple):
    """For each band: levelled = value × gain + offset."""

    gain: np.ndarray
    offset: np.ndarray

    @classmethod
    def unchanged(cls, bands: int) -> Level:
        return cls(np.ones(bands), np.zeros(bands))

    @property
    def changes(self) -> bool:
        return bool((self.gain != 1).any() or self.offset.any())

    def __call__(self, spectra: np.ndarray) -> np.ndarray:
        return spectra * self.gain + self.offset

    def __str__(self) -> str:
        low, middle, high = np.percentile(self.gain, [0, 50, 100])
        offsets = f", and an offset in {count} of them" if (count := np.count_nonzero(self.offset)) else ""
        return f"a gain of {middle:.3f} ({low:.3f} to {high:.3f} over the bands{offsets})"


def level_between(x: np.ndarray, y: np.ndarray) -> Level | None:
    """What takes spectra `y` (place, band) to `x` at the same places; None if the ground differs."""
    some = slice(None, None, -(-x.shape[1] // 8))
    if _unrelated(x[:, some], y[:, some]):
        return None
    unchanged = Level.unchanged(x.shape[1])
    size = np.abs(x).mean(axis=0) + 1e-30
    if np.allclose(x / size, y / size, rtol=2e-3, atol=1e-3):
        return unchanged
    lit = (x > 0) & (y > 0)
    level = Level(np.median(np.divide(x, y, out=np.ones_like(x), where=lit), axis=0), unchanged.offset)
    agreeing = np.zeros(len(x), bool)
    for _ in range(4):
        misfit = np.abs((x - level(y)) / size).mean(axis=1)
        before, agreeing = agreeing, misfit <= max(2.5 * np.quantile(misfit, 0.4), NEGLIGIBLE)
        if agreeing.any() and (agreeing == before).all():
            break
        ours, theirs = x[agreeing], y[agreeing]
        level = _fitted(ours, theirs)
    left = (ours - level(theirs)).var(axis=0)
    low, middle, high = np.percentile(level.gain, [10, 50, 90])
    if (
        agreeing.mean() < LEAST_AGREEING
        or np.median(left / (ours.var(axis=0) + 1e-12 * size**2)) > MOST_UNEXPLAINED
        or not 1 / MOST_GAIN < middle < MOST_GAIN
        or high > MOST_TILT * low
    ):
        return None
    change = np.sqrt(np.square(level(theirs) - theirs).mean(axis=0))
    matters = change > np.maximum(NEGLIGIBLE * size, 4 * np.sqrt(left / len(ours)))
    return level if matters.mean() > 0.1 else unchanged


def _unrelated(x: np.ndarray, y: np.ndarray) -> bool:
    """A quick test: not even the closest half of the places differ by less than the ground varies."""
    gain, half = np.median(np.divide(x, y, out=np.ones_like(x), where=y != 0), axis=0), len(x) // 2
    misfit = np.sort(x - gain * y, axis=0)
    closest = (misfit[half:] - misfit[: len(x) - half]).min(axis=0)
    return bool(np.mean(closest > x.std(axis=0) + NEGLIGIBLE * np.abs(x).mean(axis=0)) > 0.5)


def gain_between(x: np.ndarray, y: np.ndarray, error: np.ndarray | float = 0) -> np.ndarray:
    """The ratio of two mean spectra. A band that is too dark to tell, given the `error`, gets the median."""
    lit = np.minimum(x, y) > 20 * error
    ratio = np.divide(x, y, out=np.ones_like(x), where=lit)
    usual = np.median(ratio[lit]) if lit.any() else 1.0
    return np.where(lit & (ratio < MOST_GAIN * usual) & (usual < MOST_GAIN * ratio), ratio, usual)


def _fitted(x: np.ndarray, y: np.ndarray) -> Level:
    """A line through the origin, or the reduced major axis where that leaves under half of its misfit.

    Both treat the two sides alike. Least squares would take the noise of one for a lower gain.
    """
    x_mean, y_mean = x.mean(axis=0), y.mean(axis=0)
    gain = gain_between(x_mean, y_mean, (x - y).std(axis=0) / np.sqrt(len(x)))
    x_spread, y_spread = x.std(axis=0), y.std(axis=0)
    slope = np.divide(x_spread, y_spread, out=gain.copy(), where=(x_spread > 0) & (y_spread > 0))
    offset = x_mean - slope * y_mean
    plain, shifted = (np.square(x - line).mean(axis=0) for line in (gain * y, slope * y + offset))
    supported = (shifted < plain / 2) & (shifted < MOST_UNEXPLAINED * x_spread**2)
    supported &= plain > np.square(NEGLIGIBLE / 5 * x_mean)
    return Level(np.where(supported, slope, gain), np.where(supported, offset, 0))

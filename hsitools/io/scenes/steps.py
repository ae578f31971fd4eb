"""How a scene's values step from each column to the next, and which steps are a sensor's stripes.

A stripe's step stays the same for the scene's whole length, whatever ground lies under it. A road or a field
ends, or its step changes with the fields beside it. Rows are the columns of the other `axis`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

LEAST_PAIRS = 16
PARTS = 4
"""A step is measured apart in so many parts of its length."""
FAINT = 0.05
"""The least step that matters, in standard deviations of its band."""
STEEPEST = 0.8
"""Gains of adjacent detectors differ by less."""
DEEPEST = 0.3
"""Lines that commonly change the brightness of most bands by more are shadows, ribs or the like."""
LEAST_WITNESSES = 8
"""Pairs of pixels on other covers, from which to judge whether lines pass under those or over them."""
WIDEST, LONGEST_PERIOD = 8, 32
"""Columns in a line, and from one crop row to the next."""


class Steps(NamedTuple):
    """From each of `columns` to the next: difference = size + slope × (value - level). All are (step, band).

    Attributes:
        columns: (step).
        size: The difference at `level`.
        slope: The difference of the logarithms of the two gains.
        level: The mean value.
        error: The variance of `slope`.
        doubt: How far `size` is from that in any one part of the length.
        shared: Whether the ground varies along the step, alike on both sides (step, 1).
        hidden: The pairs on another cover than the usual that lack the step (step).
        crossed: Those that have it (step).
    """

    columns: np.ndarray
    size: np.ndarray
    slope: np.ndarray
    level: np.ndarray
    error: np.ndarray
    doubt: np.ndarray
    shared: np.ndarray
    hidden: np.ndarray
    crossed: np.ndarray

    @classmethod
    def between(cls, columns: np.ndarray, x: np.ndarray) -> Steps:
        """From pairs of pixels (2, step, pair, band), in standard deviations of each band.

        The regression favours the pairs that lie on one cover.
        """
        x = np.ascontiguousarray(x.swapaxes(2, 3), np.float32)
        difference, value = x[1] - x[0], (x[0] + x[1]) / 2
        misfit = difference - median(difference)[..., None]
        for _ in range(3):
            far = np.einsum("sbp,sbp->sp", misfit, misfit)
            weights = 1 / np.square(1 + far / (2 * median(far)[:, None] + 1e-12))
            weights = (weights / weights.sum(axis=1, keepdims=True))[..., None]
            size, level = difference @ weights, value @ weights
            above = value - level
            variance = np.square(above) @ weights + 1e-12
            slope = (above * difference) @ weights / variance
            misfit = difference - size - slope.clip(-STEEPEST, STEEPEST) * above
        error = np.square(misfit) @ weights * np.square(weights).sum(axis=1, keepdims=True) / variance
        # The fitted slope could explain away a road's end, so a step must hold as an offset or as a gain.
        scaled = 1 + as_gain(above, level)
        doubt = np.minimum(
            _doubt(difference - size), _doubt((difference - size * scaled) / scaled.clip(0.25, 1))
        )
        hidden, crossed = _witnesses(x, size, scaled)
        x = x - x.mean(axis=-1, keepdims=True)
        shared = 2 * np.einsum("sbp,sbp->s", *x) > np.sqrt(np.einsum("isbp,isbp->is", x, x).prod(axis=0))
        size, slope, level, error = (one[..., 0] for one in (size, slope, level, error))
        return cls(columns, size, slope, level, error, doubt, shared[:, None], hidden, crossed)

    @property
    def steady(self) -> np.ndarray:
        """Where the step is the same all along, over changing ground."""
        return self.shared & (np.abs(self.size) > 2 * self.doubt)

    @property
    def firm(self) -> np.ndarray:
        """Where it is steady, with the slope of a gain or an offset. Mixing with a road gives another."""
        half = as_gain(self.size, self.level) / 2
        return (
            self.steady & (np.abs(self.slope - half) < np.abs(half) + 0.15) & (np.abs(self.slope) < STEEPEST)
        )

    @property
    def lines(self) -> np.ndarray:
        """How many of the sensor's lines each band has; none, where the scene's lines are on the ground."""
        lines = count_lines(self.columns, self.size * self.firm)
        if not lines.any() or self._are_things():
            return np.zeros_like(lines)
        grounded = self._grounded(lines)
        return lines * ~grounded * (grounded[lines > lines.max() / 4].mean() < 1 / 3)

    def _are_things(self) -> bool:
        """Whether the largest steady steps are too deep for a sensor's, or pass under what lies on them."""
        power = np.square(self.size * self.steady).sum(axis=1)
        depth = np.median(np.minimum(np.abs(self.slope), np.abs(as_gain(self.size, self.level))), axis=1)
        covered = self.hidden[power > 0].sum() >= LEAST_WITNESSES and power @ (self.hidden - self.crossed) > 0
        return bool(covered or np.average(depth, weights=power) > DEEPEST)

    def _grounded(self, lines: np.ndarray) -> np.ndarray:
        """The bands whose steady steps show a sign of the ground."""
        sizes = (self.size * self.steady).astype(float)
        power = np.square(sizes).sum(axis=0) + 1e-30
        lags = range(1, LONGEST_PERIOD + 1)
        alike = np.array([(sizes[lag:] * sizes[:-lag]).sum(axis=0) for lag in lags]) / power
        # The optics blur the ground, so that its steps come in runs of one sign. They do not blur stripes.
        blurred = alike[0] > 0.2
        # Crop rows repeat, and are darker in some bands where they are brighter in others.
        opposed = sizes.T @ sizes[:, lines.argmax()] < -0.5 * np.sqrt(power * power[lines.argmax()])
        rows = (alike[1:].max(axis=0) > 0.6) & (opposed.mean() > 0.1) & (np.mean(lines > 0) > 0.5)
        # A gain leaves 0 as it is and an offset nothing, but a mixture leaves its material's value.
        slope, most = ((sizes * one).sum(axis=0) / power for one in (self.slope, as_gain(sizes, self.level)))
        mixed = np.abs(slope - most / 2) > 0.6 * np.abs(most) + 0.1
        return blurred | rows | mixed


def as_gain(size: np.ndarray, level: np.ndarray) -> np.ndarray:
    """The slope that a step would have if it were all gain."""
    return size * level / (level**2 + 0.1)


def count_lines(columns: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For each band, the steps (step, band) that are taken back within a few columns."""
    signs = np.sign(sizes) * (np.abs(sizes) > FAINT)
    returns = np.zeros(signs.shape, bool)
    for width in range(1, WIDEST + 1):
        near = columns[width:] - columns[:-width] == width
        returns[:-width] |= near[:, None] & (signs[width:] * signs[:-width] < 0)
    return returns.sum(axis=0)


def pairs(
    places: np.ndarray, axis: int, count: int, most: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Columns, and indexes (2, column, count) of pixels spread along each and of those in the next.

    With `most`, only so many columns, those that have the most pixels.
    """
    keys = places[:, axis] << 32 | places[:, 1 - axis]
    order = np.argsort(keys)
    keys = keys[order]
    beside = np.searchsorted(keys, keys + (1 << 32)).clip(max=len(keys) - 1)
    paired = np.flatnonzero(keys[beside] == keys + (1 << 32))
    columns, starts, counts = np.unique(keys[paired] >> 32, return_index=True, return_counts=True)
    chosen = np.sort(np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= LEAST_PAIRS)][:most])
    index = paired[starts[chosen, None] + (2 * np.arange(count) + 1) * counts[chosen, None] // (2 * count)]
    return columns[chosen], order[np.stack([index, beside[index]])]


def _witnesses(x: np.ndarray, size: np.ndarray, scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many pairs on another cover clearly lack each step, and how many have it as an offset or a gain.

    Seeds on a ribbed belt are too few to sway a regression, but a sensor's stripe would cross them too.
    """
    difference = x[1] - x[0]
    away = np.square(x - median(x)[..., None]).sum(axis=2)
    other = (away > 16 * median(away)[..., None]).all(axis=0)
    without, as_offset, as_scaled = (
        np.square(difference - step).sum(axis=1) for step in (0, size, size * scaled)
    )
    with_step = np.minimum(as_offset, as_scaled)
    return (other & (2 * without < with_step)).sum(axis=1), (other & (2 * with_step < without)).sum(axis=1)


def _doubt(misfit: np.ndarray) -> np.ndarray:
    """The parts of a scene that repeats itself agree too well, hence the floor."""
    return np.maximum(np.abs(median(in_parts(misfit))).max(axis=-1), 0.6 * median(np.abs(misfit)))


def in_parts(x: np.ndarray) -> np.ndarray:
    return x.reshape(*x.shape[:-1], PARTS, x.shape[-1] // PARTS)


def median(x: np.ndarray) -> np.ndarray:
    """Along a short last axis, where sorting is several times as fast as `np.median`."""
    x, count = np.sort(x), x.shape[-1]
    return (x[..., count // 2] + x[..., (count - 1) // 2]) / 2

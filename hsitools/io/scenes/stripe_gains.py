"""From the steps between columns to a gain and an offset for each column, in each band."""

import numpy as np

from hsitools.io.scenes.steps import STEEPEST, Steps, as_gain

SLOW = 50
"""Changes over more columns than these are the ground's."""


def corrections(
    steps: Steps, striped: np.ndarray, width: int, mean: np.ndarray, spread: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The gain and the offset (column, band) that undo the steps which are the sensor's."""
    size, slope, level, error, doubt, firm = (
        one[:, striped]
        for one in (steps.size, steps.slope, steps.level, steps.error, steps.doubt, steps.firm)
    )
    # A step need not be firm if it is no larger than those all around.
    norm = np.sqrt(np.square(size).mean(axis=1))
    half, most = np.quantile(norm[steps.shared[:, 0]], [0.5, 0.75])
    trusted = firm | ((norm <= max(2 * half, half + 5 * (most - half))) | (firm.mean(axis=1) > 0.5))[:, None]
    slope = _shrunk(slope.clip(-STEEPEST, STEEPEST), as_gain(size, level), trusted / (error + 1e-12))
    typical = np.median(doubt, axis=0) ** 2 + 1e-8
    weights, differences = np.zeros((width - 1, len(mean))), np.zeros((width - 1, len(mean), 2))
    weights[steps.columns] = trusted * 5 / (doubt**2 + typical)
    differences[steps.columns] = np.stack([size - slope * (level - mean / spread), slope], axis=-1)
    shift, log_gain = np.transpose(
        [_summed(*one) for one in zip(differences.swapaxes(0, 1), weights.T, strict=True)]
    )
    gain = np.exp(-log_gain)
    return gain, gain * (mean * log_gain - shift * spread)


def _shrunk(slope: np.ndarray, relative: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Slopes are poorly known. So each is drawn to its step's `relative` size where the band's stripes are
    gains, and to 0 where they are offsets."""
    weight = np.minimum(weight, np.quantile(weight, 0.75, axis=0)) + 1e-12
    implied = (
        relative * (weight * relative * slope).sum(axis=0) / ((weight * relative**2).sum(axis=0) + 1e-30)
    )
    # Pixels in a column are not independent, so the errors are taken as several times as large.
    own = np.median(np.square(slope - implied) / 0.45 - 4 / weight, axis=0).clip(0)
    return implied + (slope - implied) * own / (own + 4 / weight)


def _summed(differences: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The s (column, 2) that minimise Σ weight (s[c + 1] - s[c] - difference)² + Σ s² / variance.

    The second sum leaves slow changes to the ground. Its variances follow the solution, so that a few
    strong stripes are removed whole and the columns between them are left alone.
    """
    from scipy.linalg import solveh_banded

    pull = -np.diff(weights[:, None] * differences, axis=0, prepend=0, append=0)
    around = np.convolve(weights, [1, 1])
    variance = np.average(differences[:, 0] ** 2, weights=weights + 1e-30) / 2 + 1e-12
    for _ in range(3):
        diagonal = around + np.maximum(1 / variance, np.median(weights) / SLOW**2)
        stripes = solveh_banded([np.append(0, -weights), diagonal], pull)
        variance = (stripes[:, 0] ** 2 + 4 * np.median(stripes[:, 0] ** 2)) / 2 + 1e-12
    return stripes


def left_over(means: np.ndarray, removed: np.ndarray, within: np.ndarray) -> np.ndarray:
    """The stripes that are still in the columns' `means` (column, band), by a Wiener filter across bands.

    Steps say little of slow stripes. But the ground varies in few spectral directions, which the covariance
    `within` columns shows, and what is left of a stripe is smaller than what was `removed`.
    Whitening would find it in the other directions.
    """
    from scipy.linalg import eigh

    variances = np.linalg.eigvalsh(removed.T @ removed)
    if variances[-1] > 0.8 * variances.sum() and removed.any(axis=0).mean() > 0.5:
        # One gain for all bands is a change of brightness, which the ground has too.
        return np.zeros_like(means)
    stripes = np.diag(0.5 * np.square(removed).mean(axis=0))
    apart = means - means.mean(axis=0)
    excess, axes = eigh(apart.T @ apart / len(apart), stripes + within / 3 + 1e-9 * np.eye(len(within)))
    # Where the means vary more than chance would make them, some material fills whole columns.
    chance = (1 + np.sqrt(len(within) / len(apart))) ** 2
    return apart @ axes / np.maximum(excess / chance, 1) @ axes.T @ stripes

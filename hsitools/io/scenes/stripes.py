"""A scene without its sensor's stripes: a gain and an offset for each column or row, in each band."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hsitools.grid import Window
from hsitools.identity import fingerprint
from hsitools.io.scenes.physical import Physical, filled_values
from hsitools.io.scenes.steps import STEEPEST, Steps, as_gain, count_lines, in_parts, median, pairs
from hsitools.io.scenes.survey import Each, Survey, read_cells, survey, survey_size
from hsitools.scene import Scene
from hsitools.wording import counted

LEAST_SIDE = 32
LEAST_LINES, LEAST_SHARE = 5, 0.02
"""A striped band has so many lines, and so many for each column."""
GLANCED, SUSPECTS = 256, 12
"""Columns and bands in which a survey is searched for stripes."""
PAIRS, TOGETHER = 96, 256
"""Stripes are measured on so many rows, so many columns at a time."""
SLOW = 50
"""Changes over more columns than these are the ground's."""


def striped_axes(scene: Scene, bands: np.ndarray, seen: Survey) -> list[int]:
    """The axes, 1 for columns and 0 for rows, on which a survey shows what may be stripes."""
    if min(scene.grid.shape) < LEAST_SIDE:
        return []
    spread = _usual(scene, bands, seen)[1]

    def shows_lines(axis: int) -> bool:
        columns, index = pairs(seen.places, axis, 64, GLANCED)
        if len(columns) < LEAST_LINES:
            return False
        x = filled_values(scene, bands, seen.stored, index[..., 2::4])
        parts = median(in_parts((x[1] - x[0]).swapaxes(1, 2).astype(np.float32, order="C")))
        agreed = parts.min(axis=-1).clip(min=0) + parts.max(axis=-1).clip(max=0)
        suspects = np.sort(np.argsort(-count_lines(columns, agreed / spread), kind="stable")[:SUSPECTS])
        x = filled_values(scene, bands[suspects], seen.stored, index) / spread[suspects]
        lines = Steps.between(columns, x).lines
        return bool(lines.max() >= _enough(len(columns)))

    return [axis for axis in (1, 0) if shows_lines(axis)]


def destriped(scene: Scene, bands: np.ndarray, each: Each) -> Scene:
    """The scene's physical values with the stripes taken out of these `bands`; itself if it has none."""
    read: Callable[[Window], np.ndarray] = Physical(scene)
    # A survey of its own, so that the result depends on the scene alone.
    seen, notes, key = survey(scene, survey_size([scene]), each), [], []
    for axis in striped_axes(scene, bands, seen):
        mean, spread = _usual(scene, bands, seen)
        steps, means, within = _measured(scene, bands, axis, spread, each)
        if (lines := steps.lines).max() < (enough := _enough(len(steps.columns))):
            continue
        # Where many bands show stripes, the ground merely hides them in the others.
        striped = lines >= enough / 2
        striped |= striped.mean() > 0.5
        gain = np.ones((scene.grid.shape[axis], scene.bands), Physical(scene).dtype)
        offset = np.zeros_like(gain)
        gain[:, bands[striped]], offset[:, bands[striped]] = _corrections(
            steps, striped, len(gain), mean[striped], spread[striped]
        )
        at = np.ix_(steps.columns, bands)
        corrected = means * gain[at] + offset[at] / spread
        offset[at] -= spread * _left_over(corrected, means - corrected, within)
        read = _Corrected(read, axis, gain, offset)
        key.append((axis, bands[striped].tolist()))
        notes.append(
            f"Took the sensor's stripes out of the {('rows', 'columns')[axis]} of "
            f"{counted(int(striped.sum()), 'band')}. If they are on the ground, use --keep-stripes."
        )
    if not notes:
        return scene
    return replace(
        scene,
        dtype=Physical(scene).dtype,
        read=read,
        nodata=np.nan,
        scale=None,
        offset=None,
        identity=scene.identity and fingerprint(scene.identity, "destriped", bands.tolist(), key),
        # Fill is judged on the stored values, and is NaN by now.
        keep_fill=True,
        source=scene.source or scene,
        reading_bytes=max(scene.reading_bytes, scene.bands * (scene.dtype.itemsize + 4)),
        notes=(*scene.notes, *notes),
    )


@dataclass(frozen=True, eq=False)
class _Corrected:
    source: Callable[[Window], np.ndarray]
    axis: int
    gain: np.ndarray
    offset: np.ndarray

    def __call__(self, window: Window) -> np.ndarray:
        values, part = self.source(window), window.slices[self.axis]
        values *= np.expand_dims(self.gain[part], 1 - self.axis)
        values += np.expand_dims(self.offset[part], 1 - self.axis)
        return values


def _enough(columns: int) -> float:
    return max(LEAST_LINES, LEAST_SHARE * min(columns, GLANCED))


def _usual(scene: Scene, bands: np.ndarray, seen: Survey) -> tuple[np.ndarray, np.ndarray]:
    """Each band's mean and standard deviation."""
    x = filled_values(scene, bands, seen.stored, np.arange(0, len(seen.stored), len(seen.stored) // 1024 | 1))
    spread = x.std(axis=0)
    return x.mean(axis=0), np.where(spread > 0, spread, spread.max() or 1)


def _measured(
    scene: Scene, bands: np.ndarray, axis: int, spread: np.ndarray, each: Each
) -> tuple[Steps, np.ndarray, np.ndarray]:
    """Every column's step and mean spectrum, and the covariance within a column, in units of `spread`."""
    width, length = scene.grid.shape[axis], scene.grid.shape[1 - axis]
    rows = np.unique((2 * np.arange(PAIRS) + 1) * length // (2 * PAIRS)).tolist()

    def measure(left: int) -> tuple[Steps, np.ndarray, np.ndarray]:
        right = min(left + TOGETHER + 1, width)
        cells = [
            Window(row, left, row + 1, right) if axis else Window(left, row, right, row + 1) for row in rows
        ]
        seen = Survey.of(read_cells(scene, cells, map))
        columns, index = pairs(seen.places, axis, PAIRS)
        x = filled_values(scene, bands, seen.stored, index) / spread
        means = x[0].mean(axis=1)
        deviations = (x[0] - means[:, None]).reshape(-1, len(bands))
        return Steps.between(columns, x), means, deviations.T @ deviations / PAIRS

    parts, means, products = zip(*each(measure, range(0, width - 1, TOGETHER)), strict=True)
    steps = Steps(*map(np.concatenate, zip(*parts, strict=True)))
    return steps, np.concatenate(means), sum(products) / max(len(steps.columns), 1)


def _corrections(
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


def _left_over(means: np.ndarray, removed: np.ndarray, within: np.ndarray) -> np.ndarray:
    """The stripes that are still in the columns' `means` (column, band), by a Wiener filter across bands.

    Steps say little of slow stripes. But the ground varies in few spectral directions, which the covariance
    `within` columns shows, and a slow stripe is a small share of what was `removed` from its band.
    Whitening would find it in the other directions.
    """
    from scipy.linalg import eigh

    variances = np.linalg.eigvalsh(removed.T @ removed)
    if variances[-1] > 0.8 * variances.sum() and removed.any(axis=0).mean() > 0.5:
        # One gain for all bands is a change of brightness, which the ground has too.
        return np.zeros_like(means)
    stripes = np.diag(0.05 * np.square(removed).mean(axis=0))
    apart = means - means.mean(axis=0)
    excess, axes = eigh(apart.T @ apart / len(apart), stripes + within / 3 + 1e-9 * np.eye(len(within)))
    # Where the means vary more than chance would make them, some material fills whole columns.
    chance = (1 + np.sqrt(len(within) / len(apart))) ** 2
    return apart @ axes / np.maximum(excess / chance, 1) @ axes.T @ stripes

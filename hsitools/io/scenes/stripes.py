"""A scene without its sensor's stripes: whether it has any, and its values with them undone."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hsitools.grid import Window
from hsitools.identity import fingerprint
from hsitools.io.scenes.physical import Physical, filled_values
from hsitools.io.scenes.steps import Steps, count_lines, in_parts, median, pairs
from hsitools.io.scenes.stripe_gains import corrections, left_over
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
        gain[:, bands[striped]], offset[:, bands[striped]] = corrections(
            steps, striped, len(gain), mean[striped], spread[striped]
        )
        at = np.ix_(steps.columns, bands)
        corrected = means * gain[at] + offset[at] / spread
        offset[at] -= spread * left_over(corrected, means - corrected, within)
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
    return steps, np.concatenate(means), np.sum(products, axis=0) / max(len(steps.columns), 1)

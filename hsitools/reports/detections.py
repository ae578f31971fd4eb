"""The top detections in each band of scores: where they lie, and their spectra."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from hsitools.io.labels.reproject import through
from hsitools.reports.charts import Chart
from hsitools.reports.report import Report, ValueReport
from hsitools.reports.spectra import BandAxis, usual_range

SHOWN = 8
APART = 6
"""Pixels within this many rows and columns of a higher detection count as part of it."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoreReport(ValueReport):
    """The report on a raster with bands of scores.

    Attributes:
        peaks: By the name of a band, rows of a score, its row and column, and the spectrum there.
        mean: The scene's mean spectrum.
        spread: Its standard deviation.
    """

    peaks: dict[str, np.ndarray]
    mean: np.ndarray
    spread: np.ndarray


def find_peaks(scores: np.ndarray) -> np.ndarray:
    """The score, row and column (`SHOWN`, 3) of the highest peaks in (y, x); NaN where there are fewer."""
    left, peaks = np.where(np.isnan(scores), -np.inf, scores), np.full((SHOWN, 3), np.nan)
    for peak in peaks:
        row, column = divmod(int(left.argmax()), left.shape[1])
        if left[row, column] > -np.inf:
            peak[:] = left[row, column], row, column
            left[max(row - APART, 0) : row + APART + 1, max(column - APART, 0) : column + APART + 1] = -np.inf
    return peaks


def highest_peaks(peaks: np.ndarray) -> np.ndarray:
    """Of the peaks of several tiles, the `SHOWN` highest that lie `APART`."""
    left = peaks[np.argsort(-peaks[:, 0], kind="stable")]
    kept: list[np.ndarray] = []
    while len(kept) < SHOWN and len(left) and not np.isnan(left[0, 0]):
        kept.append(left[0])
        left = left[np.abs(left[:, 1:3] - left[0, 1:3]).max(axis=1) > APART]
    return np.reshape(kept, (-1, peaks.shape[1]))


def about_detections(report: Report) -> list[dict[str, Any]]:
    if not isinstance(report, ScoreReport):
        return []
    return [_band(report, name) for name, peaks in report.peaks.items() if len(peaks)]


def _band(report: ScoreReport, name: str) -> dict[str, Any]:
    peaks, grid = report.peaks[name], report.grid
    axis, target = BandAxis(report), np.array(report.spectra.get(name, report.mean * np.nan), float)
    spectra, low, high, target = map(
        axis.with_gaps, (peaks[:, 3:], report.mean - report.spread, report.mean + report.spread, target)
    )
    least, most = usual = usual_range(np.vstack([low, high, target]))
    # A detection may be one for its odd bands, so those are cut off only where the background's are.
    plain = spectra[:, (low >= least) & (high <= most)]
    x, chart = axis.x, Chart(260, 160, (axis.title, axis.x), ("", np.append(plain, usual)))
    digits = 6 if grid.crs and grid.crs.is_geographic else 1
    rows = [
        {
            "score": score,
            "row": int(row),
            "column": int(column),
            "across": (column + 0.5) / grid.width,
            "down": (row + 0.5) / grid.height,
            "place": grid.transform
            and [f"{value:.{digits}f}" for value in through(grid.transform, column + 0.5, row + 0.5)],
            "line": chart.line(x, spectrum),
        }
        for (score, row, column), spectrum in zip(peaks[:, :3].tolist(), spectra, strict=True)
    ]
    lines = {"mean": chart.line(x, (low + high) / 2), "spread": chart.ribbon(x, low, high)}
    return {
        "name": name,
        "apart": APART,
        "chart": chart,
        "rows": rows,
        "target": chart.line(x, target),
    } | lines

"""The geometry of the report's charts, which its template draws as SVG.

Importing matplotlib alone would take longer than making the whole page.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

MARGINS = {"left": 48, "right": 12, "top": 8, "bottom": 36}


@dataclass(frozen=True)
class Axis:
    """A linear scale from the values `low`..`high` to the drawing's `start`..`end`.

    It is `whole` if it counts something, such as bands.
    """

    title: str
    low: float
    high: float
    start: float
    end: float
    whole: bool = False

    @classmethod
    def over(cls, title: str, values: np.ndarray, start: float, end: float) -> Axis:
        finite = np.asarray(values, float)[np.isfinite(values)]
        low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
        if low == high:
            low, high = low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1)
        return cls(title, low, high, start, end, finite.size > 2 and bool((finite % 1 == 0).all()))

    def place(self, values: np.ndarray) -> np.ndarray:
        return self.start + (values - self.low) / (self.high - self.low) * (self.end - self.start)

    def ticks(self) -> list[tuple[float, str]]:
        """The place and label of each tick."""
        room = 55 if self.end > self.start else 36
        step = round_number((self.high - self.low) / max(abs(self.end - self.start) / room, 5), up=True)
        step = max(step, self.whole)
        values = np.arange(np.ceil(self.low / step), np.floor(self.high / step) + 1) * step + 0.0
        return [
            (round(place, 1), f"{value:g}") for place, value in zip(self.place(values), values, strict=True)
        ]


class Chart:
    """A drawing of `width` × `height` whose axes span the finite values of `x` and `y`."""

    def __init__(self, width: int, height: int, x: tuple[str, np.ndarray], y: tuple[str, np.ndarray]) -> None:
        self.width, self.height = width, height
        self.x = Axis.over(*x, MARGINS["left"] + 10 * bool(y[0]), width - MARGINS["right"])
        self.y = Axis.over(*y, height - MARGINS["bottom"], MARGINS["top"])

    def line(self, x: np.ndarray, y: np.ndarray) -> str:
        """SVG path data, broken wherever `y` is not finite."""
        # "h0" lets a round line cap show a point that stands alone.
        return "".join(f"M{self._points(x[run], y[run])}h0" for run in _finite_runs(y))

    def ribbon(self, x: np.ndarray, low: np.ndarray, high: np.ndarray) -> str:
        return "".join(
            f"M{self._points(x[run], low[run])} {self._points(x[run][::-1], high[run][::-1])}Z"
            for run in _finite_runs(low + high)
        )

    def _points(self, x: np.ndarray, y: np.ndarray) -> str:
        """What lies beyond the y axis runs to the edge of the drawing's frame."""
        heights = self.y.place(y).clip(0, self.y.start)
        return " ".join(map("{:.1f},{:.1f}".format, self.x.place(x).tolist(), heights.tolist()))


def histogram(title: str, values: np.ndarray, low: float, high: float) -> dict[str, Any]:
    """A `chart` and its `bars`. Values beyond `low` and `high` count in the bars at the ends."""
    counts, edges = np.histogram(values.astype(float).clip(low, high), 40, (low, high))
    x, y = np.repeat(edges, 2)[1:-1], np.repeat(100 * counts / values.size, 2)
    chart = Chart(520, 300, (title, x), ("Pixels (%)", np.append(y, 0)))
    return {"chart": chart, "bars": chart.ribbon(x, 0 * y, y)}


def round_number(value: float, up: bool = False) -> float:
    """The nearest of 1, 2, 5, 10, 20... (and their tenths) below `value`, or above it."""
    steps = 10 ** np.floor(np.log10(value)) * np.array([0.5, 1, 2, 5, 10])
    return float(steps[steps >= value][0] if up else steps[steps <= value][-1])


def with_gaps(numbers: np.ndarray, positions: np.ndarray, *spectra: np.ndarray) -> list[np.ndarray]:
    """`positions` and `spectra` (..., bands), with NaN put in wherever a line must not be drawn.

    That is where band numbers are skipped, where wavelengths turn back (two detectors overlap), and
    where they jump (the file itself left bands out).
    """
    steps = np.diff(positions)
    usual = np.median(steps) if steps.size else 0
    # The step is compared with its neighbours', since detectors differ in their sampling.
    padded = np.abs(np.concatenate([[usual], steps, [usual]]))
    jumps = np.abs(steps) > 2.5 * np.maximum(np.maximum(padded[:-2], padded[2:]), abs(usual))
    breaks = np.flatnonzero((np.abs(np.diff(numbers.astype(int))) != 1) | (steps * usual < 0) | jumps) + 1
    return [np.insert(np.asarray(values, float), breaks, np.nan, axis=-1) for values in (positions, *spectra)]


def _finite_runs(values: np.ndarray) -> list[slice]:
    edges = np.flatnonzero(np.diff(np.isfinite(values), prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2)]

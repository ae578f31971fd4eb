"""What a report shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hsitools.grid import Grid
from hsitools.legend import Legend
from hsitools.reports.composite import Composite

SIDE = 800
"""The most pixels along a side of the pictures."""
MOST_BANDS = 12
"""How many bands of values are pictured."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Report:
    """What every report shows. Pictures (h, w) are thinned to at most `SIDE` pixels a side.

    Attributes:
        title: The page's heading, such as the scene's name.
        grid: The full-size map's grid.
        image: The three bands (h, w, 3) of the scene's `composite`, unstretched, NaN at nodata.
            None if there is no scene, and then there are no bands.
        band_numbers: The kept bands' numbers in the scene, from 1.
        wavelengths: Their centres in nanometres, where known.
        spectra: The library spectra or endmembers that the model keeps, on those bands, by name.
        curves: Training curves, by name.
        notes: The lines of the run's summary.
        validation: `Validation.as_dict()` of a supervised run.
        command: The command that made the map.
        versions: The version of each package that had a part in it.
        key: Identifies the run, as `<meta name="hsitools-key">`.
    """

    title: str
    grid: Grid
    image: np.ndarray | None
    band_numbers: np.ndarray
    wavelengths: np.ndarray | None
    spectra: dict[str, list[float | None]] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    validation: dict[str, Any] | None = None
    command: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    key: str = ""

    @property
    def composite(self) -> Composite:
        return Composite.choose(self.wavelengths, len(self.band_numbers))


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassReport(Report):
    """The report on a map of classes.

    Attributes:
        legend: The map's classes.
        counts: Pixels of each class in the full-size map, in the legend's order.
        labels: The map's values (h, w).
        confidence: The probability of each pixel's class (h, w), NaN at nodata.
        mean: Each class's mean spectrum (classes, bands); NaN for a class with no sampled pixel.
        spread: Its standard deviation, likewise.
        measure: The name and unit of `confidence`, where that is no probability.
        depths: Whether the `spectra` are band depths, and were matched as such.
        zero: The value here of the class that is 0 in the map's file, if one is.
    """

    legend: Legend
    counts: np.ndarray
    labels: np.ndarray
    confidence: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    measure: Sequence[str] | None = None
    depths: bool = False
    zero: int | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class ValueReport(Report):
    """The report on a raster of values.

    Attributes:
        bands: Each band's name, unit and statistics, as in the run's summary.
        values: Up to `MOST_BANDS` of them (h, w, band), NaN at nodata.
    """

    bands: list[dict[str, Any]]
    values: np.ndarray

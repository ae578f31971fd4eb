"""What the report's charts of spectra share, and those spectra as a table to download."""

from __future__ import annotations

import base64
import csv
import io
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from hsitools.io.files.tables import protect
from hsitools.reports.charts import Chart, with_gaps

if TYPE_CHECKING:
    from hsitools.reports.report import Report

MANY_BANDS = 20


class BandAxis:
    """A report's bands along an axis: their wavelengths, or else their numbers. `x` has NaN at the gaps."""

    def __init__(self, report: Report) -> None:
        self._numbers, self._wavelengths = np.asarray(report.band_numbers), report.wavelengths
        self._positions = np.asarray(
            self._numbers if report.wavelengths is None else report.wavelengths, float
        )
        self.title = "Band" if report.wavelengths is None else "Wavelength (nm)"
        (self.x,) = with_gaps(self._numbers, self._positions)

    def with_gaps(self, spectra: np.ndarray) -> np.ndarray:
        return with_gaps(self._numbers, self._positions, spectra)[1]

    def chart(self, width: int, height: int, title: str, spectra: np.ndarray) -> Chart:
        return Chart(width, height, (self.title, self.x), (title, usual_range(spectra)))

    def table(self, names: Sequence[str], spectra: np.ndarray, spread: np.ndarray | None = None) -> str:
        """The address of a CSV file that holds the spectra and reads back as a library."""
        if self._wavelengths is None:
            headings = [f"band_{number}" for number in self._numbers]
        else:
            headings = [np.format_float_positional(centre, 6, trim="-") for centre in self._wavelengths]
        if spread is not None:
            headings, spectra = (
                [*(f"sd_{band}" for band in headings), *headings],
                np.hstack([spread, spectra]),
            )
        table = csv.writer(text := io.StringIO())
        table.writerow(["name", *headings])
        for name, spectrum in zip(names, spectra, strict=True):
            if np.isfinite(spectrum).any():
                table.writerow(
                    [protect(name), *(f"{value:.6g}" * (value == value) for value in spectrum.tolist())]
                )
        return (
            "data:text/csv;base64,"
            + base64.b64encode(text.getvalue().encode("utf-8-sig", "replace")).decode()
        )


def usual_range(spectra: np.ndarray) -> np.ndarray:
    """The least and most of spectra (..., band), leaving out odd bands that would flatten all the others.

    Up to a twentieth of the bands can be odd at either end. Among a few broad bands one may well stand out,
    as the near infrared of plants does, so there it must do so by much more.
    """
    table = spectra.reshape(-1, spectra.shape[-1])
    table = np.where(np.isfinite(table), table, np.nan)
    lows, highs = (np.sort(ends[~np.isnan(ends)]) for ends in (np.fmin.reduce(table), np.fmax.reduce(table)))
    if len(lows) < 5:
        return np.append(lows, highs)
    odd = max(len(lows) // MANY_BANDS, 1)
    low, high = lows[odd], highs[-1 - odd]
    reach = (high - low) * (0.5 if len(lows) >= MANY_BANDS else 8) or np.inf
    return np.array([lows[lows >= low - reach][0], highs[highs <= high + reach][-1]])


def mean_and_spread(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the number, the sum and the sum of squares (3, ...)."""
    count, total, squares = moments
    with np.errstate(invalid="ignore"):
        mean = total / count
        return mean, np.sqrt(np.maximum(squares / count - mean**2, 0))

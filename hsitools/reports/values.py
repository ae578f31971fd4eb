"""The pictures and charts about a raster of values."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools.reports.charts import histogram
from hsitools.reports.composite import span
from hsitools.reports.fractions import about_fractions
from hsitools.reports.pictures import ramped

if TYPE_CHECKING:
    from hsitools.reports.report import ValueReport


def about_values(report: ValueReport) -> dict[str, Any]:
    planes = zip(report.bands, np.moveaxis(report.values, 2, 0), strict=False)
    return {
        "panels": [_panel(band, plane) for band, plane in planes if np.isfinite(plane).any()],
        "fractions": about_fractions(report),
    }


def _panel(band: dict[str, Any], plane: np.ndarray) -> dict[str, Any]:
    """The ramp spans the 1st to the 99th percentile, so that a few odd pixels do not flatten the rest."""
    known = plane[np.isfinite(plane)]
    low, high = span(known, (1, 99))
    title = band["name"] + f" ({band['unit']})" * bool(band["unit"])
    return histogram(title, known, low, high) | {
        "title": title,
        "low": low,
        "high": high,
        "picture": ramped(plane, low, high),
    }

"""The section about materials: the area that each covers, and its spectrum."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools.colors import class_colors
from hsitools.maps.area import AreaUnit
from hsitools.reports.spectra import BandAxis

if TYPE_CHECKING:
    from hsitools.reports.report import ValueReport

MOST_SPECTRA = 16


def areas(bands: list[dict[str, Any]]) -> list[str]:
    """The areas of bands of fractions, all in the unit that suits their total."""
    placed = all(band["area_ha"] is not None for band in bands)
    sizes = [band["area_ha" if placed else "area_pixels"] for band in bands]
    unit = AreaUnit.suiting(sum(sizes) if placed else None)
    sizes = [size * unit.per_hectare for size in sizes]
    # Five digits of the total, and at least one decimal: a laboratory's scene covers less than a m².
    decimals = max(1, 4 - int(np.floor(np.log10(sum(sizes) or 1))))
    return [f"{size:,.{decimals}f} {unit.name}" for size in sizes]


def about_fractions(report: ValueReport) -> dict[str, Any] | None:
    """None unless some bands are fractions. Only the commonest materials' spectra are drawn."""
    if not (bands := [band for band in report.bands if "area_pixels" in band]):
        return None
    largest = max(band["area_pixels"] for band in bands) or 1
    rows = [
        {"name": band["name"], "area": area, "share": band["mean"], "bar": band["area_pixels"] / largest}
        for band, area in zip(bands, areas(bands), strict=True)
    ]
    known = [row for row in rows if row["name"] in report.spectra]
    drawn = sorted(known, key=lambda row: -row["bar"])[:MOST_SPECTRA]
    if not drawn:
        return {"rows": rows, "chart": None}
    axis, names = BandAxis(report), [row["name"] for row in drawn]
    spectra = np.array([report.spectra[name] for name in names], float)
    chart = axis.chart(1060, 340, "Pixel value", spectra)
    for row, color, spectrum in zip(drawn, class_colors(names), axis.with_gaps(spectra), strict=True):
        row |= {"color": color, "line": chart.line(axis.x, spectrum)}
    return {
        "rows": rows,
        "chart": chart,
        "drawn": drawn,
        "known": len(known),
        "table": axis.table(names, spectra),
    }

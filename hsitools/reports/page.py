"""One self-contained HTML page about a map."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np

from hsitools.colors import RAMP
from hsitools.io.files.atomic import PathLike, replacing
from hsitools.maps.area import HECTARE, PixelAreas
from hsitools.reports.charts import Chart, round_number
from hsitools.reports.classes import about_classes
from hsitools.reports.detections import about_detections
from hsitools.reports.pictures import photograph
from hsitools.reports.regression import about_regression
from hsitools.reports.report import ClassReport, ValueReport
from hsitools.reports.values import about_values
from hsitools.wording import figure

if TYPE_CHECKING:
    from hsitools.grid import Grid

CURVE_POINTS = 500


def write_report(path: PathLike, report: ClassReport | ValueReport) -> None:
    areas = PixelAreas.of(report.grid)
    if isinstance(report, ClassReport):
        page, about = "classes", about_classes(report, areas)
    else:
        page, about = "values", about_values(report)
    write_page(
        path,
        page,
        **about,
        report=report,
        detections=about_detections(report),
        regression=about_regression(report.validation),
        frame=frame_of(report.grid, areas),
        photograph=None if report.image is None else photograph(report.composite.picture(report.image)),
        thinned=report.labels.shape if isinstance(report, ClassReport) else report.values.shape[:2],
        curves=[_curve(name, values) for name, values in report.curves.items() if len(values) > 1],
    )


def write_page(path: PathLike, template: str, **about: Any) -> None:
    """Write a page, replacing any at `path`. It has no scripts and loads nothing."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hsitools.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "count": "{:,}".format,
        "percent": _percent,
        "figure": figure,
    }
    page = environment.get_template(f"{template}.html.jinja").render(**about, ramp=RAMP)
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")


def _percent(share: float | None) -> str:
    if share is None or not math.isfinite(share):
        return "–"
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def frame_of(grid: Grid, areas: PixelAreas | None) -> dict[str, Any]:
    """How pictures are shown: their shape on the ground, a scale bar, and the way to grid north."""
    frame: dict[str, Any] = {"aspect": grid.width / grid.height, "flip": False, "bar": None, "crs": None}
    if grid.transform is None:
        return frame
    a, b, _, d, e, _ = grid.transform[:6]
    shrink = 1.0
    if areas and grid.crs and grid.crs.is_geographic:
        latitude = grid.transform.f + (d * grid.width + e * grid.height) / 2
        shrink = math.cos(latitude * grid.crs.units_factor[1])
        a, b = a * shrink, b * shrink
    across, down, determinant = math.hypot(a, d), math.hypot(b, e), a * e - b * d
    if not determinant:
        return frame
    # Rows that run south to north would show the ground mirrored.
    frame |= {"aspect": frame["aspect"] * across / down, "flip": determinant > 0}
    if areas and grid.crs:
        centre = areas.at(np.array([grid.height // 2]), np.array([grid.width // 2])).item()
        metres = math.sqrt(centre * HECTARE / abs(determinant))
        frame |= {
            "crs": grid.crs.to_wkt().split('"')[1],
            "pixel": f"{across * metres:.3g} × {down * metres:.3g} m",
            "metres": metres * shrink,  # To one unit of x.
            "across": across * metres,  # To one column.
            "north": math.degrees(math.atan2(d / across, a / across)),
        }
        if width := across * metres * grid.width:
            length = round_number(width / 3)
            frame["bar"] = {"share": length / width, "label": distance(length)}
    return frame


def distance(metres: float) -> str:
    unit, size = ("km", 1000) if metres >= 1000 else ("m", 1) if metres >= 1 else ("mm", 0.001)
    return f"{metres / size:g} {unit}"


def _curve(name: str, values: list[float]) -> dict[str, Any]:
    steps = np.unique(np.linspace(0, len(values) - 1, CURVE_POINTS).round().astype(int))
    x, y = steps + 1.0, np.asarray(values, float)[steps]
    chart = Chart(345, 200, ("Step", x), ("", y))
    return {"name": name, "chart": chart, "line": chart.line(x, y)}

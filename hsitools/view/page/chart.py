"""The spectrum of the clicked pixel or of the picked class, and what it is compared with."""

from __future__ import annotations

import numpy as np
from bokeh.models import (
    BasicTicker,
    BoxZoomTool,
    ColumnDataSource,
    CustomJS,
    DataRange1d,
    HoverTool,
    ResetTool,
    WheelZoomTool,
)
from bokeh.plotting import figure

from hsitools.reports.charts import with_gaps
from hsitools.view.curves import PIXEL, Curve, curves_of, describe_pixel
from hsitools.view.page.part import Part, html, row, text
from hsitools.view.session import Session

DETECTORS = 4
FEW_BANDS = 20
INK, FAINT = "#5b6572", "#e8ebef"


class Chart(Part):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        # Sorting would turn the overlap of two detectors into a zigzag.
        backwards = np.count_nonzero(np.diff(session.spectra.axis) < 0)
        self.order = np.argsort(session.spectra.axis) if backwards > DETECTORS else slice(None)
        self.lines = ColumnDataSource(
            {key: [] for key in ("xs", "ys", "color", "width", "dash")}, name="curves"
        )
        self.spread = ColumnDataSource({"xs": [], "ys": [], "color": []})
        self.drawn: object = None
        axis, in_nm = session.spectra.axis, session.scene.wavelengths is not None
        box, wheel = BoxZoomTool(), WheelZoomTool(dimensions="width", visible=False)
        plot = figure(
            x_range=DataRange1d(range_padding=0.02),
            y_range=DataRange1d(only_visible=True),
            tools=[box, wheel, ResetTool()],
            active_drag=box,
            active_scroll=wheel,
            toolbar_location="right",
            sizing_mode="stretch_both",
            x_axis_label="Wavelength (nm)" if in_nm else "Band",
            outline_line_color=None,
            min_border_left=52,
        )
        plot.toolbar.logo = None
        plot.xaxis.ticker = BasicTicker(min_interval=1)
        plot.grid.grid_line_color = FAINT
        for side in plot.axis:
            side.update(
                axis_line_color=FAINT,
                major_tick_line_color=None,
                minor_tick_line_color=None,
                major_label_text_color=INK,
                axis_label_text_color=INK,
                axis_label_text_font_style="normal",
                axis_label_text_font_size="11px",
                axis_label_standoff=2,
            )
        # The axes are there before any spectrum is.
        self.frame = plot.line([axis.min(), axis.max()], [0, 1], line_alpha=0)
        plot.patches("xs", "ys", source=self.spread, color="color", fill_alpha=0.18, line_color=None)
        lines = plot.multi_line(
            "xs", "ys", source=self.lines, color="color", line_width="width", line_dash="dash"
        )
        self.dots = ColumnDataSource({"x": [], "y": []})
        plot.scatter("x", "y", source=self.dots, size=5, color=PIXEL)
        tips = [("nm" if in_nm else "Band", "$snap_x{0.[0]}"), ("Value", "$snap_y")]
        plot.add_tools(
            HoverTool(renderers=[lines], tooltips=tips, line_policy="nearest", visible=False, limit=1)
        )
        self.title, self.key = text("pixel", align="center"), text()
        switches = [
            self.switch(name, label)
            for name, label in (("continuum", "Remove continuum"), ("bad", "Bad bands"))
        ]
        # Removing the continuum changes the scale, which a zoom would otherwise keep.
        switches[0].js_on_change("active", CustomJS(args={"plot": plot}, code="plot.reset.emit()"))
        self.roots = {
            "chart": plot,
            "chart_bar": row(self.title, *switches, spacing=14),
            "chart_key": self.key,
        }

    def update(self) -> None:
        session = self.session
        continuum, bad = session.settings["continuum"], session.settings["bad"]
        curves = curves_of(session, continuum, bad)
        self.title.text = html("pixel", describe_pixel(session))
        self.key.text = html("curves", [curve for curve in curves if curve.name])
        if self.drawn == (drawn := [(curve.color, curve.style, curve.values.tobytes()) for curve in curves]):
            return
        self.drawn = drawn
        behind = curves[::-1]
        axis, *values = self._broken(*(curve.values for curve in behind))
        self.lines.data = {
            "xs": [axis] * len(curves),
            "ys": values,
            "color": [curve.color for curve in behind],
            "width": [2 if curve.style == "bold" else 1.3 for curve in behind],
            "dash": ["dashed" if curve.style == "dashed" else "solid" for curve in behind],
        }
        self.frame.visible = not curves
        if len(axis) < FEW_BANDS:
            dotted = bool(curves and session.pixel)
            self.dots.data = {"x": axis, "y": values[-1]} if dotted else {"x": [], "y": []}
        areas = [(*area, curve.color) for curve in curves for area in self._areas(curve)]
        self.spread.data = {key: [area[at] for area in areas] for at, key in enumerate(("xs", "ys", "color"))}

    def _broken(self, *spectra: np.ndarray) -> list[np.ndarray]:
        """The axis and these spectra, with a gap wherever the wavelengths jump or turn back."""
        axis = self.session.spectra.axis
        return with_gaps(np.arange(len(axis)), *(values[self.order] for values in (axis, *spectra)))

    def _areas(self, curve: Curve) -> list[tuple[np.ndarray, np.ndarray]]:
        """The outline of one deviation to each side, for each run of bands that have values."""
        if curve.deviation is None:
            return []
        x, y, deviation = self._broken(curve.values, curve.deviation)
        return [
            (np.append(x[run], x[run][::-1]), np.append((y + deviation)[run], (y - deviation)[run][::-1]))
            for run in np.ma.clump_unmasked(np.ma.masked_invalid(y + deviation))
        ]

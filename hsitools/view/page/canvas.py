"""The scene with all that lies on it, and the tools that act there."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import shapely
from bokeh import events
from bokeh.models import ColumnDataSource, LassoSelectTool, PanTool, Range1d, WheelZoomTool
from bokeh.models.widgets import RadioButtonGroup
from bokeh.plotting import figure

from hsitools.colors import hex_color
from hsitools.reports.pictures import RAMP
from hsitools.view.drawing import Shape
from hsitools.view.layers import ValueLayer
from hsitools.view.page.part import Part, html, row, text
from hsitools.view.painter import BACKGROUND, Painter, Picture, Wish
from hsitools.view.session import Session
from hsitools.view.viewport import Viewport, north, scale_bar

TOOLS = {
    "Inspect": "",
    "Polygon": "Click the corners, and then the first or the last again.",
    "Lasso": "Drag around an area.",
    "Assign": "Click a polygon to give it this class.",
    "Erase": "Click a polygon to remove it.",
}
NAMING = ("Polygon", "Lasso", "Assign")
"""The tools that need a class, which is chosen in the sidebar's `DRAWING_TAB`."""
DRAWING_TAB = 1
NEAR = 7
"""Pixels of the screen within which a click hits a corner or a shape."""
SIDES = ("inner_width", "inner_height")
USUAL_SIZE = (1200, 600)
COLUMNS = ("image", "x", "y", "dw", "dh", "step", "complete")


class Canvas(Part):
    """`soon` has a function called where it may change the widgets."""

    def __init__(self, session: Session, soon: Callable[[Callable[[], None]], None]) -> None:
        super().__init__(session)
        self.viewport: Viewport | None = None
        self.pictures: dict[str, Picture | None] = {}
        self.started = False
        self.unsent: set[str] = set()
        self.size: dict[str, int] = {}
        self.shapes: tuple[Shape, ...] | None = None
        self.painter = Painter(session.tiles, lambda changed: soon(partial(self.show, changed)), session.fail)
        self.pan, self.lasso = PanTool(), LassoSelectTool(renderers=[], continuous=False, persistent=False)
        wheel = WheelZoomTool(maintain_focus=False, zoom_on_axis=False)
        self.plot = plot = figure(
            x_range=Range1d(start=0, end=1),
            y_range=Range1d(start=1, end=0),
            tools=[self.pan, self.lasso, wheel],
            active_scroll=wheel,
            toolbar_location=None,
            x_axis_type=None,
            y_axis_type=None,
            sizing_mode="stretch_both",
            min_border=0,
            outline_line_color=None,
            background_fill_color=hex_color(BACKGROUND),
            border_fill_color=hex_color(BACKGROUND),
            context_menu=None,
            lod_threshold=None,
            # Otherwise the browser waits half a second before it reports a turn of the wheel.
            lod_interval=0,
        )
        self.sources = {
            name: ColumnDataSource({key: [] for key in COLUMNS}, name=name)
            for name in ("backdrop", "scene", "layer")
        }
        *_, self.layer = (
            plot.image_rgba("image", "x", "y", "dw", "dh", source=source) for source in self.sources.values()
        )
        self._add_marks()
        for event in (events.Tap, events.DoubleTap, events.PressUp):
            # Any two clicks in quick succession are a double tap, and a slow one is a press.
            plot.on_event(event, lambda event: session.attempt(partial(self.click, (event.x, event.y))))
        plot.on_event(events.SelectionGeometry, lambda event: session.attempt(partial(self.encircle, event)))
        plot.on_event(events.RangesUpdate, self.moved)
        for side in SIDES:
            plot.on_change(side, self.resized)

        self.tools = self.setting(RadioButtonGroup(name="tool", labels=list(TOOLS), active=0), "active")
        self.on(self.tools, "active", self.ask_for_class)
        self.undo = self.button("Undo", session.drawing.undo)
        self.hint, self.key = text(sizing_mode=None), text(sizing_mode=None)
        local = self.switch("local", "Stretch to view")
        zooms = [
            self.button("−", partial(self.zoom, 1 / 2), width=32),
            self.button("+", partial(self.zoom, 2), width=32),
            self.button("Fit", self.fit),
        ]
        self.roots = {
            "canvas": plot,
            "tools": row(self.tools, self.undo, sizing_mode=None),
            "zooms": row(local, *zooms, sizing_mode=None),
            "hint": self.hint,
            "key": self.key,
        }

    def _add_marks(self) -> None:
        plot, grid = self.plot, self.session.scene.grid
        plot.quad(0, grid.width, 0, grid.height, fill_color=None, line_color="#39414d")
        self.polygons = ColumnDataSource({"xs": [], "ys": [], "color": []}, name="polygons")
        self.draft, self.cursor, self.kept = (ColumnDataSource({"x": [], "y": []}) for _ in range(3))
        self.draft.name = "draft"
        plot.multi_polygons(
            "xs", "ys", source=self.polygons, fill_color=None, line_color="white", line_width=3.5
        )
        plot.multi_polygons("xs", "ys", source=self.polygons, color="color", fill_alpha=0.2, line_width=2)
        # What a click changes lies on a canvas of its own, so that the pictures are not drawn again.
        plot.line("x", "y", source=self.draft, color="white", line_width=2, level="overlay")
        dots = partial(
            plot.scatter, "x", "y", size=8, fill_color="white", line_color="black", level="overlay"
        )
        dots(source=self.draft)
        dots(source=self.kept, marker="diamond")
        for color, width in (("black", 4), ("white", 2)):
            dots(source=self.cursor, size=15, fill_color=None, line_color=color, line_width=width)

    @property
    def tool(self) -> str:
        return list(TOOLS)[self.session.settings["tool"]]

    def ask_for_class(self, _: int) -> None:
        if self.tool in NAMING and not self.session.drawing.name:
            self.session.settings["tabs"] = DRAWING_TAB

    def update(self) -> None:
        session, drawing = self.session, self.session.drawing
        self.undo.disabled = not drawing.can_undo
        self.plot.toolbar.active_drag = self.lasso if self.tool == "Lasso" else self.pan
        named = drawing.name if self.tool in NAMING else ""
        self.hint.text = html("hint", TOOLS[self.tool], named, drawing.colors.get(named))
        settings = session.settings
        self.layer.glyph.global_alpha = settings.get("opacity", 70) / 100 * settings.get("visible", True)
        if self.shapes is not drawing.shapes:
            self.shapes = drawing.shapes
            xs, ys = ([_rings(shape.geometry, axis) for shape in self.shapes] for axis in (0, 1))
            self.polygons.data = {"xs": xs, "ys": ys, "color": [drawing.colors[s.name] for s in self.shapes]}
        _mark(self.draft, drawing.draft)
        for source, spectra in ((self.cursor, filter(None, [session.pixel])), (self.kept, session.collected)):
            _mark(source, [(one.column + 0.5, one.row + 0.5) for one in spectra])
        self.request()

    def request(self) -> None:
        session, layer, classes = self.session, self.session.layer, self.session.classes
        # Reading starts before the browser has said how large the canvas is.
        viewport = self.viewport or session.viewport or Viewport.fitting(session.scene.grid, *USUAL_SIZE)
        palette = classes.palette(session.alone).tobytes() if classes else None
        local = viewport.seen if session.settings["local"] else None
        self.painter.want(
            Wish(
                session.look, viewport.window, viewport.step, layer.pixels if layer else None, palette, local
            )
        )
        self._update_key()

    def show(self, changed: dict[str, Picture | None]) -> None:
        self.pictures |= changed
        self.unsent |= changed.keys()
        if self.viewport is None:
            return
        while self.unsent:
            cells: list[Any] = []
            if picture := self.pictures[name := self.unsent.pop()]:
                image, (top, left, _, _), step = (
                    picture.rgba.view(np.uint32)[..., 0],
                    picture.window,
                    picture.step,
                )
                cells = [
                    image,
                    left,
                    top,
                    image.shape[1] * step,
                    image.shape[0] * step,
                    step,
                    picture.complete,
                ]
            self.sources[name].data = {key: cells[at : at + 1] for at, key in enumerate(COLUMNS)}
        self._update_key()
        if any(self.pictures.values()) and not self.started:
            self.started = True
            self.session.start()

    def _update_key(self) -> None:
        look, layer, ramps = self.session.look, self.session.layer, []
        titles = {"scene": look.formula, "layer": isinstance(layer, ValueLayer) and layer.title}
        for name, title in titles.items():
            if title and (picture := self.pictures.get(name)) and picture.limits:
                ramps.append((title, picture.limits[0][0], picture.limits[1][0]))
        loading = any(picture and not picture.complete for picture in self.pictures.values())
        bar = self.viewport and scale_bar(self.viewport)
        self.key.text = html("key", ramps, RAMP, bar, north(self.session.scene.grid), loading)

    def resized(self, side: str, old: int, new: int) -> None:
        self.size[side] = new
        width, height = (self.size.get(side, 0) for side in SIDES)
        if min(width, height) > 0:
            before = self.viewport or self.session.viewport
            if before is None or before == Viewport.fitting(before.grid, before.width, before.height):
                self.go(Viewport.fitting(self.session.scene.grid, width, height))
            else:
                self.go(replace(before, width=width, height=height))
            self.show({})

    def zoom(self, factor: float) -> None:
        if self.viewport:
            self.go(self.viewport.zoomed(factor))

    def fit(self) -> None:
        if old := self.viewport:
            self.go(Viewport.fitting(old.grid, old.width, old.height))

    def go(self, viewport: Viewport) -> None:
        for axis, (start, end) in ((self.plot.x_range, viewport.columns), (self.plot.y_range, viewport.rows)):
            axis.update(start=start, end=end)
        self.session.viewport = self.viewport = viewport
        self.request()

    def moved(self, event: Any) -> None:
        """The browser has panned or zoomed by itself."""
        x0, x1, y0, y1 = event.x0, event.x1, event.y0, event.y1
        if (old := self.viewport) and not np.allclose([x0, x1, y0, y1], [*old.columns, *old.rows]):
            viewport = replace(old, x=(x0 + x1) / 2, y=(y0 + y1) / 2, scale=(x1 - x0) / old.width)
            self.session.viewport = self.viewport = viewport
            self.request()

    def click(self, point: tuple[float, float]) -> None:
        session, drawing = self.session, self.session.drawing
        if self.viewport is None or not np.isfinite(np.array(point, float)).all():
            return
        if session.message.kind == "error":
            session.say()
        actions = {"Polygon": drawing.click, "Assign": drawing.assign, "Erase": drawing.erase}
        if self.tool in actions:
            actions[self.tool](point, NEAR * self.viewport.scale)
        else:
            session.later(partial(session.probe, math.floor(point[1]), math.floor(point[0])), quick=True)

    def encircle(self, event: events.SelectionGeometry) -> None:
        if event.final and event.geometry and event.geometry["type"] == "poly":
            self.session.drawing.add(list(zip(event.geometry["x"], event.geometry["y"], strict=True)))


def _mark(source: ColumnDataSource, points: list[tuple[float, float]]) -> None:
    if source.data != (data := {"x": [x for x, _ in points], "y": [y for _, y in points]}):
        source.data = data


def _rings(geometry: shapely.Geometry, axis: int) -> list[list[list[float]]]:
    """Of each part, the x or y along its outline and its holes. Points and lines are a pixel wide."""
    parts = shapely.get_parts(geometry if geometry.area else geometry.buffer(0.5, quad_segs=3))
    return [[list(ring.xy[axis]) for ring in shapely.get_rings(part)] for part in parts if part.area]

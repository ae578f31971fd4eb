"""One page, put together from its parts."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from bokeh.document import Document
from bokeh.models import InlineStyleSheet, Model
from bokeh.models.ui import UIElement
from bokeh.models.widgets import Widget

from hsitools.io.labels.reproject import crs_name
from hsitools.view.page.canvas import Canvas
from hsitools.view.page.chart import Chart
from hsitools.view.page.part import TEMPLATES, Part
from hsitools.view.page.sidebar import Sidebar
from hsitools.view.page.status import Status
from hsitools.view.page.top_bar import TopBar
from hsitools.view.session import Session
from hsitools.wording import printable

LAG_MS = 80
TIPS = {
    "look": "How to show the scene",
    "formula": "An index by name, or a formula of wavelengths (R800) and bands (B12)",
    "local": "Stretch by the pixels in view, instead of by the whole scene",
    "map": "The map on top: one that was made here, or any GeoTIFF of the folder",
    "opacity": "Opacity of the map",
    "bad": "Also show the bands that the methods leave out",
    "map file": "The name of the finished map",
    "sieve": "Smaller patches join their largest neighbour",
    "paint": "Give the pixels in each polygon its class",
    "clusters": "How many clusters to find",
    "spatial": "Smooth the scene first, as much as the held-out polygons favour (--spatial)",
    "polygon file": "The name of the GeoPackage",
    "field": "The field that holds the class",
    "library file": "The name of the library",
}
"""The tooltips, by the widget's name."""


def build_page(session: Session, document: Document) -> None:
    page = Page(session, document)
    document.on_session_destroyed(lambda _: page.close())


class Page:
    def __init__(self, session: Session, document: Document) -> None:
        self.session, self.document, self._due = session, document, threading.Event()
        self.loop = asyncio.get_running_loop()
        self.style = InlineStyleSheet(css=TEMPLATES.get_template("widgets.css").render())
        session.listeners.add(self.notify)
        self.canvas = Canvas(session, self.soon)
        self.parts: list[Part] = [
            self.canvas,
            Chart(session),
            TopBar(session),
            Sidebar(session, self.styled, lambda: self.canvas.started or session.message.kind == "error"),
            Status(session),
        ]
        scene = session.scene
        title = printable(Path(scene.name).name)
        document.title, document.template = f"{title} · hsitools", TEMPLATES.get_template("page.html.jinja")
        document.template_variables.update(scene=scene, name=title, crs=crs_name(scene.grid.crs))
        # Otherwise Bokeh goes through every model again for each root.
        with document.models.freeze():
            for part in self.parts:
                part.refresh()
                for name, root in part.roots.items():
                    root.name = name
                    document.add_root(self.styled(root))

    def styled(self, model: Model) -> Model:
        """Each widget has a shadow DOM, which the page's own style does not reach."""
        for element in model.references():
            if isinstance(element, UIElement) and self.style not in element.stylesheets:
                element.stylesheets = [self.style, *element.stylesheets]
                if isinstance(element, Widget):
                    element.margin = 0
                if element.name in TIPS:
                    element.html_attributes = {"title": TIPS[element.name]}
        return model

    def soon(self, action: Callable[[], None]) -> None:
        """From any thread: have `action` called where it may change the widgets."""

        def schedule() -> None:
            if self.notify in self.session.listeners:
                self.document.add_next_tick_callback(action)

        # The server may have closed meanwhile.
        with suppress(RuntimeError):
            self.loop.call_soon_threadsafe(schedule)

    def notify(self) -> None:
        if not self._due.is_set():
            self._due.set()
            self.soon(self.refresh)

    def refresh(self) -> None:
        """The picture and the chart first: the browser draws those while the rest is on its way."""
        self._due.clear()
        self._refresh(self.parts[:2])
        self.document.add_timeout_callback(lambda: self._refresh(self.parts[2:]), LAG_MS)

    def _refresh(self, parts: list[Part]) -> None:
        for part in parts:
            part.refresh()

    def close(self) -> None:
        self.session.listeners.discard(self.notify)
        self.canvas.painter.close()

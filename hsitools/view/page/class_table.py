"""The table in which classes are named, coloured and merged."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from bokeh.models import CustomJS
from bokeh.models.widgets import ColorPicker, NumericInput, Select, TextInput

from hsitools.fitting.options import CLUSTERS
from hsitools.maps.table import NODATA
from hsitools.view import training
from hsitools.view.curves import best_matches, class_mean
from hsitools.view.layers import ClassLayer
from hsitools.view.page.part import Part, column, heading, html, row, text
from hsitools.view.saving import save_map
from hsitools.view.session import Session
from hsitools.view.spectra import MATCHES

PAGE = 20
REVEAL = """
if (cb_obj.css_classes.length)
    setTimeout(() => Bokeh.index.find_one(cb_obj)?.el.scrollIntoView({block: "nearest"}), 100)
"""


class ClassTable(Part):
    def __init__(self, session: Session, styled: Callable[[Any], Any]) -> None:
        super().__init__(session)
        self.styled = styled
        self.lines: list[Line] = []
        self.table = column(spacing=1)
        self.page, self.shown_focus = 0, session.focus
        self.pages = self.on(
            Select(name="page", width=110), "value", lambda page: setattr(self, "page", int(page))
        )
        self.everything = self.button("Show all", lambda: session.pick(None))
        self.summary = text("summary", align="center")

        self.about = text("about")
        self.suggestions = [
            self.button("", partial(self.accept, at), css_classes=["chip"]) for at in range(MATCHES)
        ]
        self.suggested: list[str] = []
        self.merge = self.on(Select(name="merge", sizing_mode="stretch_width"), "value", self.merge_into)
        self.details = column(
            self.about, row(*self.suggestions, css_classes=["wrap"]), self.merge, css_classes=["card"]
        )

        self.file = self.on(TextInput(name="map file", sizing_mode="stretch_width"), "value", self.name_file)
        self.sieve = self.setting(NumericInput(name="sieve", low=1, placeholder="pixels", width=70))
        self.paint = self.switch("paint", "Paint my polygons")
        self.editing = column(
            row(self.summary, self.pages, self.everything, height=28),
            self.table,
            self.details,
            heading("Save the map and its legend"),
            row(self.file, self.button("Save map", self.save, primary=True)),
            row(
                text(text=html("muted", "Remove patches under"), sizing_mode=None, align="center"),
                self.sieve,
                self.paint,
                spacing=8,
                css_classes=["wrap"],
            ),
        )
        methods: list[Any] = training.methods("cluster")
        self.method = self.setting(
            Select(name="clusterer", options=methods, value=methods[0], sizing_mode="stretch_width")
        )
        self.count = self.setting(NumericInput(name="clusters", value=CLUSTERS, low=2, width=56))
        find = self.button("Find clusters", self.find)
        self.empty = text(text=html("no_classes"))
        self.roots = {
            "classes": column(
                self.editing, self.empty, heading("A new map of clusters"), row(self.method, self.count, find)
            )
        }

    def update(self) -> None:
        session, layer = self.session, self.session.classes
        self.editing.visible, self.empty.visible = layer is not None, layer is None
        if layer is None:
            return
        values, focus = list(layer.rows), session.focus
        if focus != self.shown_focus and focus in values:
            self.page = values.index(focus) // PAGE
        self.page, self.shown_focus = min(self.page, max(len(values) - 1, 0) // PAGE), focus
        starts = range(0, len(values), PAGE)
        options = [
            (str(start // PAGE), f"{start + 1} to {min(start + PAGE, len(values))}") for start in starts
        ]
        self.pages.update(options=options, value=str(self.page), visible=len(options) > 1)
        self.everything.visible = session.alone is not None
        self.summary.text = html(
            "summary", len(values), len(layer.legend.entries), layer.unsaved, session.alone
        )
        shown = values[self.page * PAGE :][:PAGE]
        self.lines += [Line(self, at) for at in range(len(self.lines), len(shown))]
        for at, line in enumerate(self.lines):
            line.show(layer, shown[at] if at < len(shown) else None)
        if len(self.table.children) < len(self.lines):
            self.table.children = [self.styled(line.row) for line in self.lines]
        self.file.value = session.settings.get(f"file of {layer.name}", f"{Path(layer.name).stem}_named.tif")
        self.paint.visible = bool(session.drawing.shapes)
        self._describe(layer, focus)

    def _describe(self, layer: ClassLayer, focus: int | None) -> None:
        session = self.session
        self.details.visible = focus is not None
        if focus is None:
            return
        mean = class_mean(session, focus)
        matches = best_matches(session, mean.values, session.settings["continuum"]) if mean else []
        self.suggested = [match.name for match in matches]
        for at, button in enumerate(self.suggestions):
            button.visible = at < len(matches)
            button.label = f"{matches[at].name} · {matches[at].angle:.1f}°" if button.visible else ""
        measures = [
            layer.measures[code] for code in map(layer.code, layer.group(focus)) if code in layer.measures
        ]
        self.about.text = html("about", layer.rows[focus].name, layer.color(focus), measures, bool(matches))
        others = [entry for entry in layer.legend.entries if entry.value != layer.lookup[focus]]
        options = [(str(entry.value), entry.name) for entry in others]
        self.merge.update(
            options=[("", "Merge into…"), *options, ("0", "nodata (leave out of the map)")], value=""
        )

    def accept(self, at: int) -> None:
        self._rename_focus(self.suggested[at])

    def merge_into(self, value: str) -> None:
        if value and (layer := self.session.classes):
            self._rename_focus(layer.rows[int(value)].name if int(value) else NODATA)

    def _rename_focus(self, name: str) -> None:
        if (layer := self.session.classes) and (focus := self.session.focus):
            for value in layer.group(focus):
                layer.rename(value, name)

    def find(self) -> None:
        action = partial(training.cluster, self.session, self.method.value, int(self.count.value or CLUSTERS))
        self.session.later(action, quick=True)

    def name_file(self, name: str) -> None:
        if layer := self.session.classes:
            self.session.settings[f"file of {layer.name}"] = name

    def save(self) -> None:
        save_map(
            self.session,
            self.file.value,
            int(self.sieve.value or 0),
            bool(self.paint.active) and self.paint.visible,
        )


class Line:
    """A row of the table, which shows the class `value`."""

    def __init__(self, table: ClassTable, at: int) -> None:
        self.session, self.value = table.session, 0
        self.number = table.button("", self.pick, name=f"pick {at}", width=38, css_classes=["pick"])
        self.color = ColorPicker(name=f"color {at}", width=28, height=28)
        self.name = TextInput(name=f"name {at}", sizing_mode="stretch_width", css_classes=["cell"])
        table.on(self.color, "color", lambda color: self.layer.recolor(self.value, color))
        table.on(self.name, "value", lambda name: self.layer.rename(self.value, name))
        self.share = text(sizing_mode=None, width=80, align="center")
        self.row = row(self.number, self.color, self.name, self.share, spacing=4, height=28)
        self.row.js_on_change("css_classes", CustomJS(code=REVEAL))

    def show(self, layer: ClassLayer, value: int | None) -> None:
        self.layer, self.row.visible = layer, value is not None
        if value is None:
            return
        session, self.value = self.session, value
        picked, focused = (
            other is not None and value in layer.group(other) for other in (session.alone, session.focus)
        )
        self.number.update(label=str(layer.code(value)), button_type="primary" if picked else "default")
        self.row.css_classes = ["focus"] if focused else []
        self.color.color, self.name.value = layer.color(value) or "#ffffff", layer.rows[value].name
        counts = {code: row["pixels"] for code, row in layer.measures.items()}
        own = counts.get(layer.code(value))
        self.share.text = (
            ""
            if own is None
            else html("share", own, sum(counts.values()), max(counts.values()), self.color.color)
        )

    def pick(self) -> None:
        again = self.session.alone is not None and self.value in self.layer.group(self.session.alone)
        self.session.pick(None if again else self.value)

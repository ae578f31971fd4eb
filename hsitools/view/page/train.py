"""The classes to draw, and the training on them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from bokeh.models.widgets import Button, Select, TextInput

from hsitools.errors import HsiError
from hsitools.view import training
from hsitools.view.drawing import FIELD
from hsitools.view.page.canvas import TOOLS
from hsitools.view.page.part import Part, column, heading, html, row, text
from hsitools.view.saving import save_polygons
from hsitools.view.session import Session

if TYPE_CHECKING:
    from hsitools.io.labels.features import Features

VECTORS = (".gpkg", ".geojson", ".shp", ".kml", ".fgb")
MOST_CHIPS = 40


class Train(Part):
    def __init__(self, session: Session, styled: Callable[[Any], Any]) -> None:
        super().__init__(session)
        self.styled = styled
        self.name = TextInput(
            name="class", placeholder="Type a new class, and press Enter", sizing_mode="stretch_width"
        )
        self.on(self.name, "value", self.choose)
        self.offered: list[tuple[str, str]] = []
        self.chips: list[Button] = []
        self.shelf = row(css_classes=["wrap"], spacing=4)

        methods: list[Any] = training.methods("classify")
        self.method = self.setting(
            Select(name="classifier", options=methods, value=methods[0], sizing_mode="stretch_width")
        )
        self.train = self.button("Train", self.start, primary=True, width=70)
        self.spatial = self.switch("spatial", "Use neighbours")
        self.result = text("result")

        self.file = self.setting(
            TextInput(name="polygon file", value=f"{session.stem}_labels.gpkg", sizing_mode="stretch_width")
        )
        self.count = text("polygon count")
        self.features: Features | None = None
        self.files = self.on(Select(name="vectors", sizing_mode="stretch_width"), "value", self.read)
        self.field = Select(name="field", width=110)
        self.add = self.button("Add", self.include)
        self.roots = {
            "train": column(
                heading("Class to draw", "several polygons each, well apart"),
                self.name,
                self.shelf,
                heading("Train and map"),
                row(self.method, self.spatial, self.train, spacing=8),
                self.result,
                self.count,
                row(self.file, self.button("Save polygons", lambda: save_polygons(session, self.file.value))),
                row(self.files, self.field, self.add),
            )
        }

    def update(self) -> None:
        session, drawing = self.session, self.session.drawing
        self.name.value = ""
        counts = Counter(shape.name for shape in drawing.shapes)
        self.offered = list(session.classes_to_draw().items())[:MOST_CHIPS]
        self.chips += [
            self.button("", partial(self.pick, at)) for at in range(len(self.chips), len(self.offered))
        ]
        for at, chip in enumerate(self.chips):
            chip.visible = at < len(self.offered)
            if chip.visible:
                name, color = self.offered[at]
                chip.label = f"{name} · {counts[name]}" if counts[name] else name
                chip.css_classes = ["chip", "swatched", *["chosen"] * (name == drawing.name)]
                chip.styles = {"--swatch": color}
        if len(self.shelf.children) < len(self.chips):
            self.shelf.children = [self.styled(chip) for chip in self.chips]
        self.shelf.visible = bool(self.offered)
        self.train.disabled = session.run is not None
        result = session.layer.result if session.layer else {}
        self.result.update(visible=bool(result.get("validation")), text=html("result", result))
        self.count.text = html(
            "heading", "Polygons", f"{len(drawing.shapes):,}" + ", unsaved" * drawing.unsaved
        )
        files = [(name, name) for name in session.folder.listing(VECTORS)]
        self.files.update(options=[("", "Add those of a file…"), *files])
        self.field.visible = self.add.visible = self.features is not None

    def start(self) -> None:
        action = partial(training.train, self.session, self.method.value, bool(self.spatial.active))
        self.session.later(action, quick=True)

    def pick(self, at: int) -> None:
        self.choose(*self.offered[at])

    def choose(self, name: str, color: str | None = None) -> None:
        session, tools = self.session, list(TOOLS)
        if name.strip():
            session.drawing.choose(name, color or session.classes_to_draw().get(name.strip()))
            if tools[session.settings["tool"]] in ("Inspect", "Erase"):
                session.settings["tool"] = tools.index("Polygon")

    def read(self, name: str) -> None:
        from hsitools.io.labels.features import read_features

        self.features = None
        if name:
            features = read_features(self.session.folder.path / name)
            if not (fields := list(features.fields)):
                raise HsiError(f"{name} has no field that could hold the class.")
            self.field.update(options=fields, value=FIELD if FIELD in fields else fields[0])
            self.features = features

    def include(self) -> None:
        if features := self.features:
            self.session.say(" ".join(self.session.drawing.include(features, self.field.value)))
            self.files.value = ""

"""Which picture of the scene to see, and what to lay on it."""

from __future__ import annotations

from functools import partial

from bokeh.models.widgets import Select, Slider, TextInput

from hsitools.view.layers import ValueLayer
from hsitools.view.looks import Kind
from hsitools.view.page.part import Options, Part, numbered, row
from hsitools.view.session import Session

NO_LAYER = "/"
"""No file has this name."""


class TopBar(Part):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        scene = session.scene
        kinds: Options = [*session.presets, "Three bands", "One band", "Index"]
        self.kind = self.on(Select(name="look", options=kinds, width=116), "value", self.choose)
        bands: Options = [
            (str(band), f"Band {band + 1}" if scene.wavelengths is None else f"{centre:.0f} nm · {band + 1}")
            for band, centre in enumerate(session.spectra.axis)
        ]
        self.bands = [
            self.on(
                Select(name=name, options=bands, css_classes=[name], width=124), "value", self.choose_bands
            )
            for name in ("red", "green", "blue")
        ]
        self.formula = TextInput(name="formula", placeholder="NDVI, or R800 / R670", width=260)
        self.on(self.formula, "value", self.show_index)

        self.layer = self.on(Select(name="map", width=190), "value", self.choose_layer)
        self.layer_band = self.on(Select(name="map band", width=130), "value", self.choose_layer_band)
        self.visible = self.switch("visible", "Map", True)
        self.opacity = Slider(
            name="opacity", start=0, end=100, value=70, show_value=False, width=80, align="center"
        )
        self.setting(self.opacity)
        self.roots = {
            "picture": row(self.kind, *self.bands, self.formula, sizing_mode=None, css_classes=["wrap"]),
            "overlay": row(
                self.visible,
                self.layer,
                self.layer_band,
                self.opacity,
                sizing_mode=None,
                spacing=10,
                css_classes=["wrap"],
            ),
        }

    def update(self) -> None:
        session, look, layer = self.session, self.session.look, self.session.layer
        # An index that could not be shown stays there to be corrected.
        typed = session.settings.get("formula")
        self.kind.value = "Index" if typed is not None else look.kind
        self.formula.update(visible=typed is not None, value=typed or "")
        for at, select in enumerate(self.bands):
            select.visible = typed is None and at < len(look.bands)
            if select.visible:
                select.value = str(look.bands[at])
        self.bands[0].css_classes = ["red" if len(look.bands) == 3 else "grey"]

        names = dict.fromkeys([*session.layers, *session.maps_in_folder()])
        options = [(NO_LAYER, "None"), *((name, name) for name in names)]
        self.layer.update(options=options, value=layer.name if layer else NO_LAYER)
        self.layer_band.visible = isinstance(layer, ValueLayer) and len(layer.bands) > 1
        if isinstance(layer, ValueLayer):
            self.layer_band.options = numbered(band.name for band in layer.bands)
            self.layer_band.value = str(layer.band.index)
        self.opacity.disabled = layer is None

    def choose(self, kind: Kind) -> None:
        session = self.session
        if kind == "Index":
            self.show_index(session.look.formula or ("" if session.scene.wavelengths is None else "NDVI"))
            return
        session.settings.pop("formula", None)
        bands = session.look.bands if len(session.look.bands) == 3 else next(iter(session.presets.values()))
        session.show_bands(kind, session.presets.get(kind, bands[:1] if kind == "One band" else bands))

    def choose_bands(self, _: str) -> None:
        bands = [int(select.value) for select in self.bands if select.visible]
        self.session.show_bands("One band" if len(bands) == 1 else "Three bands", bands)

    def show_index(self, formula: str) -> None:
        self.session.settings["formula"] = formula
        if formula.strip():
            self.session.later(partial(self.session.show_index, formula), quick=True)

    def choose_layer(self, name: str) -> None:
        self.session.later(partial(self.session.show_layer, None if name == NO_LAYER else name), quick=True)

    def choose_layer_band(self, index: str) -> None:
        if isinstance(layer := self.session.layer, ValueLayer):
            layer.show(int(index))
            self.session.later(self.session.read_value, quick=True)

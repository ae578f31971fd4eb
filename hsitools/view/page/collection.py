"""Spectra that are collected for a library, and the library that gives the matches."""

from __future__ import annotations

from bokeh.models.widgets import Select, TextInput

from hsitools.view.curves import collected_color
from hsitools.view.page.part import Part, column, heading, html, numbered, row, text
from hsitools.view.saving import save_spectra
from hsitools.view.session import Session


class Collection(Part):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.name = self.setting(
            TextInput(name="spectrum", placeholder="Its name", sizing_mode="stretch_width")
        )
        self.collect = self.button("Collect", lambda: session.collect(self.name.value), primary=True)
        self.listing = text("collected")
        self.remove = self.on(Select(name="remove", sizing_mode="stretch_width"), "value", self.drop)
        file = TextInput(
            name="library file", value=f"{session.stem}_spectra.csv", sizing_mode="stretch_width"
        )
        self.about = text("library")
        self.field = self.on(Select(name="library field", sizing_mode="stretch_width"), "value", self.name_by)
        self.roots = {
            "spectra": column(
                heading("Collect spectra", "Click a pixel, and name it."),
                row(self.name, self.collect),
                self.listing,
                self.remove,
                heading("Save them as a library", ".csv, or .sli for ENVI"),
                row(
                    self.setting(file), self.button("Save spectra", lambda: save_spectra(session, file.value))
                ),
                heading("Best matches"),
                self.about,
                self.field,
            )
        }

    def update(self) -> None:
        session, matcher = self.session, self.session.matcher
        rows = [(one, collected_color(at)) for at, one in enumerate(session.collected)]
        self.listing.update(text=html("collected", rows), visible=bool(rows))
        options = numbered(one.name for one in session.collected)
        self.remove.update(options=[("", "Remove…"), *options], value="", visible=bool(rows))
        self.about.text = html("library", session.library, matcher, session.unmatched)
        self.field.visible = bool(matcher and matcher.library.fields)
        if matcher:
            fields = [(field, f"Call matches by their {field}") for field in matcher.library.fields]
            self.field.update(
                options=[("", "Call matches by their own names"), *fields], value=matcher.field or ""
            )

    def drop(self, index: str) -> None:
        self.session.collected = tuple(
            one for at, one in enumerate(self.session.collected) if str(at) != index
        )

    def name_by(self, field: str) -> None:
        if self.session.matcher:
            self.session.matcher.name_by(field or None)

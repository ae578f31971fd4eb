"""The three jobs beside the picture, one at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from bokeh.models import Spacer
from bokeh.models.widgets import RadioButtonGroup

from hsitools.view.page.class_table import ClassTable
from hsitools.view.page.collection import Collection
from hsitools.view.page.part import Part, column
from hsitools.view.page.train import Train
from hsitools.view.session import Session


class Sidebar(Part):
    """Its widgets take the browser longer than all the rest, so a tab is made only when it is wanted.

    That is not before the page is `ready`, with its first picture.
    """

    def __init__(self, session: Session, styled: Callable[[Any], Any], ready: Callable[[], bool]) -> None:
        super().__init__(session)
        self.styled, self.ready = styled, ready
        self.makers: dict[str, Callable[[], Part]] = {
            "Classes": lambda: ClassTable(session, styled),
            "Draw and train": lambda: Train(session, styled),
            "Spectra": lambda: Collection(session),
        }
        self.made: dict[str, Part] = {}
        tabs = RadioButtonGroup(
            labels=list(self.makers), active=0, sizing_mode="stretch_width", css_classes=["tabs"]
        )
        tabs.name = "tabs"
        self.holders = {name: column(Spacer()) for name in self.makers}
        self.roots = {"tabs": self.setting(tabs, "active")}
        self.roots |= {f"tab_{at}": holder for at, holder in enumerate(self.holders.values())}

    def update(self) -> None:
        name = list(self.makers)[self.session.settings["tabs"]]
        for other, holder in self.holders.items():
            holder.visible = other == name
        if name in self.made:
            self.made[name].refresh()
        elif self.ready():
            self.made[name] = part = self.makers[name]()
            part.refresh()
            self.holders[name].children = [self.styled(root) for root in part.roots.values()]

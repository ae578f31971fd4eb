"""What the parts of the page share."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar

from bokeh.models import Column, Row
from bokeh.models.widgets import Button, CheckboxGroup, Div, Widget
from jinja2 import Environment, PackageLoader, StrictUndefined

from hsitools.view.session import Session
from hsitools.wording import figure, printable

TEMPLATES = Environment(
    loader=PackageLoader("hsitools.view.page"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
TEMPLATES.filters |= {"figure": figure, "printable": printable}
WIDE: dict[str, Any] = {"sizing_mode": "stretch_width"}
Options = list[str | tuple[Any, str]]
"""Of a menu: labels, or values with their labels."""
W = TypeVar("W", bound=Widget)


class Part:
    """Some widgets. `roots` are the models that go into the page's template, by name."""

    roots: dict[str, Any]

    def __init__(self, session: Session) -> None:
        self.session, self.refreshing = session, False
        self.settings: dict[Widget, str] = {}
        """The widgets that show one of the session's settings, and the attribute in which they do."""

    def refresh(self) -> None:
        """Set the widgets from the session."""
        self.refreshing = True
        try:
            for widget, attribute in self.settings.items():
                value = self.session.settings[str(widget.name)]
                setattr(widget, attribute, [0] * value if isinstance(widget, CheckboxGroup) else value)
            self.update()
        finally:
            self.refreshing = False

    def update(self) -> None:
        raise NotImplementedError

    def on(self, widget: W, attribute: str, action: Callable[[Any], object]) -> W:
        """Have `action` called with each value that the user gives."""

        def changed(attr: str, old: Any, new: Any) -> None:
            if not self.refreshing:
                self.session.attempt(lambda: action(new))

        widget.on_change(attribute, changed)
        return widget

    def setting(self, widget: W, attribute: str = "value") -> W:
        """A widget whose value the session keeps under the widget's name."""
        name, settings = str(widget.name), self.session.settings
        settings.setdefault(name, getattr(widget, attribute))
        self.settings[widget] = attribute
        return self.on(widget, attribute, lambda value: settings.update({name: value}))

    def switch(self, name: str, label: str, on: bool = False) -> CheckboxGroup:
        """A setting that is true or false. Bokeh's lone checkbox does not answer a click on its label."""
        settings = self.session.settings
        settings.setdefault(name, on)
        box = CheckboxGroup(name=name, labels=[label], align="center")
        self.settings[box] = "active"
        return self.on(box, "active", lambda active: settings.update({name: bool(active)}))

    def button(self, label: str, action: Callable[[], object], primary: bool = False, **more: Any) -> Button:
        kind: Literal["primary", "default"] = "primary" if primary else "default"
        button = Button(label=label, button_type=kind, margin=0, **more)
        button.on_click(lambda: self.session.attempt(action))
        return button


def text(name: str | None = None, **more: Any) -> Div:
    """A block to fill with `html`."""
    return Div(name=name, disable_math=True, margin=0, **(WIDE | more))


def html(macro: str, *arguments: Any, **keywords: Any) -> str:
    """All markup comes from these macros, which escape whatever they are given."""
    return str(getattr(TEMPLATES.get_template("text.html.jinja").module, macro)(*arguments, **keywords))


def heading(title: str, hint: str = "") -> Div:
    return text(text=html("heading", title, hint))


def numbered(names: Iterable[str]) -> Options:
    """A menu's options, whose values are indexes. Bokeh tells options apart by their labels alone."""
    return [(str(at), f"{at + 1}. {name}") for at, name in enumerate(names)]


def row(*children: Any, spacing: int = 6, **more: Any) -> Row:
    return Row(children=list(children), spacing=spacing, **(WIDE | more))


def column(*children: Any, spacing: int = 8, **more: Any) -> Column:
    return Column(children=list(children), spacing=spacing, **(WIDE | more))

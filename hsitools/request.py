"""The keyword arguments that every job shares: how to read scenes, and how to run."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

from hsitools.engine.settings import Settings
from hsitools.errors import OptionError, flag
from hsitools.io.open import open_scene
from hsitools.io.scene import Scene
from hsitools.io.source import redact
from hsitools.method import take_options


@dataclass(frozen=True, eq=False)
class Inputs:
    bands: Any = None
    wavelengths: Any = None
    mask: Any = None
    nodata: float | None = None
    variable: str | None = None

    @classmethod
    def take(cls, given: dict[str, Any]) -> Inputs:
        """Remove the input options from `given`."""
        return cls(**{field.name: given.pop(field.name, None) for field in fields(cls)})

    @property
    def described(self) -> dict[str, str]:
        """The options that were given, as text that is safe to store."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        return {
            name: "an array" if hasattr(value, "dims") else redact(value) for name, value in given.items()
        }

    def open(self, source: Any) -> Scene:
        return open_scene(source, **vars(self))


def take_settings(given: dict[str, Any]) -> Settings:
    """The last of the keyword arguments. Any that is left over is a mistake."""
    settings = take_options(Settings, given)
    for name in given:
        raise OptionError(f"There is no option {name} ({flag(name)}) here. See `hsitools run METHOD --help`.")
    return settings


def as_list(scenes: Any) -> list[Any]:
    """One scene or several, as a list. A DataArray can be iterated, but is one scene."""
    single = isinstance(scenes, str | Scene) or hasattr(scenes, "shape") or not hasattr(scenes, "__iter__")
    sources = [scenes] if single else list(scenes)
    if not sources:
        raise OptionError("No scene was given.")
    return sources

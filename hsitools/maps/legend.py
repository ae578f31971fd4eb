"""The classes of a map."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    """One class: its pixel value (1 to 65535), its name, and its colour as "#rrggbb"."""

    value: int
    name: str
    color: str


@dataclass(frozen=True)
class Legend:
    """A map's classes, in order of value. `clusters` is true while they are unnamed groups of pixels."""

    entries: tuple[Entry, ...]
    clusters: bool = False

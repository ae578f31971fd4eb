"""The classes of a map."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from hsitools.colors import class_colors, rgb
from hsitools.errors import HsiError

MAX_VALUE = 65535
FORMAT = 1
TAG = "HSITOOLS_LEGEND"
UNCLASSIFIED = "Unclassified"
"""The class of pixels that a supervised model has no right to name. A map lists it only if it has some."""


@dataclass(frozen=True)
class Entry:
    """One class: its pixel value (1 to 65535), its name, and its colour as "#rrggbb"."""

    value: int
    name: str
    color: str

    def __post_init__(self) -> None:
        if not 1 <= self.value <= MAX_VALUE:
            raise HsiError(f"A class has the value {self.value}. Use 1 to {MAX_VALUE}; 0 is nodata.")
        if not re.fullmatch("#[0-9a-f]{6}", self.color):
            raise HsiError(f"Class {self.value} has the colour {self.color!r}. Write it like #1f78b4.")

    @property
    def rgb(self) -> tuple[int, int, int]:
        return rgb(self.color)


@dataclass(frozen=True)
class Legend:
    """A map's classes, in order of value. `clusters` is true while they are unnamed groups of pixels.

    A map that is written lists the `optional` values only if it holds them.
    """

    entries: tuple[Entry, ...]
    clusters: bool = False
    optional: frozenset[int] = frozenset()

    @classmethod
    def build(
        cls,
        values: Iterable[int],
        names: Iterable[str | None] | None = None,
        colors: Iterable[str | None] | None = None,
        clusters: bool = False,
    ) -> Legend:
        """A legend sorted by value. Absent or None, a name is filled in, and a colour that suits it."""
        values = [int(value) for value in values]
        if len(set(values)) < len(values):
            raise HsiError("Two classes of a legend have the same value. Give each its own.")
        names = [None] * len(values) if names is None else list(names)
        colors = [None] * len(values) if colors is None else list(colors)
        prefix = "Cluster " if clusters else ""
        rows = sorted(zip(values, names, colors, strict=True))
        named = [str(name or f"{prefix}{value}") for value, name, _ in rows]
        filled = class_colors(named, [color and color.lower() for _, _, color in rows])
        return cls(tuple(map(Entry, sorted(values), named, filled)), clusters)

    @property
    def values(self) -> np.ndarray:
        """Each class's pixel value, in the map's type: `values[index]` turns class indexes into a map."""
        return np.array([entry.value for entry in self.entries], self.dtype)

    @property
    def names(self) -> list[str]:
        return [entry.name for entry in self.entries]

    @property
    def largest(self) -> int:
        return max((entry.value for entry in self.entries), default=0)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.uint8 if self.largest <= 255 else np.uint16)

    @property
    def palette(self) -> np.ndarray:
        """RGBA (largest + 1, 4) by pixel value. Nodata and unused values are transparent."""
        palette = np.zeros((self.largest + 1, 4), np.uint8)
        for entry in self.entries:
            palette[entry.value] = (*entry.rgb, 255)
        return palette

    def occurring(self, counts: Iterable[int]) -> Legend:
        """The legend of a map that has so many pixels of each class."""
        pairs = zip(self.entries, counts, strict=True)
        return Legend(
            tuple(entry for entry, count in pairs if count or entry.value not in self.optional), self.clusters
        )

    def including(self, values: Iterable[int]) -> Legend:
        """This legend, with a new class for each of `values` that it lacks. 0 is passed over."""
        extra = sorted({int(value) for value in values} - {0, *self.values.tolist()})
        blank = [None] * len(extra)
        colors = [entry.color for entry in self.entries]
        return Legend.build([*self.values, *extra], [*self.names, *blank], [*colors, *blank], self.clusters)

    def adding(self, value: int, name: str, color: str | None = None) -> Legend:
        """This legend with one more class. Without a colour, it gets one that suits its name."""
        colors = [entry.color for entry in self.entries]
        return Legend.build([*self.values, value], [*self.names, name], [*colors, color], self.clusters)

    def to_json(self) -> dict[str, Any]:
        classes = [asdict(entry) for entry in self.entries]
        optional = {"optional": sorted(self.optional)} if self.optional else {}
        return {"format": FORMAT, "clusters": self.clusters, "classes": classes, **optional}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Legend:
        try:
            if stored["format"] != FORMAT:
                raise HsiError(f"The legend has format {stored['format']}, not {FORMAT}. Upgrade hsitools.")
            columns = [[row[key] for row in stored["classes"]] for key in ("value", "name", "color")]
            legend = cls.build(columns[0], columns[1], columns[2], bool(stored["clusters"]))
            return replace(legend, optional=frozenset(stored.get("optional", ())))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise HsiError(f"The stored legend is damaged ({error!r}). Make the file again.") from error


def next_free(values: Collection[int]) -> int:
    """The class value after the largest of `values`; where there is none, the lowest that they leave."""
    candidates = (max(values, default=0) + 1, *range(1, MAX_VALUE + 1))
    if free := next((value for value in candidates if 1 <= value <= MAX_VALUE and value not in values), None):
        return free
    raise HsiError(f"A map holds at most {MAX_VALUE} classes, and this one needs more. Merge some.")


@dataclass(frozen=True)
class FitMark:
    """Tells one fit's clusters from another's, whose numbers may stand for other things.

    Two marks agree if they share the `key` of the fit, or its `outcome`: a copy of a scene gives a new
    key but the same clusters, and a map that was relabelled has only the key.
    """

    key: str
    outcome: str

    @classmethod
    def of(cls, key: str, outcome: str) -> FitMark:
        return cls(key[:8], outcome[:8])

    @classmethod
    def parse(cls, text: str) -> FitMark | None:
        found = re.fullmatch("fit-([0-9a-f]{8})-([0-9a-f]{8})", text.lower())
        return cls(found[1], found[2]) if found else None

    def agrees_with(self, other: FitMark) -> bool:
        return self.key == other.key or self.outcome == other.outcome

    def __str__(self) -> str:
        # It starts with a word, so that no spreadsheet takes it for a number.
        return f"fit-{self.key}-{self.outcome}"

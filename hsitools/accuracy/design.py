"""How a point was drawn, as one word of text that goes with it through any GIS, format or spreadsheet."""

from __future__ import annotations

import base64
import hashlib
import json
import re
import struct
import zlib
from typing import NamedTuple

from hsitools.grid import Grid
from hsitools.io.labels.classes import name_key
from hsitools.maps.open import Map

# No name is longer than a shapefile allows.
NUMBER, REFERENCE, DESIGN, MAP_CLASS = "point", "reference", "design", "map_class"
LAYOUT = struct.Struct("<IIIIIdQHIdQII")
PREFIX = "p"
"""Names the layout, and keeps a spreadsheet from seeing a number."""
LOOK = re.compile(rf"\s*{PREFIX}(?=.*\d)[a-z2-7]{{40,}}\s*", re.IGNORECASE)
"""Matches a design even if a narrow field has cut it short."""


class Design(NamedTuple):
    """What is needed to weight a point. Areas are in hectares, or in pixels for a map with no CRS.

    Attributes:
        draw: A mark that the points of one draw share.
        drawn: How many those are.
        number: This point's number among them.
        history: The last of the map's `histories`.
        grid: Its `grid_mark`.
        map_area: The area of its classes together.
        map_pixels: Their pixels.
        value: The value of the point's class, which is its stratum.
        name: The `name_mark` of that class.
        area: Its area.
        pixels: Its pixels.
        row: Where on the map the point was drawn.
        column: Likewise.
    """

    draw: int
    drawn: int
    number: int
    history: int
    grid: int
    map_area: float
    map_pixels: int
    value: int
    name: int
    area: float
    pixels: int
    row: int
    column: int

    @property
    def stratum(self) -> tuple[int, int, int]:
        """What the points of one stratum share, even those of several draws."""
        return self.value, self.pixels, self.map_pixels

    def __str__(self) -> str:
        """Scrambled, so that whoever fills in the points cannot see which are of one class."""
        packed = LAYOUT.pack(*self)
        check = zlib.crc32(packed).to_bytes(4)
        return PREFIX + base64.b32encode(check + _scrambled(packed, check)).decode().lower().rstrip("=")

    @classmethod
    def read(cls, text: str) -> Design | None:
        """None unless the text is a design, whole."""
        digits = text.strip()[len(PREFIX) :]
        try:
            data = base64.b32decode(digits + "=" * (-len(digits) % 8), casefold=True)
        except ValueError:
            return None
        packed = _scrambled(data[4:], data[:4])
        whole = len(packed) == LAYOUT.size and zlib.crc32(packed).to_bytes(4) == data[:4]
        return cls(*LAYOUT.unpack(packed)) if whole else None


def _scrambled(data: bytes, key: bytes) -> bytes:
    """Its own inverse."""
    return bytes(a ^ b for a, b in zip(data, hashlib.shake_128(key).digest(len(data)), strict=True))


def mark(thing: object) -> int:
    return zlib.crc32(json.dumps(thing).encode())


def name_mark(name: str) -> int:
    return mark(name_key(name))


def grid_mark(grid: Grid) -> int:
    return mark([grid.shape, [f"{term + 0.0:.9g}" for term in (grid.transform or ())[:6]]])


def histories(source: Map) -> list[tuple[int, list[dict[str, int]]]]:
    """For each map that this one was relabelled from, and then for itself: a mark, and the later merges."""
    steps, model = json.loads(source.tags.get("HSITOOLS_RELABEL", "[]")), source.tags.get("HSITOOLS_MODEL")
    return [
        (mark([model, steps[:done]]), [step.get("merged", {}) for step in steps[done:]])
        for done in range(len(steps) + 1)
    ]

"""What part of a scene is on the screen.

The page counts in the scene's own columns and rows, so what is clicked or drawn is exact on any grid.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from hsitools.grid import Grid, Window
from hsitools.maps.area import PixelAreas
from hsitools.reports.charts import round_number
from hsitools.reports.page import distance, frame_of

COARSEST = 1.43
"""The most pixels of the screen that one sample stands for, each way, unless the screen is very large."""
MOST_SAMPLES = 3_000_000
SMALL = 512 * 512
"""A picture of no more samples than this is sent whole."""
SNAP = 32


@dataclass(frozen=True)
class Viewport:
    """The column `x` and row `y` at the centre of a screen, each pixel of which spans `scale` columns."""

    grid: Grid
    x: float
    y: float
    scale: float
    width: int
    height: int

    @classmethod
    def fitting(cls, grid: Grid, width: int, height: int) -> Viewport:
        scale = 1.03 * max(grid.width / width, grid.height * pixel_aspect(grid) / height)
        return cls(grid, grid.width / 2, grid.height / 2, scale, width, height)

    def zoomed(self, factor: float) -> Viewport:
        return replace(self, scale=self.scale / factor)

    @property
    def columns(self) -> tuple[float, float]:
        """At the screen's left and right edges."""
        half = self.scale * self.width / 2
        return self.x - half, self.x + half

    @property
    def rows(self) -> tuple[float, float]:
        """At its bottom and top edges."""
        half = self.scale / pixel_aspect(self.grid) * self.height / 2
        return (self.y - half, self.y + half) if is_mirrored(self.grid) else (self.y + half, self.y - half)

    @property
    def step(self) -> int:
        """One of 1, 2, 3, 4, 6, 8, 12 and so on, so that tiles serve again."""
        coarsest = max(COARSEST, 2 * math.sqrt(self.width * self.height / MOST_SAMPLES))
        most = max(int(min(self.scale, max(self.grid.shape)) * coarsest), 1)
        dropped = max(most.bit_length() - 2, 0)
        return most >> dropped << dropped

    @property
    def seen(self) -> Window | None:
        """None if the scene is out of sight."""
        return self._snapped(1)

    @property
    def window(self) -> Window | None:
        """What to read: a little more than is seen."""
        small = self.grid.whole.size <= SMALL * self.step**2
        return self.grid.whole if small else self._snapped(SNAP * self.step)

    def _snapped(self, unit: int) -> Window | None:
        (top, bottom), (left, right) = sorted(self.rows), self.columns
        starts = (math.floor(edge / unit) * unit for edge in (top, left))
        stops = (math.ceil(edge / unit) * unit for edge in (bottom, right))
        window = Window(*starts, *stops).clip(self.grid.whole)
        return window if min(window.shape) > 0 else None


def pixel_aspect(grid: Grid) -> float:
    """How many times as tall as wide a pixel is on the ground."""
    return grid.width / grid.height / _frame(grid)["aspect"]


def is_mirrored(grid: Grid) -> bool:
    """Whether the ground is seen from below if the first row is on top, as on a south-up grid."""
    return _frame(grid)["flip"]


def north(grid: Grid) -> float | None:
    """Where the grid's north is on the screen, in degrees clockwise from up."""
    if grid.transform is None:
        return None
    inverse = ~grid.transform
    up = inverse.e * pixel_aspect(grid) * (1 if is_mirrored(grid) else -1)
    return math.degrees(math.atan2(inverse.b, up))


def scale_bar(viewport: Viewport, most: int = 120) -> tuple[float, str]:
    """The length on the screen of a round distance, and its label: in metres if known, or in pixels."""
    metres = _frame(viewport.grid).get("across")
    each = viewport.scale * (metres or 1)
    length = round_number(most * each)
    return length / each, distance(length) if metres else f"{length:g} px"


@lru_cache(maxsize=8)
def _frame(grid: Grid) -> dict[str, Any]:
    return frame_of(grid, PixelAreas.of(grid))

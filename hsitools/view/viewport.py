"""What part of a scene is on the screen.

The page counts in the scene's own columns and rows, so what is clicked or drawn is exact on any grid.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from hsitools.grid import Grid, Window

FINEST = 1.4
"""The most samples that are read for one pixel of the screen, each way."""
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
        """A power of two, so that tiles serve again."""
        finest = min(FINEST, math.sqrt(MOST_SAMPLES / (self.width * self.height)))
        return 1 << max(math.ceil(math.log2(min(self.scale, max(self.grid.shape)) / finest)), 0)

    @property
    def window(self) -> Window | None:
        """What to read: a little more than is seen. None if the scene is out of sight."""
        if self.grid.whole.size <= SMALL * self.step**2:
            return self.grid.whole
        (top, bottom), (left, right), unit = sorted(self.rows), self.columns, SNAP * self.step
        edges = (
            math.floor(top / unit),
            math.floor(left / unit),
            math.ceil(bottom / unit),
            math.ceil(right / unit),
        )
        window = Window(*(edge * unit for edge in edges)).clip(self.grid.whole)
        return window if min(window.shape) > 0 else None


def pixel_aspect(grid: Grid) -> float:
    """How many times as tall as wide a pixel is."""
    if (move := grid.transform) is None:
        return 1
    return math.hypot(move.b, move.e) / math.hypot(move.a, move.d)


def is_mirrored(grid: Grid) -> bool:
    """Whether the ground is seen from below if the first row is on top, as on a south-up grid."""
    return grid.transform is not None and grid.transform.determinant > 0


def north(grid: Grid) -> float | None:
    """Where the grid's north is on the screen, in degrees clockwise from up."""
    if grid.transform is None:
        return None
    inverse = ~grid.transform
    up = inverse.e * pixel_aspect(grid) * (1 if is_mirrored(grid) else -1)
    return math.degrees(math.atan2(inverse.b, up))


def scale_bar(viewport: Viewport, most: int = 120) -> tuple[float, str]:
    """The length on the screen of a round distance, and its label: in metres if known, or in pixels."""
    move, crs = viewport.grid.transform, viewport.grid.crs
    metres = (
        math.hypot(move.a, move.d) * crs.linear_units_factor[1] if move and crs and crs.is_projected else 0
    )
    each = viewport.scale * (metres or 1)
    power = 10.0 ** math.floor(math.log10(most * each))
    length = max(digit * power for digit in (1, 2, 5) if digit == 1 or digit * power <= most * each)
    label = f"{length / 1000:g} km" if metres and length >= 1000 else f"{length:g} {'m' if metres else 'px'}"
    return length / each, label

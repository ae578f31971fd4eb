"""Values (y, x, ...) as RGBA bytes (y, x, 4), which are clear at NaN."""

from __future__ import annotations

import numpy as np

from hsitools.colors import rgb
from hsitools.reports.composite import Composite, span
from hsitools.reports.pictures import RAMP

Limits = tuple[tuple[float, ...], tuple[float, ...]]
"""The value of each channel that is darkest, and the one that is brightest."""
SHADES, LEVELS = 255, 4096


def limits_of(values: np.ndarray, composite: Composite | None) -> Limits:
    """The stretch of a composite, or of one channel along the ramp."""
    sample = values[:: (step := 1 + int(values.size**0.5) // 768), ::step]
    if composite is None or sample.shape[2] == 1:
        low, high = span(sample)
        return (low,), (high,)
    lows, highs = composite.stretch(sample)
    return tuple(lows.tolist()), tuple(highs.tolist())


def in_colors(values: np.ndarray, limits: Limits, composite: Composite) -> np.ndarray:
    """One channel comes out grey."""
    if values.shape[2] == 1:
        return _along(values[..., 0], limits, ("#000000", "#ffffff"))
    # Looking each value up among the composite's own colours is ten times as fast as computing them.
    shades = np.linspace(limits[0], limits[1], LEVELS)[None]
    colors = composite.picture(shades, (shades[0, 0], shades[0, -1]))[0]
    rgba, known = np.empty((*values.shape[:2], 4), np.uint8), np.zeros(values.shape[:2], bool)
    for channel, (low, high) in enumerate(zip(*limits, strict=True)):
        levels = (values[..., channel] - low) * ((LEVELS - 1) / (high - low or 1))
        known |= ~np.isnan(levels)
        levels = np.fmin(np.fmax(levels, 0, out=levels), LEVELS - 1, out=levels)
        rgba[..., channel] = colors[:, channel].copy().take(levels.astype(np.uint16))
    rgba[..., 3] = known * np.uint8(255)
    return rgba


def on_ramp(values: np.ndarray, limits: Limits) -> np.ndarray:
    return _along(values, limits, RAMP)


def in_classes(values: np.ndarray, palette: np.ndarray) -> np.ndarray:
    """`palette` has a row for each class value, and a clear one for 0."""
    return palette.view(np.uint32).take(np.fmax(values, 0).astype(np.uint16))[..., None].view(np.uint8)


def _along(values: np.ndarray, limits: Limits, stops: tuple[str, ...]) -> np.ndarray:
    (low,), (high,) = limits
    places, palette = np.linspace(0, len(stops) - 1, SHADES), np.full((SHADES + 1, 4), 255, np.uint8)
    for channel, levels in enumerate(zip(*map(rgb, stops), strict=True)):
        palette[1:, channel] = np.interp(places, range(len(stops)), levels).round()
    palette[0] = 0
    return in_classes(1.5 + (SHADES - 1) * ((values - low) / (high - low)).clip(0, 1), palette)

"""Class colours that are easy to tell apart."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np

# The first colours of every map. The rest are searched for.
SEEDS = (
    *("#2f7ed8", "#f28e2b", "#3fa34d", "#d7373f", "#8e5bc7", "#f2d13d", "#4fd0d6", "#f79ac8"),
    *("#7a4a21", "#1b3569", "#b5e27f", "#8a8f94", "#8f1d56", "#0b5d4f", "#c3bffa", "#ecc9a3"),
)
MOST_DISTINCT = 512


def rgb(color: str) -> tuple[int, int, int]:
    red, green, blue = bytes.fromhex(color[1:])
    return red, green, blue


def hex_color(channels: Sequence[int]) -> str:
    return "#" + bytes(int(channel) for channel in channels[:3]).hex()


def cielab(colors: np.ndarray) -> np.ndarray:
    """sRGB (n, 3) in 0..255 as CIE L*a*b* (D65), where a distance of about 2.3 is just noticeable."""
    encoded = colors / 255
    linear = np.where(encoded > 0.04045, ((encoded + 0.055) / 1.055) ** 2.4, encoded / 12.92)
    to_xyz = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
    relative = linear @ to_xyz.T / to_xyz.sum(axis=1)
    x, y, z = np.where(relative > 0.008856, np.cbrt(relative), 7.787 * relative + 4 / 29).T
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=1)


def distinct_colors(count: int, taken: Sequence[str] = ()) -> list[str]:
    """`count` colours, each as far as possible from those before it and from `taken` (Glasbey's rule).

    They are neither near black nor near white, which GIS programs use for outlines and nodata.
    Past `MOST_DISTINCT` they repeat.
    """
    chosen = [] if taken else list(SEEDS[:count])
    if len(chosen) == count:
        return chosen
    candidates = np.indices((16, 16, 16)).reshape(3, -1).T * 17
    places = cielab(candidates)
    lightness, chroma = places[:, 0], np.hypot(places[:, 1], places[:, 2])
    usable = (lightness > 22) & (lightness < 90) & (chroma < 75)
    candidates, places = candidates[usable], places[usable]

    def distance_to(color: str) -> np.ndarray:
        # The eye tells small patches apart by lightness better than by hue.
        return np.linalg.norm((places - cielab(np.array([rgb(color)]))) * (1.5, 1, 1), axis=1)

    nearest = np.min([distance_to(color) for color in ["#ffffff", *chosen, *taken[:MOST_DISTINCT]]], axis=0)
    while len(chosen) < min(count, MOST_DISTINCT):
        chosen.append(hex_color(candidates[nearest.argmax()]))
        nearest = np.minimum(nearest, distance_to(chosen[-1]))
    return list(islice(cycle(chosen), count))

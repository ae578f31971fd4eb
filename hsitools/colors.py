"""Class colours that are easy to tell apart, and that suit the classes' names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from itertools import cycle, islice

import numpy as np

from hsitools.cover_words import UNKNOWN, usual_color

# The first colours of every map. The rest are searched for.
SEEDS = (
    *("#2f7ed8", "#f28e2b", "#3fa34d", "#d7373f", "#8e5bc7", "#f2d13d", "#4fd0d6", "#f79ac8"),
    *("#7a4a21", "#1b3569", "#b5e27f", "#8a8f94", "#8f1d56", "#0b5d4f", "#c3bffa", "#ecc9a3"),
)
RAMP = ("#3b0f4f", "#3b528b", "#21918c", "#5ec962", "#fde725")
"""For values, from low to high."""
MOST_DISTINCT = 512
GREY_CHROMA, HUE_DEGREES = 10, 20
CLEARLY_APART, JUST_APART = 24, 12
"""The `_distances` at which two classes are told apart at a glance, and side by side."""


def rgb(color: str) -> tuple[int, int, int]:
    red, green, blue = bytes.fromhex(color[1:])
    return red, green, blue


def hex_color(channels: Sequence[int]) -> str:
    return "#" + bytes(int(channel) for channel in channels[:3]).hex()


def parse_color(text: str) -> str | None:
    """The colour in "#1f78b4", "1F78B4", "31,120,180" or any form of CSS; None if there is none."""
    from PIL import ImageColor

    # QGIS writes an opacity and more after the three channels.
    if channels := re.fullmatch(r"[(\[]?(\d+)[,; ]+(\d+)[,; ]+(\d+)(?:[,; ].*)?[)\]]?", text.strip()):
        text = "rgb({},{},{})".format(*channels.groups())
    try:
        return hex_color(ImageColor.getrgb(re.sub("^(?=[0-9A-Fa-f]{6}$)", "#", text.strip())))
    except ValueError:
        return None


def cielab(colors: np.ndarray) -> np.ndarray:
    """sRGB (n, 3) in 0..255 as CIE L*a*b* (D65), where a distance of about 2.3 is just noticeable."""
    encoded = colors / 255
    linear = np.where(encoded > 0.04045, ((encoded + 0.055) / 1.055) ** 2.4, encoded / 12.92)
    to_xyz = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
    relative = linear @ to_xyz.T / to_xyz.sum(axis=1)
    x, y, z = np.where(relative > 0.008856, np.cbrt(relative), 7.787 * relative + 4 / 29).T
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=1)


@cache
def _candidates() -> tuple[np.ndarray, np.ndarray]:
    """The colours to search, and their `cielab`.

    They are neither near black nor near white, which GIS programs use for outlines and nodata.
    """
    colors = np.indices((16, 16, 16)).reshape(3, -1).T * 17
    places = cielab(colors)
    usable = (places[:, 0] > 22) & (places[:, 0] < 90) & (np.hypot(places[:, 1], places[:, 2]) < 75)
    return colors[usable], places[usable]


def _place(color: str) -> np.ndarray:
    return cielab(np.array([rgb(color)]))


def _distances(places: np.ndarray, color: str) -> np.ndarray:
    # The eye tells small patches apart by lightness better than by hue.
    return np.linalg.norm((places - _place(color)) * (1.5, 1, 1), axis=1)


def distinct_colors(count: int, taken: Sequence[str] = ()) -> list[str]:
    """`count` colours, each as far as possible from those before it and from `taken` (Glasbey's rule).

    Past `MOST_DISTINCT` they repeat.
    """
    chosen = [] if taken else list(SEEDS[:count])
    if len(chosen) == count:
        return chosen
    candidates, places = _candidates()
    nearest = np.min([_distances(places, color) for color in ["#ffffff", *chosen, *taken[:MOST_DISTINCT]]], 0)
    while len(chosen) < min(count, MOST_DISTINCT):
        chosen.append(hex_color(candidates[nearest.argmax()]))
        nearest = np.minimum(nearest, _distances(places, chosen[-1]))
    return list(islice(cycle(chosen), count))


def class_colors(names: Sequence[str], given: Sequence[str | None] | None = None) -> list[str]:
    """A colour for each class: the one `given`, or else one that suits its name, or else a distinct one."""
    colors = _suited(names, given or [None] * len(names))
    taken = [color for color in colors if color]
    spare = iter(distinct_colors(len(colors) - len(taken), taken))
    return [color or next(spare) for color in colors]


def _suited(names: Sequence[str], given: Sequence[str | None]) -> list[str | None]:
    """`given`, with a colour for each None whose name suggests one, as long as that has shades left.

    The first class of each kind chooses first, so that many forests leave the grass its green.
    """
    colors = list(given)
    kinds: dict[str, list[int]] = {}
    for index, name in enumerate(names[:MOST_DISTINCT]):
        if not colors[index] and (usual := usual_color(name)):
            kinds.setdefault(usual, []).append(index)
    # A model may add Unclassified to its classes later.
    taken = [*filter(None, colors[:MOST_DISTINCT]), *[UNKNOWN] * (UNKNOWN not in kinds)]
    turns = [(turn, index, usual) for usual, indexes in kinds.items() for turn, index in enumerate(indexes)]
    used_up = set()
    for _, index, usual in sorted(turns):
        if usual not in used_up and (shade := _shade(usual, taken)):
            colors[index] = shade
            taken.append(shade)
        else:
            used_up.add(usual)
    return colors


def _shade(usual: str, taken: Sequence[str]) -> str | None:
    """The colour nearest to `usual`, and of its hue, that stands apart from those `taken`."""
    others = cielab(np.array([rgb(color) for color in taken]).reshape(-1, 3))
    if _distances(others, usual).min(initial=np.inf) >= (JUST_APART + CLEARLY_APART) / 2:
        return usual
    candidates, places = _candidates()
    if np.hypot(*_place(usual)[0, 1:]) < GREY_CHROMA:
        akin = np.hypot(*places.T[1:]) < GREY_CHROMA
    else:
        turned = np.angle(_tints(candidates) / _tints(np.array(rgb(usual))), deg=True)
        akin = (np.abs(turned) < HUE_DEGREES) & (np.hypot(*places.T[1:]) > 2 * GREY_CHROMA)
    candidates, places = candidates[akin], places[akin]
    room = np.linalg.norm((places[:, None] - others) * (1.5, 1, 1), axis=2).min(axis=1)
    if room.max() < JUST_APART:
        return None
    roomy = room >= min(CLEARLY_APART, room.max())
    return hex_color(candidates[roomy][_distances(places[roomy], usual).argmin()])


def _tints(colors: np.ndarray) -> np.ndarray:
    """Complex numbers whose angles are the hues. In `cielab`, blue has the same hue as violet."""
    return colors @ np.exp(2j * np.pi * np.arange(3) / 3)

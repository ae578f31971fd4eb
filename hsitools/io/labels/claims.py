"""Which feature has a pixel: by its centre, or by the share of it that each class covers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hsitools.grid import Grid, Window
from hsitools.io.labels.cover import CoverRule
from hsitools.io.labels.polygon_cover import PolygonCover
from hsitools.io.labels.rasterize import Claims, Runs, claims_in


class Claimed(NamedTuple):
    """A scene's `runs` and `cover`. `thin` tells which parts are points or lines, and so cover nothing."""

    grid: Grid
    runs: Runs
    cover: PolygonCover
    thin: np.ndarray

    def by_cover(self, claims: Claims, window: Window, rule: CoverRule, spared: np.ndarray) -> Claims:
        """The `claims` on a tile, and one more on each pixel that a class covers enough of.

        Where cover decides, a polygon's claim falls to 0, unless its class is `spared` and no other leads.
        """
        flat, parts, shares = claims
        pixels, found = self.cover.leaders(window, claims)
        passed, own = rule.passes(found), self.cover.classes[parts]
        judged, leader = np.zeros(window.size, bool), np.zeros(window.size, np.int64)
        judged[pixels] = True
        leader[pixels] = np.where(found.tied | (found.shares == 0), 0, self.cover.classes[found.labels])
        kept = (
            ~judged[flat] | self.thin[parts] | (spared[own] & ((leader[flat] == 0) | (leader[flat] == own)))
        )
        rule.count(passed | np.isin(pixels, flat[kept]))
        return (
            np.append(flat, pixels[passed]),
            np.append(parts, found.labels[passed]),
            np.append(shares * kept, np.ones(passed.sum(), np.float32)),
        )


def all_claims(
    scenes: Sequence[Claimed], rule: CoverRule, spared: np.ndarray
) -> Iterator[tuple[int, Window, Claims]]:
    """The claims on each tile of each scene, row by row."""
    for index, scene in enumerate(scenes):
        judged = scene.cover.tiles(scene.grid)
        for window in sorted(judged.union(scene.runs.tiles(scene.grid))):
            claims = claims_in(scene.runs.within(window), window)
            yield index, window, scene.by_cover(claims, window, rule, spared) if window in judged else claims


def plot_classes(scenes: Sequence[Claimed], count: int) -> np.ndarray:
    """Which of `count` classes cover would leave with no pixel. Their polygons mark places, as plots do."""
    none, without = np.zeros((2, count), bool)
    if not any(scene.cover.judged.any() for scene in scenes):
        return none
    classes = scenes[0].cover.classes
    for scene in scenes:
        without[classes[scene.runs.parts]] = True
    for _, _, (_, parts, shares) in all_claims(scenes, CoverRule(), none):
        without[classes[parts[shares > 0]]] = False
        if not without.any():
            break
    return without


def settle(
    pixels: np.ndarray, classes: np.ndarray, shares: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Give each of `size` pixels to its largest claim, unless another class's claim is as large.

    Returns:
        Whether each claim has its pixel, and whether it lost that to another class.
    """
    claims = np.arange(len(pixels))
    largest = np.zeros(size, np.float32)
    np.maximum.at(largest, pixels, shares)
    strong = shares == largest[pixels]
    holder = np.empty(size, np.int64)
    holder[pixels[strong]] = claims[strong]
    beaten = classes != classes[holder[pixels]]
    holder[pixels[beaten & strong]] = -1
    holders = holder[pixels]
    return holders == claims, beaten | (holders < 0)

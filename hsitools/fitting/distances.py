"""How far a map's pixels lie from its labels, in pixels of the first scene."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hsitools.io.labels.groups import common_frame
from hsitools.io.labels.pixels import Pixels

if TYPE_CHECKING:
    from hsitools.fitting.pool import Pool

EDGES = (2, 4, 8, 16, 32)
"""Where each zone of distance from the nearest training pixel ends. A last zone has no end."""

BUFFER = 4
NEARLY_ALL = 0.9
MAP_PIXELS = 4096


class Layout(NamedTuple):
    """The labelled `points` (n, 2) on the ground, and how far from them some `mapped` pixels lie."""

    points: np.ndarray
    mapped: np.ndarray

    @classmethod
    def of(cls, training: Pixels, pool: Pool) -> Layout:
        """The mapped pixels are surveyed ones that are not trained on."""
        grids = [member.scene.grid for member in pool.members]
        surveyed = [np.insert(member.seen.places, 0, at, axis=1) for at, member in enumerate(pool.members)]
        scene, rows, columns = np.random.default_rng(0).permutation(np.concatenate(surveyed))[:MAP_PIXELS].T
        points = common_frame(training, grids)
        mapped = nearest(points, common_frame(Pixels(scene, rows, columns, scene, scene, scene), grids))
        # Under a pixel away lies the same ground, in this scene or in one that overlaps it.
        untrained = mapped[mapped > 0.75]
        # Labels that leave next to nothing to map are meant for other ground.
        return cls(points, untrained if len(untrained) > 0.01 * len(mapped) else np.arange(5.0, 17))

    @property
    def buffer(self) -> int:
        """Nearly all of the map lies further than this from the labels, so nothing nearer is scored."""
        return max(edge for edge in (0, BUFFER, 2 * BUFFER) if np.mean(self.mapped > edge) >= NEARLY_ALL)

    def mismatch(self, distances: np.ndarray) -> float:
        """The Wasserstein distance between the logarithms of these distances and of the map's."""
        levels = np.linspace(0.025, 0.975, 20)
        own, wanted = (np.log1p(np.quantile(each, levels)) for each in (distances, self.mapped))
        return float(np.abs(own - wanted).mean())


def nearest(known: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The distance from each of the `points` to the nearest of the `known` ones."""
    from scipy.spatial import KDTree

    return KDTree(known, balanced_tree=False).query(points)[0]


def zones(distances: np.ndarray) -> np.ndarray:
    return np.searchsorted(EDGES, distances)


def zone_shares(distances: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    totals = np.bincount(zones(distances), weights, len(EDGES) + 1)
    return totals / totals.sum()

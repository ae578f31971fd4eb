"""Ways to divide the labelled pixels into those that train and those that test."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from hsitools.errors import OptionError

if TYPE_CHECKING:
    from hsitools.io.labels.pixels import Pixels

DISJOINT = ("halves", "regions")
ALL = "all"


@dataclass(frozen=True)
class Split:
    """A `share` or a `count` of each class's pixels, drawn at random; or else the split of this `name`."""

    name: str
    share: Fraction | None = None
    count: int | None = None

    @classmethod
    def parse(cls, given: str | float) -> Split:
        text = " ".join(str(given).lower().split())
        if text in (*DISJOINT, ALL):
            return cls(text)
        if (count := re.fullmatch(r"(\d{1,9})([ -]per[ -]class)?", text)) and int(count[1]):
            return cls(f"{int(count[1])} per class", count=int(count[1]))
        if share := re.fullmatch(r"(\d{0,9}\.?\d{1,20}) ?(%?)", text):
            value = Fraction(share[1]) / (100 if share[2] else 1)
            if 0 < value < 1:
                return cls(f"{float(100 * value):g}%", share=value)
        raise OptionError(
            f"--split is {given!r}. Give a share of each class, such as 10%; a count for each, such as 10; "
            f"or one of {', '.join(DISJOINT)}, {ALL}."
        )

    def divide(self, truth: Pixels, seed: int, buffer: int) -> tuple[np.ndarray, np.ndarray]:
        """Which pixels train, and which test. In a disjoint split, none tests within `buffer` of training."""
        train, random = np.zeros(len(truth.rows), bool), np.random.default_rng(seed)
        if self.name == ALL:
            return train, ~train
        from_west = np.lexsort((truth.rows, truth.columns, truth.classes))
        for own in np.split(from_west, np.bincount(truth.classes).cumsum()[:-1]):
            if self.name == "regions":
                groups = random.permutation(np.unique(truth.groups[own]))
                train[own] = np.isin(truth.groups[own], groups[: self.size(len(groups))])
            else:
                order = own if self.name == "halves" else own[random.permutation(len(own))]
                train[order[: self.size(len(own))]] = True
        if self.name not in DISJOINT:
            return train, ~train
        return train, nearest(truth, train, np.inf)[0] > buffer

    def size(self, members: int) -> int:
        """How many of a class's pixels or regions train: at least one, and all only if there is no other."""
        if self.share:
            return max(min(math.ceil(self.share * members), members - 1), 1)
        return self.count if self.count and self.count < members else max(members // 2, 1)


def nearest(pixels: Pixels, train: np.ndarray, norm: float = 2) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel, the distance to the nearest one that trains, and that one's class."""
    from scipy.spatial import KDTree

    places = pixels.places[:, 1:]
    distances, index = KDTree(places[train]).query(places, p=norm)
    return distances, pixels.classes[train][index]

"""The share of a pixel that each class covers, for labels that are finer than the scene."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hsitools.errors import HsiError
from hsitools.wording import counted

HALF = 0.5


class Leaders(NamedTuple):
    """Of each pixel, the class that covers most: its label, its share, and whether another covers as much."""

    labels: np.ndarray
    shares: np.ndarray
    tied: np.ndarray


def leaders(pixels: np.ndarray, labels: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, Leaders]:
    """The distinct `pixels` in order, and their leaders. Each pair of a pixel and a class is given once."""
    order = np.lexsort((-shares, pixels))
    pixels, labels, shares = pixels[order], labels[order], shares[order]
    first = np.diff(pixels, prepend=-1) > 0
    tied = np.append(~first[1:] & (shares[1:] == shares[:-1]), False)[: len(first)]
    return pixels[first], Leaders(labels[first], shares[first], tied[first])


@dataclass
class CoverRule:
    """Which pixels a class covers enough of, with a count of those that were judged so.

    Attributes:
        asked: The least share, as the user gave it. None asks for half, and only of labels that are finer
            than the scene.
    """

    asked: float | None = None
    kept: int = field(default=0, init=False)
    mixed: int = field(default=0, init=False)

    @property
    def least(self) -> float:
        return HALF if self.asked is None else self.asked

    @property
    def amount(self) -> str:
        return f"at least {100 * self.least:.4g}%" if self.least else "most"

    def passes(self, found: Leaders) -> np.ndarray:
        return ~found.tied & (found.shares > 0) & (found.shares >= self.least - 1e-6)

    def count(self, labelled: np.ndarray) -> None:
        """Take note of which of the judged pixels got a label."""
        self.kept += int(labelled.sum())
        self.mixed += int((~labelled).sum())

    def account(self, notes: list[str], counts: dict[str, Any]) -> None:
        if self.kept or self.mixed:
            counts["pixels_mixed"] = self.mixed
        if self.mixed:
            why = "Labels are finer than the pixels. " if self.asked is None else ""
            notes.append(
                f"{why}Left out, since no one class covers {self.amount} of them: "
                f"{counted(self.mixed, 'pixel')}. Training takes another share with --min-cover."
            )

    def nothing_left(self, name: str) -> HsiError:
        remedy = "Train with a lower --min-cover, or give points." if self.least else "Remove the overlaps."
        return HsiError(f"No one class of {name} covers {self.amount} of any pixel. {remedy}")

"""Labels in any form, as a stream of labelled pixels."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy as np

from hsitools.grid import Grid, Window
from hsitools.io.labels.classes import LabelClass
from hsitools.legend import Legend

TILE = 512


@dataclass(frozen=True, eq=False)
class Pixels:
    """Labelled pixels. Each array holds one element a pixel.

    Attributes:
        scene: Index of the pixel's scene.
        rows: Its row in that scene.
        columns: Its column.
        classes: A number for its class, below 2¹⁷. See `LabelSource.classes`.
        groups: Index of the single polygon or line that labels it; -1 for points and rasters.
        features: Index of the feature that labels it; -1 in a raster.
    """

    ARRAYS: ClassVar[tuple[str, ...]] = ("scene", "rows", "columns", "classes", "groups", "features")

    scene: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    classes: np.ndarray
    groups: np.ndarray
    features: np.ndarray

    @property
    def places(self) -> np.ndarray:
        """(n, 3): scene, row and column."""
        return np.stack([self.scene, self.rows, self.columns], axis=1)

    def take(self, index: np.ndarray, **changes: Any) -> Self:
        return replace(self, **({name: getattr(self, name)[index] for name in self.ARRAYS} | changes))

    def followed_by(self, others: Sequence[Self]) -> Self:
        parts = [self, *others]
        arrays: dict = {name: np.concatenate([getattr(part, name) for part in parts]) for name in self.ARRAYS}
        return replace(self, **arrays)

    def in_order(self) -> Self:
        """By scene, row and column."""
        return self.take(np.lexsort((self.columns, self.rows, self.scene)))

    def features_lost(self, kept: np.ndarray) -> int:
        """How many features have none of the pixels that are kept."""
        return len(np.setdiff1d(self.features[self.features >= 0], self.features[kept]))

    @property
    def window(self) -> Window:
        """The least that holds these pixels."""
        rows, columns = self.rows, self.columns
        return Window(int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1)


SomePixels = TypeVar("SomePixels", bound=Pixels)


class LabelSource(Protocol):
    """A raster or vector file of labels, or several.

    Attributes:
        name: What messages call it.
        files: The local files that it is read from.
        legend: The classes that it lists, on the scenes or not. Complete once `pixels` has run out.
        notes: What a user should know about how it was read. Likewise.
        counts: Figures for a summary. Likewise.
    """

    name: str
    files: tuple[str, ...]
    legend: Legend | None
    notes: list[str]
    counts: dict[str, Any]

    def pixels(self, grids: Sequence[Grid], square: bool = False) -> Iterator[Pixels]:
        """Every labelled pixel of these scenes, once. Raises, with the cause, if there is none.

        They come a window at a time. With `square`, those are the tiles of `TILE` pixels, row by row.
        """

    def classes(self, numbers: Sequence[int]) -> list[LabelClass]:
        """The class behind each number that `pixels` gave."""


class KnownLabels:
    """A `LabelSource` of pixels that have been read already, whose `classes` are indexes into a legend."""

    def __init__(self, name: str, known: Pixels, legend: Legend) -> None:
        self.name, self.entries = name, legend.entries
        self.known = Pixels(*(getattr(known, array) for array in Pixels.ARRAYS))
        self.files: tuple[str, ...] = ()
        self.legend: Legend | None = legend
        self.notes: list[str] = []
        self.counts: dict[str, Any] = {}

    def pixels(self, grids: Sequence[Grid], square: bool = False) -> Iterator[Pixels]:
        yield self.known

    def classes(self, numbers: Sequence[int]) -> list[LabelClass]:
        return [LabelClass(self.entries[number], self.entries[number].value) for number in numbers]


def side_by_side(streams: Sequence[Iterable[SomePixels]]) -> Iterator[tuple[SomePixels, np.ndarray]]:
    """Streams of square tiles as one, in which no two sources have the same feature or polygon.

    Yields:
        All claims on a tile, and for each the index of the first claim on the same pixel.
    """

    def set_apart(source: int) -> Iterator[SomePixels]:
        for tile in streams[source]:
            groups, features = (
                np.where(index < 0, -1, index * len(streams) + source)
                for index in (tile.groups, tile.features)
            )
            yield replace(tile, groups=groups, features=features)

    def place(tile: Pixels) -> tuple[int, int, int]:
        return tile.scene[0], tile.rows[0] // TILE, tile.columns[0] // TILE

    for _, (tile, *others) in groupby(heapq.merge(*map(set_apart, range(len(streams))), key=place), place):
        claims = tile.followed_by(others)
        flat = claims.rows % TILE * TILE + claims.columns % TILE
        _, first, pixel = np.unique(flat, return_index=True, return_inverse=True)
        yield claims, first[pixel]

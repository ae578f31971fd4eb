"""The classes of a map and of the truth, and the rows and columns that a pairing gives them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hsitools.io.labels.classes import LabelClass, name_key
from hsitools.io.labels.pixels import LabelSource
from hsitools.legend import Legend

UNCLASSIFIED = "unclassified"


@dataclass(frozen=True)
class Side:
    """The map or the truth.

    Attributes:
        name: What messages call it.
        classes: Those on the pixels that are scored.
        listed: The `name_key` of these, and of any others that it lists.
        clusters: Whether its classes are unnamed clusters.
    """

    name: str
    classes: Sequence[LabelClass]
    listed: frozenset[str]
    clusters: bool

    @classmethod
    def of(cls, source: LabelSource, numbers: Sequence[int]) -> Side:
        return cls.listing(source.name, source.classes(numbers), source.legend)

    @classmethod
    def listing(cls, name: str, classes: Sequence[LabelClass], legend: Legend | None) -> Side:
        names = [label.entry.name for label in classes] + (legend.names if legend else [])
        return cls(name, classes, frozenset(map(name_key, names)), bool(legend and legend.clusters))

    @property
    def names(self) -> list[str]:
        return [label.entry.name for label in self.classes]

    @property
    def keys(self) -> list[str]:
        return [name_key(name) for name in self.names]

    @property
    def codes(self) -> list[int | None]:
        return [label.code for label in self.classes]

    @property
    def coded(self) -> bool:
        return None not in self.codes

    @property
    def named(self) -> list[str]:
        """The names that say more than a code. A map gains "Unclassified" whatever it was trained on."""
        return [c.entry.name for c in self.classes if c.named and name_key(c.entry.name) != UNCLASSIFIED]


class Pairing(NamedTuple):
    """The index in `names` of each true class (`rows`) and map class (`columns`). True classes come first."""

    match: str
    names: list[str]
    rows: np.ndarray
    columns: np.ndarray
    warnings: list[str]

    def share_right(self, counts: np.ndarray) -> float:
        return counts[self.rows[:, None] == self.columns].sum() / counts.sum()


def unclassified(truth: Side, mapped: Side) -> np.ndarray:
    """Which classes of the map say that it could name none, where the truth has no class of that name."""
    return (np.array(mapped.keys, object) == UNCLASSIFIED) & (UNCLASSIFIED not in truth.keys)


def join(
    match: str, truth: Side, mapped: Side, true_keys: Sequence[Hashable], map_keys: Sequence[Hashable]
) -> Pairing:
    """Classes with equal keys become one, under the truth's names. "Unclassified" goes by its name alone."""
    own = dict(zip(truth.keys, true_keys, strict=True)).get(UNCLASSIFIED, (UNCLASSIFIED,))
    map_keys = [own if name == UNCLASSIFIED else key for name, key in zip(mapped.keys, map_keys, strict=True)]
    spelt: dict[Hashable, dict[str, str]] = {}
    for key, name in zip(true_keys, truth.names, strict=True):
        spelt.setdefault(key, {}).setdefault(name_key(name), name)
    names = {key: " + ".join(parts.values()) for key, parts in spelt.items()}
    for key, name in zip(map_keys, mapped.names, strict=True):
        names.setdefault(key, name)
    index = {key: number for number, key in enumerate(names)}
    rows, columns = (np.array([index[key] for key in keys]) for keys in (true_keys, map_keys))
    return Pairing(match, list(names.values()), rows, columns, [])

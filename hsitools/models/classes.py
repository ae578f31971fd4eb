"""The output of a model that names: one class for each pixel."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hsitools.contract.stage import Matcher, Stage
from hsitools.cover_words import UNKNOWN
from hsitools.engine.chain import Chain
from hsitools.engine.decision import Abstention, Decision, winners
from hsitools.engine.pipeline import Tile
from hsitools.grid import Grid
from hsitools.io.rasters.values import write_bands
from hsitools.io.rasters.write import write_labels
from hsitools.legend import UNCLASSIFIED, Legend, next_free
from hsitools.models.output import Arrays, ReadTiles
from hsitools.wording import some


@dataclass(frozen=True, eq=False)
class Classes:
    """Each pixel gets the class whose score is largest.

    Attributes:
        legend: The classes.
        order: For each class, which of the last stage's scores is its own. By default, they are in turn.
        only_occurring: Whether a map's legend leaves out the classes that it does not hold.
        coverage: The stage that tells, from the method's input, which pixels are Unclassified.
        edits: The user's own legend, and for each value of this one its value in that.
        measure: The name and unit of the confidence output, where that is a `Matcher`'s and no probability.
    """

    legend: Legend
    order: list[int] | None = None
    only_occurring: bool = False
    coverage: Stage | None = None
    edits: tuple[Legend, np.ndarray] | None = None
    measure: Sequence[str] | None = None

    @classmethod
    def of_materials(cls, names: Sequence[str], measure: Sequence[str] | None = None) -> Classes:
        """A library's classes from 1, and then Unclassified. A map lists those that it holds."""
        legend = Legend.build(range(1, len(names) + 1), names)
        if UNCLASSIFIED not in names:
            legend = legend.adding(len(names) + 1, UNCLASSIFIED, UNKNOWN)
        return cls(legend, only_occurring=True, measure=measure)

    @property
    def unclassified(self) -> int:
        """The index of the score of Unclassified, in a legend that has it."""
        index = self.legend.names.index(UNCLASSIFIED)
        return index if self.order is None else self.order[index]

    @property
    def channels(self) -> int:
        return len(self.legend.entries)

    @cached_property
    def possible(self) -> Legend:
        """Every class that the model can give. Unclassified takes the next free value."""
        legend, optional = self.legend, set(self.legend.values.tolist() if self.only_occurring else ())
        if self.coverage and UNCLASSIFIED not in legend.names:
            optional.add(free := next_free(set(legend.values.tolist())))
            legend = legend.adding(free, UNCLASSIFIED, UNKNOWN)
        return replace(legend, optional=frozenset(optional))

    @property
    def final(self) -> Legend:
        """`possible`, as the user has edited it."""
        return self.edits[0] if self.edits else self.possible

    @cached_property
    def _values(self) -> np.ndarray:
        """The map's value for each score and then, with a coverage, for Unclassified."""
        values = self.legend.values if self.order is None else self.legend.values[np.argsort(self.order)]
        if self.coverage:
            values = np.append(values, self.possible.values[self.possible.names.index(UNCLASSIFIED)])
        return (self.edits[1][values] if self.edits else values).astype(self.final.dtype)

    def bands(self, raster: str) -> list[str]:
        confidence = self.measure[0] if self.measure else "confidence"
        return {"map": ["class"], "confidence": [confidence], "memberships": self.final.names}[raster]

    def references(self, stages: Chain) -> dict[str, np.ndarray]:
        """A `Matcher`'s library spectra by the name of their class. Of merged classes, the first one's."""
        if not isinstance(last := stages[-1], Matcher):
            return {}
        names = {entry.value: entry.name for entry in self.final.entries}
        pairs = list(zip(self._values.tolist(), last.references.numpy(), strict=False))
        return {names[value]: spectrum for value, spectrum in reversed(pairs) if value}

    def dtype(self, raster: str) -> np.dtype:
        return self.final.dtype if raster == "map" else np.dtype(np.float32)

    def chain(self, stages: Chain, rasters: Collection[str]) -> list[Stage]:
        # The classes that the user sent to nodata are one more, at the end.
        known = len(self.final.entries)
        classes = np.where(self._values, np.searchsorted(self.final.values, self._values), known)
        count = known + (0 in self._values)
        memberships = "memberships" in rasters
        confidence = memberships or "confidence" in rasters
        decision = Decision(
            stages[-1],
            classes=classes[: self.channels],
            count=count,
            confidence=confidence,
            memberships=memberships,
        )
        if not self.coverage:
            return [*stages[:-1], decision]
        instead = torch.cat([torch.tensor([self.channels, 1.0]), torch.arange(count) == classes[-1]])
        return [
            *stages[:-1],
            decision,
            Abstention(self.coverage, instead[: 1 + confidence + memberships * count]),
        ]

    def arrays(self, tile: Tile) -> Arrays:
        decisions = tile.values.cpu()
        labels = self._values[winners(decisions).numpy()]
        labels[~tile.valid] = 0
        counts = np.bincount(labels.ravel(), minlength=self.final.largest + 1)
        shares = decisions[..., 1 : 2 + len(self.final.entries)].numpy()
        shares = np.where(labels[..., None] > 0, shares, np.float32("nan"))
        return {
            "map": labels[..., None],
            "confidence": shares[..., :1],
            "memberships": shares[..., 1:],
            "tally": counts[self.final.values],
        }

    def write(
        self,
        paths: Mapping[str, Path],
        grid: Grid,
        read: ReadTiles,
        tally: np.ndarray,
        tags: Mapping[str, str],
    ) -> dict[str, Any]:
        legend = self.final.occurring(tally)
        shown = np.isin(self.final.values, legend.values)
        if "confidence" in paths:
            units = self.measure[1:] if self.measure else ()
            write_bands(paths["confidence"], grid, read("confidence"), self.bands("confidence"), tags, units)
        if "memberships" in paths:
            tiles = ((window, tile[..., shown]) for window, tile in read("memberships"))
            write_bands(paths["memberships"], grid, tiles, legend.names, tags)
        if "map" in paths:
            write_labels(
                paths["map"], grid, ((window, tile[..., 0]) for window, tile in read("map")), legend, tags
            )
        rows = zip(legend.entries, tally[shown].tolist(), strict=True)
        summary: dict[str, Any] = {
            "classes": [{"value": e.value, "name": e.name, "pixels": n} for e, n in rows]
        }
        if self.coverage and (own := self._values[-1]) and own not in self._values[:-1]:
            summary["unclassified"] = float(tally[self.final.values == own].sum() / max(tally.sum(), 1))
        return summary | ({"measure": self.measure[0]} if self.measure else {})

    def to_json(self) -> dict[str, Any]:
        stored = {"legend": self.legend.to_json(), "order": self.order, "only_occurring": self.only_occurring}
        return stored | ({"measure": self.measure} if self.measure else {})

    def __str__(self) -> str:
        named = "clusters" if self.legend.clusters else f"classes: {some(self.legend.names)}"
        return f"{self.channels} {named}"

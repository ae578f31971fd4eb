"""Brings flight lines to one level, by least squares over the graph of their overlaps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from hsitools.errors import HsiError
from hsitools.grid import Grid
from hsitools.io.scenes.cells import CELL
from hsitools.io.scenes.survey import SAMPLE, Each, Survey, survey
from hsitools.models.lines import CELLS, SIDE, Line, read_squares, read_ties
from hsitools.models.overlap import LEAST_PLACES, MOST_GAIN, Level, gain_between, level_between
from hsitools.scene import Scene
from hsitools.wording import some

NEIGHBOURS, ON_ONE_GRID, CANDIDATES = 6, 3, 24
"""A line is compared with so many others, so many of them on any one grid, chosen from so many."""
MANY = 16
TIE_VALUES = 2**22
"""Ties times bands in all the lines, as far as that leaves each from 256 to 512 ties."""


class Arrival(NamedTuple):
    """A scene as it was `given`, its `view` with the index of each of the model's `bands`, and any survey."""

    given: Scene
    view: Scene
    bands: np.ndarray
    seen: Survey | None = None


class Link(NamedTuple):
    """`level` takes line `moved` to line `fixed`, on the evidence of so many `ties`."""

    fixed: int
    moved: int
    level: Level
    ties: int


@dataclass(frozen=True, eq=False)
class Levelling:
    """The lines that a model has met. `by_means` also levels those that no overlap joins."""

    lines: list[Line] = field(default_factory=list)
    by_means: bool = False

    def find(self, scene: Scene) -> Line | None:
        return next((line for line in self.lines if scene.identity and line.identity == scene.identity), None)

    def on(self, kept: np.ndarray) -> Levelling:
        """With only some of the bands."""
        return replace(self, lines=[line.on(kept) for line in self.lines])

    def joined(
        self,
        arrivals: Sequence[Arrival],
        each: Each,
        keep_ties: bool = True,
        reading: Callable[[Scene], AbstractContextManager[Any]] = nullcontext,
    ) -> tuple[Levelling, list[str]]:
        """With these lines at the end, and what to say of them. The earlier lines keep their levels.

        Without `keep_ties` no other line can join these. Each scene is read inside `reading(scene)`,
        which may swallow an error: that line then has no ties or no links.
        """
        known, count = len(self.lines), len(self.lines) + len(arrivals)
        # Many scenes are shared among the threads, and a few are each read by all of them.
        across: Each = each if len(arrivals) >= MANY else map
        within: Each = map if len(arrivals) >= MANY else each

        def line_of(arrival: Arrival) -> Line:
            most = int(np.clip(TIE_VALUES // (count * len(arrival.bands)), 256, 512))
            if keep_ties or self.by_means:
                with reading(arrival.given):
                    return self._line(arrival, most, within)
            return Line.of(arrival.given.identity, arrival.view, arrival.bands, None, most)

        def links_of(at: int) -> tuple[list[Link], bool]:
            with reading((arrival := arrivals[at - known]).given):
                return _links(lines, at, known, list(neighbours.of(at)), arrival, within)
            return [], False

        first = max((line.group + 1 for line in self.lines), default=0)
        lines = self.lines + [
            replace(line, group=group) for group, line in enumerate(across(line_of, arrivals), first)
        ]
        neighbours = _Neighbours(lines)
        compared = list(across(links_of, range(known, count)))
        links = [link for found, _ in compared for link in found]
        refused = {at for at, (_, tried) in enumerate(compared, known) if tried}
        lines = _solved(lines, known, links)
        alone = refused - {at for link in links for at in link[:2]}
        names = [arrivals[at - known].given.name for at in sorted(alone)]
        notes = [
            f"Not levelled from overlaps, which do not show the same ground up to a gain: {some(names)}."
        ] * bool(names)
        return replace(self, lines=_on_one_mean(lines, known) if self.by_means else lines), notes

    def _line(self, arrival: Arrival, most: int, each: Each) -> Line:
        """A campaign's surveys may be too small to reach every overlap."""
        given, view, bands, seen = arrival
        pixels, area = SAMPLE if self.by_means else CELLS * CELL**2, view.grid.whole.size
        if seen is None or len(seen.places) < 0.9 * min(pixels, area):
            if area <= SAMPLE and not self.by_means:
                # A survey would screen every pixel, which pays only where most are nodata.
                line = Line.of(given.identity, view, bands, read_squares(view, most), most)
                if 2 * len(line.ties) >= min(most, area // SIDE**2):
                    return line
            seen = survey(view, SAMPLE if area <= SAMPLE else pixels, each)
        return Line.of(given.identity, view, bands, seen, most)

    def take_apart(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        parts = [line.take_apart() for line in self.lines]
        tensors = {f"line.{at}.{name}": one for at, part in enumerate(parts) for name, one in part[1].items()}
        return {"lines": [part[0] for part in parts], "by_means": self.by_means}, tensors

    @classmethod
    def put_together(cls, stored: dict[str, Any], tensors: dict[str, Tensor]) -> Levelling:
        lines = [Line.put_together(line, tensors, f"line.{at}.") for at, line in enumerate(stored["lines"])]
        return cls(lines, stored["by_means"])


class _Neighbours:
    """Finds the lines that overlap most, by their bounds and then by their ties. It reads no pixel."""

    def __init__(self, lines: list[Line]) -> None:
        self.lines = lines
        self.bounds: dict[str, np.ndarray] = {}

    def of(self, at: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each neighbour's number, which of its ties lie in line `at`, and where."""
        if len(self.lines) < 2:
            return
        grid, shared = self.lines[at].grid, self._shared(at)
        taken: Counter[Any] = Counter()
        found: list[tuple[int, np.ndarray, np.ndarray]] = []
        for other in np.lexsort([np.abs(np.arange(len(shared)) - at), -shared]).tolist():
            if not shared[other] > 0 or len(found) == CANDIDATES:
                break
            if other != at and taken[place := self.lines[other].grid.transform] < ON_ONE_GRID:
                taken[place] += 1
                found.append((other, *self.lines[other].places_in(grid)))
        found.sort(key=lambda one: -len(one[1]))
        yield from (one for one in found[:NEIGHBOURS] if len(one[1]) >= LEAST_PLACES)

    def _shared(self, at: int) -> np.ndarray:
        """The area that each line's bounds share with this one's. One with no place can only be a copy."""
        grid = self.lines[at].grid
        if grid.transform is None:
            return np.array([line.grid == grid for line in self.lines], float)
        if (crs := grid.crs.wkt if grid.crs else "") not in self.bounds:
            self.bounds[crs] = np.array([_bounds(line.grid, grid) for line in self.lines])
        low, high = self.bounds[crs][:, 0], self.bounds[crs][:, 1]
        return np.nan_to_num((np.minimum(high, high[at]) - np.maximum(low, low[at])).clip(0).prod(axis=1))


def _bounds(grid: Grid, like: Grid) -> np.ndarray:
    """The least and the greatest (x, y) of a grid in another's CRS; NaN if it has none there."""
    from hsitools.io.labels.reproject import through, transformer

    if grid.transform is None:
        return np.full((2, 2), np.nan)
    columns, rows = np.mgrid[0 : grid.width : 5j, 0 : grid.height : 5j].reshape(2, -1)
    x, y = through(grid.transform, columns, rows)
    try:
        project = transformer(grid.crs, like.crs)
    except HsiError:
        return np.full((2, 2), np.nan)
    points = np.nan_to_num(project.transform(x, y) if project else (x, y), posinf=np.nan, neginf=np.nan)
    return np.array([points.min(axis=1), points.max(axis=1)])


def _links(
    lines: list[Line],
    at: int,
    known: int,
    neighbours: list[tuple[int, np.ndarray, np.ndarray]],
    arrival: Arrival,
    each: Each,
) -> tuple[list[Link], bool]:
    """Those from line `at` to the neighbours that show the same ground, and whether any could be compared."""
    links, tried, placed = [], False, lines[at].grid.transform is not None
    means = {other: own for other, *_ in neighbours if (own := lines[at].ties_of(lines[other]))}
    if unknown := {other: places for other, _, places in neighbours if other not in means}:
        means |= zip(
            unknown, read_ties(arrival.view, arrival.bands, list(unknown.values()), each), strict=True
        )
    for other, inside, _ in neighbours:
        ours, valid = means[other]
        if len(ours) < LEAST_PLACES:
            continue
        line, tried = lines[other], placed
        if level := level_between(line.spectra[inside[valid]], ours):
            link = Link(other, at, level, len(ours))
            if other < known and line.grid == lines[at].grid and not level.changes:
                # An earlier line under another name, which gets the same map as it did.
                return [link], True
            links += [link] if placed else []
    return links, tried


def _solved(lines: list[Line], known: int, links: list[Link]) -> list[Line]:
    """With G and O a line's gain and offset, a link (g, o) asks for G' = G g and O' = O + G o."""
    if not links:
        return lines
    groups = np.array([line.group for line in lines])
    for link in links:
        groups[groups == groups[link.moved]] = groups[link.fixed]
    gains, offsets = (np.array([line.level[part] for line in lines]) for part in (0, 1))
    if any(link.level.changes or lines[link.fixed].level.changes for link in links):
        steps = [np.log(link.level.gain) for link in links]
        gains = np.exp(_differing_by(np.log(gains), known, links, steps)).round(9)
        steps = [gains[link.fixed] * link.level.offset for link in links]
        offsets = _differing_by(offsets, known, links, steps)
        offsets[np.abs(offsets) <= 1e-9 * np.abs(offsets).max(axis=0)] = 0
    return [
        replace(
            line, group=int(groups[at]), level=line.level if at < known else Level(gains[at], offsets[at])
        )
        for at, line in enumerate(lines)
    ]


def _differing_by(values: np.ndarray, known: int, links: list[Link], steps: list[np.ndarray]) -> np.ndarray:
    """The values (line, band) that best differ by each link's step, the first `known` of them as they are.

    It is the solution of least norm, so a group that holds no known line has a mean of 0.
    """
    laplacian, pull = np.zeros((len(values), len(values))), np.zeros_like(values)
    for (fixed, moved, _, ties), step in zip(links, steps, strict=True):
        laplacian[np.ix_([fixed, moved], [fixed, moved])] += [[ties, -ties], [-ties, ties]]
        pull[[fixed, moved]] += [-ties * step, ties * step]
    pull = pull[known:] - laplacian[known:, :known] @ values[:known]
    inverse = np.linalg.pinv(laplacian[known:, known:], 1e-11, hermitian=True)
    return np.concatenate([values[:known], inverse @ pull])


def _on_one_mean(lines: list[Line], known: int) -> list[Line]:
    """Each group of new lines gets the gain that gives it the known lines' mean spectrum, or that of all."""
    groups = np.array([line.group for line in lines])
    if len(set(groups)) < 2:
        return lines
    means = np.array([line.level(line.mean) for line in lines])
    usual, gains = np.median(means[: known or None], axis=0), np.ones_like(means)
    for group in set(groups) - set(groups[:known]):
        gain = gain_between(usual, means[groups == group].mean(axis=0))
        if 1 / MOST_GAIN < np.median(gain) < MOST_GAIN:
            gains[groups == group] = gain
    if not known:
        gains /= np.exp(np.log(gains).mean(axis=0))
    return [
        replace(line, level=Level((line.level.gain * gain).round(9), line.level.offset * gain))
        for line, gain in zip(lines, gains, strict=True)
    ]

"""A map's accuracy and the true area of each class, from a probability sample of points."""

from __future__ import annotations

from dataclasses import dataclass
from difflib import get_close_matches
from os import PathLike
from typing import Any

import numpy as np

from hsitools.accuracy.design import grid_mark
from hsitools.accuracy.estimators import Estimate, Sample
from hsitools.accuracy.mapped import MappedClass, look_at, mapped_classes
from hsitools.accuracy.pairing import pair_classes
from hsitools.accuracy.reference import DRAW_POINTS, Reference, read_reference
from hsitools.accuracy.sides import UNCLASSIFIED, Pairing, Side
from hsitools.accuracy.strata import NEGLIGIBLE, refuse_chosen, stratify, trained_by_design
from hsitools.errors import HsiError
from hsitools.io.labels.classes import LabelClass, name_key, read_classes
from hsitools.io.labels.raster import first_code
from hsitools.io.labels.trained import Trained
from hsitools.maps.area import AreaUnit
from hsitools.maps.open import Map
from hsitools.wording import counted, some

MOST_CLASSES = 1000


@dataclass(frozen=True)
class AssessedClass:
    """One class of the map, of the ground, or of both.

    Attributes:
        name: Its name.
        values: The map's values that stand for it; none if the map lacks it.
        mapped: The area that the map gives it, in hectares, or in pixels for a map with no CRS.
        area: Its true area, likewise.
        users: The share of what is mapped as it that really is it. None if no point is mapped so.
        producers: The share of it that the map finds. None if no point is in it.
    """

    name: str
    values: tuple[int, ...]
    mapped: float
    area: Estimate
    users: Estimate | None
    producers: Estimate | None


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """A map against a probability sample. Every figure is weighted by stratum, and every interval is 95%.

    Attributes:
        overall: The share of the map's area that is right.
        classes: In the order of the map's values, and then those that it lacks.
        confusion: Points of each true class (row) that were given each class (column).
        shares: The same as estimated shares of the map's area.
        in_hectares: Whether areas are hectares. They are pixels for a map with no CRS.
        match: How map classes were paired with true ones.
        truth: What messages call the points.
        left_out: How many points are in no figure, by the reason.
        places: The flat index in the map of each point that was used.
        right: Whether the map is right at each of those.
        notes: What a user should know.
    """

    overall: Estimate
    classes: tuple[AssessedClass, ...]
    confusion: np.ndarray
    shares: np.ndarray
    in_hectares: bool
    match: str
    truth: str
    left_out: dict[str, int]
    places: np.ndarray
    right: np.ndarray
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        low, high = self.oa_interval
        return f"<Assessment oa={self.oa:.4f} ({low:.4f} to {high:.4f}) on {len(self.places):,} points>"

    @property
    def oa(self) -> float:
        return self.overall.value

    @property
    def oa_interval(self) -> tuple[float, float]:
        return self.overall.low, self.overall.high

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(one.name for one in self.classes)

    @property
    def total(self) -> float:
        return sum(one.mapped for one in self.classes)

    @property
    def unit(self) -> AreaUnit:
        return AreaUnit.suiting(self.total if self.in_hectares else None)

    def written(self, area: Estimate) -> list[str]:
        """An area and the ends of its interval, in `unit`, with the digits that its error leaves."""
        return [self.unit.figure(x, (area.high - area.low) / 2) for x in (area.value, area.low, area.high)]

    @property
    def areas(self) -> list[dict[str, Any]]:
        """For each class: `value`, `name`, `area_ha`, `interval_ha`, and more, as in the JSON."""
        unit, total = "ha" if self.in_hectares else "pixels", self.total
        return [
            {
                "value": one.values[0] if one.values else None,
                "name": one.name,
                **dict.fromkeys(("area_ha", "interval_ha", "standard_error_ha", "mapped_ha")),
                f"area_{unit}": one.area.value,
                f"interval_{unit}": [one.area.low, one.area.high],
                f"standard_error_{unit}": one.area.error,
                f"mapped_{unit}": one.mapped,
                **_spelt("share", "share", one.area.times(1 / total)),
            }
            for one in self.classes
        ]

    def as_dict(self) -> dict[str, Any]:
        classes = [
            {"name": one.name, "values": list(one.values), "points": points}
            | _spelt("producers_accuracy", "producers", one.producers)
            | _spelt("users_accuracy", "users", one.users)
            for one, points in zip(self.classes, self.confusion.sum(1).tolist(), strict=True)
        ]
        return {
            "kind": "classes",
            **_spelt("oa", "oa", self.overall),
            "match": self.match,
            "points": len(self.places),
            **{f"points_{fate}": count for fate, count in self.left_out.items()},
            "areas": self.areas,
            "classes": classes,
            "confusion": self.confusion.tolist(),
            "confusion_shares": self.shares.tolist(),
            "notes": list(self.notes),
        }


def _spelt(key: str, stem: str, estimate: Estimate | None) -> dict[str, Any]:
    figures = (estimate.value, [estimate.low, estimate.high], estimate.error) if estimate else (None,) * 3
    return dict(zip((key, f"{stem}_interval", f"{stem}_standard_error"), figures, strict=True))


def assess(
    source: Map, truth: Any, label_field: str | None, match: str | PathLike, keep_trained: bool
) -> Assessment:
    reference = read_reference(truth, label_field, source, translate=match == "auto")
    classes = mapped_classes(source)
    given = _screen(reference, source, classes, keep_trained)
    sample, unchecked = stratify(reference, classes, given)
    # Points beyond a map that was cropped or masked since still tell how much of their stratum is gone.
    on_map = given > 0
    reference.count("off_map", [p.title for p, on in zip(reference.points, on_map, strict=True) if not on])
    _require_cover(reference, source, classes, sample, on_map)
    pairing, true, mapped = _pair(reference, source, classes, given, sample, match)

    def widened(share: Estimate | None) -> Estimate:
        assert share
        return share._replace(low=share.low * (1 - unchecked), high=share.high + unchecked * (1 - share.high))

    total, assessed = sum(one.area for one in classes), {}
    for index in dict.fromkeys([*pairing.columns.tolist(), *pairing.rows.tolist()]):
        own = [one for one, column in zip(classes, pairing.columns, strict=True) if column == index]
        is_true, is_mapped = true == index, mapped == index
        if is_true.any() or any(one.pixels for one in own):
            # What the map calls Unclassified is always something else on the ground.
            exists = is_true.any() or name_key(pairing.names[index]) != UNCLASSIFIED
            assessed[index] = AssessedClass(
                pairing.names[index],
                tuple(one.value for one in own),
                sum(one.area for one in own),
                (widened(sample.share(is_true, on_map)) if exists else Estimate(0, 0, 0, 0)).times(total),
                sample.share(is_true, is_mapped) if exists else None,
                sample.producers(is_true, is_mapped, on_map),
            )

    confusion, shares = np.zeros((len(pairing.names),) * 2, np.int64), np.zeros((len(pairing.names),) * 2)
    np.add.at(confusion, (true[on_map], mapped[on_map]), 1)
    np.add.at(shares, (true[on_map], mapped[on_map]), sample.weights[on_map])
    shown = np.ix_(list(assessed), list(assessed))
    return Assessment(
        widened(sample.share(true == mapped, on_map)),
        tuple(assessed.values()),
        confusion[shown],
        shares[shown] / shares.sum(),
        in_hectares=classes[0].hectares is not None,
        match=pairing.match,
        truth=reference.name,
        left_out=reference.left_out,
        places=np.array([point.place for point in reference.points])[on_map],
        right=(true == mapped)[on_map],
        notes=(*reference.notes, *pairing.warnings, *_cautions(reference, list(assessed.values()))),
    )


def _screen(reference: Reference, source: Map, classes: list[MappedClass], keep_trained: bool) -> np.ndarray:
    """Leave out the points that cannot count. Returns the map's value at each of the rest; 0 off the map."""
    places = np.array([point.place for point in reference.points])
    trained = Trained.of({} if keep_trained else source.tags, source.grid, source.scene.name)
    thinned, given, at_trained = look_at(source, places, trained.flat)
    on_trained = np.isin(places, trained.flat)
    if trained_by_design(reference, classes, given, at_trained, on_trained):
        reference.leave_out("trained_on", on_trained)
        if not len(given := given[~on_trained]):
            raise HsiError(f"The map was trained on the points of {reference.name}. {DRAW_POINTS}")
    if not given.any():
        raise reference.too_few(f"Every point of {reference.name} lies on nodata in {source.scene.name}.")
    if not reference.designs:
        reference.leave_out("off_map", given == 0)
        refuse_chosen(reference, source.grid, thinned, sum(one.pixels for one in classes))
        return given[given > 0]
    return given


def _require_cover(
    reference: Reference, source: Map, classes: list[MappedClass], sample: Sample, on_map: np.ndarray
) -> None:
    """Stop if the map has ground on which no point could have been drawn."""
    if not reference.designs:
        return
    design, left = reference.designs[0], sample.share(on_map, np.ones_like(on_map))
    assert left
    if design.grid == grid_mark(source.grid):
        reach = design.map_pixels / sum(one.pixels for one in classes)
    else:
        reach = design.map_area / sum(one.area for one in classes)
    # An allowance of twice the interval's, since a sound map must all but never be refused.
    if (reach := reach * min(2 * left.high - left.value, 1)) < 1 - NEGLIGIBLE:
        raise HsiError(
            f"The points of {reference.name} were drawn on a map that covers at most {reach:.0%} of "
            f"{source.scene.name}. Draw new ones, or clip this map to that one."
        )


def _pair(
    reference: Reference,
    source: Map,
    classes: list[MappedClass],
    given: np.ndarray,
    sample: Sample,
    match: str | PathLike,
) -> tuple[Pairing, np.ndarray, np.ndarray]:
    """The pairing, and each point's true and mapped class as an index into its names; -1 off the map."""
    on_map = given > 0
    answers = [point.answer for point, on in zip(reference.points, on_map, strict=True) if on]
    numbers, found = read_classes(answers, reference.name, [])
    if len(found) + len(classes) > MOST_CLASSES or not numbers.all():
        raise HsiError(
            f"{reference.name} ({some(sorted(set(answers)), 3)}) and {source.scene.name} do not both hold "
            f"classes, or have over {MOST_CLASSES:,} together. Check --label-field."
        )
    labels = [LabelClass(one.entry, first_code(one.value, one.entry.name)) for one in classes]
    truth = Side.listing(reference.name, found, None)
    map_side = Side.listing(source.scene.name, labels, source.legend)
    if match == "auto" and reference.designs and truth.listed <= map_side.listed:
        match = "names"
    rows = np.searchsorted([label.entry.value for label in found], numbers)
    column_of = {one.entry.value: column for column, one in enumerate(classes)}
    columns = np.array([column_of[value] for value in given[on_map].tolist()])
    areas = np.zeros((len(found), len(classes)))
    np.add.at(areas, (rows, columns), sample.weights[on_map])

    pairing = pair_classes(truth, map_side, areas, match)
    if pairing.match == "codes" and not truth.named:
        for label, column in zip(labels, pairing.columns, strict=True):
            pairing.names[column] = label.entry.name
    true, mapped = np.full((2, len(given)), -1)
    true[on_map], mapped[on_map] = pairing.rows[rows], pairing.columns[columns]
    return pairing, true, mapped


def _cautions(reference: Reference, classes: list[AssessedClass]) -> list[str]:
    notes, mapped = [], [one.name for one in classes if one.values]
    if lacking := [one.name for one in classes if not one.values]:
        close = [get_close_matches(name, mapped, 1, 0.75) for name in lacking]
        listed = [
            name + "".join(f" (a slip for {other}?)" for other in like)
            for name, like in zip(lacking, close, strict=True)
        ]
        notes.append(f"The map has no class {some(listed)}. It is wrong at those points.")
    lost = sum(reference.left_out[fate] for fate in ("unfilled", "deleted", "moved", "trained_on"))
    if lost > 0.05 * len(reference.points):
        notes.append(
            f"The figures assume that the {counted(lost, 'point')} left out are like the rest. If they were "
            "the hard ones, the map is worse than it seems."
        )
    return notes

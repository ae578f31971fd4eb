"""Sample points as they come back from whoever checked them: filled in or not, moved, copied or deleted."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import shapely

from hsitools.accuracy.design import (
    LOOK,
    MAP_CLASS,
    NUMBER,
    REFERENCE,
    Design,
    grid_mark,
    histories,
    name_mark,
)
from hsitools.errors import HsiError
from hsitools.grid import Grid
from hsitools.io.files.vector_files import is_vector
from hsitools.io.labels.classes import MISSING, as_code, choose_field, name_key, named_field
from hsitools.io.labels.features import Features
from hsitools.io.labels.open import sources_in
from hsitools.io.labels.shapes import single_parts, to_pixels
from hsitools.io.labels.vector import VectorSource
from hsitools.maps.open import Map
from hsitools.wording import counted, some

NO_ANSWER = {"", "?", "-", "none", "unknown", "unsure", *MISSING}
DRAW_POINTS = "Draw a sample with `hsitools points`, or leave out --areas."
FATES = {
    "unfilled": "with no class filled in",
    "deleted": "drawn, but no longer in the file",
    "moved": "no longer in the pixel that was drawn",
    "added": "added by hand, and so not at random",
    "repeated": "repeating another",
    "off_map": "outside the map, or on its nodata",
    "trained_on": "on which the map was trained",
}
"""Why a point may be left out."""


class Point(NamedTuple):
    """One feature.

    Attributes:
        title: What messages call it.
        place: The flat index of its pixel in the map; -1 outside it.
        spot: What a copy of it shares with it.
        answer: The true class as it was filled in; "" if it was not.
        design: How it was drawn, if that is known.
    """

    title: str
    place: int
    spot: object
    answer: str
    design: Design | None


@dataclass
class Reference:
    """The points that count, and an account of the others.

    Attributes:
        name: What messages call the files.
        points: Those with a true class, each once.
        designs: Those of all the points, whatever became of them. Empty if another program drew them.
        left_out: How many points met each of the `FATES`.
        notes: What a user should know.
    """

    name: str
    points: list[Point]
    designs: list[Design]
    left_out: dict[str, int] = field(default_factory=lambda: dict.fromkeys(FATES, 0))
    notes: list[str] = field(default_factory=list)

    def leave_out(self, fate: str, chosen: Sequence[bool] | np.ndarray) -> None:
        self.count(fate, [point.title for point, out in zip(self.points, chosen, strict=True) if out])
        self.points = [point for point, out in zip(self.points, chosen, strict=True) if not out]

    def count(self, fate: str, titles: Sequence[str]) -> None:
        self.left_out[fate] += len(titles)
        if titles:
            self.notes.append(f"Left out: {counted(len(titles), 'point')} {FATES[fate]} ({some(titles, 4)}).")

    def too_few(self, problem: str) -> HsiError:
        lost = [f"{count:,} {FATES[fate]}" for fate, count in self.left_out.items() if count]
        return HsiError(problem + (f"\nPoints left out: {'; '.join(lost)}." if lost else ""))


def was_drawn(fields: Mapping[str, Sequence[str]]) -> str | None:
    """The field of designs, under whatever name, if `points` drew these features."""
    return next((name for name, cells in fields.items() if any(map(LOOK.fullmatch, cells))), None)


def read_reference(truth: Any, label_field: str | None, source: Map, translate: bool) -> Reference:
    """`translate` reads values, and names that the map has since lost, as the classes that it has now."""
    if not all(map(is_vector, sources := sources_in(truth))):
        raise HsiError(f"A raster of truth is no probability sample, so it gives no error. {DRAW_POINTS}")
    files = [VectorSource(one).features for one in sources]
    reference = Reference(" + ".join(features.name for features in files), [], [])
    for features in files:
        reference.points += _points_in(features, label_field, source.grid, reference.notes)
    reference.designs = [point.design for point in reference.points if point.design]
    if reference.designs:
        _check_against_the_draw(reference, source.grid)
    answers = _answers(reference, source, translate)
    reference.points = [point._replace(answer=answers[point.answer]) for point in reference.points]
    _drop_copies(reference)
    reference.leave_out("unfilled", [not point.answer for point in reference.points])
    if not reference.points:
        raise reference.too_few(
            f"No point of {reference.name} can be used. Fill in their true classes, and save the edits."
        )
    return reference


def _points_in(features: Features, label_field: str | None, grid: Grid, notes: list[str]) -> Iterator[Point]:
    parts, owners = single_parts(features.geometries)
    if (dimension := shapely.get_dimensions(parts).max()) > 0:
        raise HsiError(
            f"{features.name} holds {'polygons' if dimension == 2 else 'lines'}, which are no probability "
            f"sample: somebody chose them. {DRAW_POINTS}"
        )
    notes += features.placement_notes([grid])
    moved, near = to_pixels(parts, features.crs, grid)
    x, y = np.floor(shapely.get_coordinates(moved)).astype(np.int64).T
    places = np.full(len(parts), -1)
    places[near] = np.where((x < grid.width) & (y < grid.height), y * grid.width + x, -1)
    if places.max() < 0:
        raise features.no_overlap([grid])

    drawn = was_drawn(features.fields)
    answers = features.fields[_answer_field(features, label_field, drawn, notes)]
    for owner, place, part in zip(owners.tolist(), places.tolist(), parts, strict=True):
        title, cell = f"{features.id_name} {features.ids[owner]}", drawn and features.fields[drawn][owner]
        if design := Design.read(cell or ""):
            title = f"{NUMBER} {design.number}"
        elif cell and name_key(cell) not in NO_ANSWER:
            raise HsiError(
                f"{features.name}, {title}: the code in {drawn!r} was cut or changed. Copy it back from the "
                "file that `hsitools points` wrote."
            )
        spot = (design.row, design.column) if design else (part.x, part.y)
        yield Point(title, place, spot, answers[owner], design)


def _answer_field(features: Features, wanted: str | None, drawn: str | None, notes: list[str]) -> str:
    fields, name = features.fields, features.name
    if wanted is not None:
        return named_field(fields, wanted, name)
    own = {name_key(title): title for title in fields}
    if NUMBER in own and REFERENCE in own and any(fields[own[REFERENCE]]):
        return own[REFERENCE]
    # A table that has lost its designs is still known by its fields.
    sample = drawn or (NUMBER in own and REFERENCE in own)
    ours = {drawn, *(own.get(title) for title in (NUMBER, REFERENCE, MAP_CLASS))} if sample else set()
    others = {title: cells for title, cells in fields.items() if title not in ours and any(cells)}
    if sample and not others.keys() - {own.get("fid")}:
        raise HsiError(
            f"All {len(features.ids):,} points of {name} are unfilled. Put each one's true class in the "
            f"field {REFERENCE!r}, and save the edits."
        )
    chosen = choose_field(others if sample else fields, None, name, features.minor)
    notes.append(f"The true classes were read from the field {chosen!r} of {name}.")
    return chosen


def _check_against_the_draw(reference: Reference, grid: Grid) -> None:
    own_grid = grid_mark(grid)
    draws = {design.draw: design.drawn for design in reference.designs}
    present = {(design.draw, design.number) for design in reference.designs}
    drawn = ((draw, number) for draw, count in draws.items() for number in range(1, count + 1))
    reference.count("deleted", [f"{NUMBER} {point[1]}" for point in drawn if point not in present])
    reference.leave_out("added", [point.design is None for point in reference.points])
    designs = [(point.place, point.design) for point in reference.points if point.design]
    reference.leave_out(
        "moved", [at.grid == own_grid and place != at.row * grid.width + at.column for place, at in designs]
    )
    if any(design.grid != own_grid for design in reference.designs):
        reference.notes.append("The points were drawn on another grid, so any that were moved go unnoticed.")


def _answers(reference: Reference, source: Map, translate: bool) -> dict[str, str]:
    """What each distinct answer stands for: "" for none, and a class of the map in its own spelling."""
    entries = source.legend.entries
    names = {name_key(entry.name): entry.name for entry in entries}
    by_value = {value: entry.name for value, entry in source.entries.items()}
    by_mark = {name_mark(entry.name): entry.name for entry in entries}
    later = dict(histories(source))
    if translate := translate and bool(reference.designs):
        for design in {design.stratum: design for design in reference.designs}.values():
            value = design.value
            for merged in later.get(design.history, ()):
                value = merged.get(str(value), value)
            successor = by_value.get(value) if later.get(design.history) else None
            if now := by_mark.get(design.name, successor):
                by_value[design.value] = by_mark[design.name] = now
            else:
                # In an unrelated map, the value means something else.
                by_value.pop(design.value, None)

    answers, read_as = {}, {}
    for cell in dict.fromkeys(point.answer for point in reference.points):
        key, code = name_key(cell), as_code(cell)
        if key in names:
            answers[cell] = names[key]
        elif translate and (
            name := by_mark.get(name_mark(cell)) or by_value.get(-1 if code is None else code)
        ):
            answers[cell] = read_as[key] = name
        else:
            # A shapefile has 0 in an empty cell of numbers.
            answers[cell] = "" if key in NO_ANSWER or (translate and code == 0) else cell
    if read_as:
        pairs = some([f"{cell} as {name}" for cell, name in sorted(read_as.items())], 12)
        reference.notes.append(f"Answers were read as classes of the map: {pairs}.")
    return answers


def _drop_copies(reference: Reference) -> None:
    first: dict[object, Point] = {}
    for point in reference.points:
        other = first.setdefault(point.spot, point)
        if not other.answer:
            first[point.spot] = point
        elif point.answer and name_key(point.answer) != name_key(other.answer):
            raise HsiError(
                f"{reference.name} has {point.title} twice, as {other.answer!r} and as {point.answer!r}. "
                "Decide which it is, and delete the other."
            )
    reference.leave_out("repeated", [first[point.spot] is not point for point in reference.points])

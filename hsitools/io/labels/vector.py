"""Polygons, lines and points with a class, as labelled pixels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import shapely

from hsitools.errors import HsiError
from hsitools.grid import Grid, Window
from hsitools.io.files.vector_files import TABLE_SUFFIXES, suffix_of
from hsitools.io.labels.claims import Claimed, all_claims, plot_classes, settle
from hsitools.io.labels.classes import LabelClass, choose_field, read_classes
from hsitools.io.labels.colors import color_fields, own_colors, recolored
from hsitools.io.labels.cover import CoverRule
from hsitools.io.labels.features import read_features
from hsitools.io.labels.pixels import Pixels
from hsitools.io.labels.polygon_cover import PolygonCover
from hsitools.io.labels.rasterize import Runs, burn
from hsitools.io.labels.shapes import single_parts, to_pixels
from hsitools.io.labels.table import read_table
from hsitools.legend import Legend
from hsitools.wording import counted, some


class Laid(NamedTuple):
    """The single `parts` near a scene: their `shapes` in its pixel coordinates, and their `runs`."""

    shapes: np.ndarray
    parts: np.ndarray
    runs: Runs


class VectorSource:
    """Features, laid over scenes, with an account of what became of each.

    Attributes:
        owners: For each single part, the index of its feature. Set by `lay`.
        dimensions: For each single part, 0 for a point, 1 for a line and 2 for a polygon. Likewise.
        polygons: For each single part, its own index, or -1 if it is a point. Likewise.
    """

    def __init__(self, source: Any) -> None:
        table = isinstance(source, str | PathLike) and suffix_of(source) in TABLE_SUFFIXES
        self.features = read_table(source) if table else read_features(source)
        self.name, self.files = self.features.name, self.features.files
        self.notes: list[str] = []
        self.counts: dict[str, Any] = {"features": len(self.features.ids)}

    def empty(self, field: str) -> HsiError:
        return HsiError(f"The field {field!r} of {self.name} is empty. Choose another with --label-field.")

    def tiles(self, grids: Sequence[Grid], used: np.ndarray, noun: str) -> Iterator[tuple[int, Window, Runs]]:
        """The runs in each tile of each scene, of the `used` features: those with a class or value."""
        for scene, laid in enumerate(self.lay(grids, used, noun)):
            for window in laid.runs.tiles(grids[scene]):
                yield scene, window, laid.runs.within(window)

    def lay(self, grids: Sequence[Grid], used: np.ndarray, noun: str) -> Iterator[Laid]:
        self.notes += self.features.placement_notes(grids)
        parts, self.owners = single_parts(np.where(used, self.features.geometries, np.array(None)))
        if not len(parts):
            raise HsiError(f"No feature of {self.name} has both a {noun} and a geometry.")
        self.dimensions = shapely.get_dimensions(parts)
        self.polygons = np.where(self.dimensions > 0, np.arange(len(parts)), -1)
        placed, inside = np.zeros((2, len(used)), bool)
        placed[self.owners] = True
        landed = np.zeros(len(parts), bool)
        for grid in grids:
            shapes, index = to_pixels(parts, self.features.crs, grid)
            runs = burn(shapes, grid)
            runs = runs._replace(parts=index[runs.parts])
            inside[self.owners[runs.parts]] = landed[runs.parts] = True
            yield Laid(shapes, index, runs)

        if not inside.any():
            raise self.features.no_overlap(grids)
        self.report(f"without_{noun}", ~used, f"had no {noun}")
        self.report("without_geometry", used & ~placed, "had no geometry")
        self.report("outside", placed & ~inside, "fell outside the scene")
        if strays := int((~landed & inside[self.owners]).sum()):
            self.notes.append(f"{counted(strays, 'part')} of features on the scene fell outside it.")

    def report(self, key: str, chosen: np.ndarray, fate: str) -> None:
        ids = self.features.ids[chosen].tolist()
        self.counts[f"features_{key}"] = len(ids)
        if ids:
            self.notes.append(f"{counted(len(ids), 'feature')} {fate} ({self.features.id_name} {some(ids)}).")


class VectorLabels(VectorSource):
    """A `LabelSource` of features. A pixel that two classes claim equally goes to neither.

    A polygon labels the pixels whose centres it covers. Where polygons are small, or `min_cover` is given,
    a pixel goes instead to the class that covers most of it, if that is enough.
    """

    def __init__(self, source: Any, field: str | None = None, min_cover: float | None = None) -> None:
        super().__init__(source)
        self.min_cover = min_cover
        fields = self.features.fields
        minor = {*self.features.minor, *color_fields(fields)}
        self.counts["field"] = chosen = choose_field(fields, field, self.name, minor)
        if field is None and len(fields) > 1:
            self.notes.append(f"The classes were read from the field {chosen!r}.")
        if not any(cell.strip() for cell in fields[chosen]):
            raise self.empty(chosen)
        self.values, classes = read_classes(fields[chosen], self.name, self.notes)
        self.colors = own_colors(source, fields, chosen, self.values, self.notes)
        classes = recolored(classes, self.colors)
        self.by_value = {label.entry.value: label for label in classes}
        self.legend: Legend | None = Legend(tuple(label.entry for label in classes))

    def pixels(self, grids: Sequence[Grid], square: bool = False) -> Iterator[Pixels]:
        contested, found = np.zeros(len(self.values), bool), np.zeros(self.values.max() + 1, bool)
        laid, rule = list(self.lay(grids, self.values > 0, "class")), CoverRule(self.min_cover)
        of_parts, every = self.values[self.owners], rule.asked is not None
        scenes = [
            Claimed(grid, one.runs, PolygonCover(one.shapes, one.parts, of_parts, every), self.dimensions < 2)
            for grid, one in zip(grids, laid, strict=True)
        ]
        spared = np.full(len(found), rule.least == 0) if every else plot_classes(scenes, len(found))
        for scene, window, (flat, parts, shares) in all_claims(scenes, rule, spared):
            won, lost = settle(flat, of_parts[parts], shares, window.size)
            contested[self.owners[parts[lost]]] = True
            if (won := won & (shares > 0)).any():
                rows, columns = np.divmod(flat[won], window.shape[1])
                place = np.broadcast_to(scene, len(rows)), rows + window.top, columns + window.left
                features = self.owners[winners := parts[won]]
                found[classes := self.values[features]] = True
                yield Pixels(*place, classes, self.polygons[winners], features)

        if not found.any() and rule.asked:
            raise rule.nothing_left(self.name)
        if not found.any():
            raise HsiError(
                f"Every pixel that {self.name} labels is claimed by two classes. Remove the overlaps."
            )
        self.report(
            "on_another_class", contested, "fell partly or wholly on another class, and lost those pixels"
        )
        rule.account(self.notes, self.counts)
        if not every and (plots := np.flatnonzero(spared & found).tolist()):
            names = some([self.by_value[value].entry.name for value in plots], 20)
            self.notes.append(
                f"Classes that cover half of no pixel, and whose polygons were taken as points: {names}. "
                "Their pixels are mostly something else."
            )
        if absent := [label.entry.name for value, label in self.by_value.items() if not found[value]]:
            self.notes.append(f"Classes with no pixel on the scene: {some(absent, 20)}.")

    def classes(self, numbers: Sequence[int]) -> list[LabelClass]:
        return [self.by_value[number] for number in numbers]

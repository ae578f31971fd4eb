"""Training polygons, in the scene's columns and rows."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import shapely

from hsitools.colors import class_colors, parse_color
from hsitools.errors import HsiError
from hsitools.grid import Grid
from hsitools.io.files.atomic import replacing
from hsitools.io.files.vector_files import journals
from hsitools.io.labels.classes import name_key
from hsitools.io.labels.colors import color_fields
from hsitools.io.labels.reproject import through
from hsitools.io.labels.shapes import single_parts, to_pixels

if TYPE_CHECKING:
    from hsitools.io.labels.features import Features

Point = tuple[float, float]
FIELD = "class"


class Shape(NamedTuple):
    name: str
    geometry: shapely.Geometry


class Drawing:
    """`shapes` are finished, `draft` holds the corners of the next, and `name` is the class it will get."""

    def __init__(self, grid: Grid) -> None:
        self.grid, self.name = grid, ""
        self.shapes: tuple[Shape, ...] = ()
        self.saved: tuple[Shape, ...] = self.shapes
        self.draft: list[Point] = []
        self.colors: dict[str, str] = {}
        """Of every class that was chosen, whether it has shapes or not."""
        self._history: list[tuple[Shape, ...]] = []

    @property
    def unsaved(self) -> bool:
        return bool(self.shapes) and self.shapes != self.saved

    @property
    def can_undo(self) -> bool:
        return bool(self.draft or self._history)

    def choose(self, name: str, color: str | None = None) -> None:
        """Make this the class to draw."""
        self.name = self._known(name, color) if name_key(name) else ""

    def click(self, point: Point, near: float) -> None:
        """Add a corner, or finish the polygon if the point is `near` its first or last one."""
        self._require_name()
        if not any(math.dist(point, end) <= near for end in self.draft[:1] + self.draft[-1:]):
            self.draft.append(point)
        elif len(self.draft) >= 3:
            corners, self.draft = self.draft, []
            self.add(corners)

    def add(self, corners: Sequence[Point]) -> None:
        """An outline that crosses itself is mended, and one that leaves the scene is cut."""
        self._require_name()
        outline = shapely.Polygon(corners if len(corners) >= 3 else None)
        valid = shapely.make_valid(outline, method="structure", keep_collapsed=False)
        parts, _ = single_parts(np.array([valid & shapely.box(0, 0, self.grid.width, self.grid.height)]))
        if not len(parts := parts[shapely.area(parts) > 0]):
            raise HsiError("That outline encloses nothing of the scene. Draw it again.")
        self._change((*self.shapes, Shape(self.name, shapely.union_all(parts))))

    def erase(self, point: Point, near: float) -> None:
        if (at := self._find(point, near)) is not None:
            self._change((*self.shapes[:at], *self.shapes[at + 1 :]))

    def assign(self, point: Point, near: float) -> None:
        """Give the shape at a point the class being drawn."""
        self._require_name()
        if (at := self._find(point, near)) is not None:
            self._change(
                (*self.shapes[:at], self.shapes[at]._replace(name=self.name), *self.shapes[at + 1 :])
            )

    def undo(self) -> None:
        if self.draft:
            self.draft.pop()
        elif self._history:
            self.shapes = self._history.pop()

    def include(self, features: Features, field: str) -> list[str]:
        """Add a file's features, of the classes in `field`. Returns notes on what was assumed or left out."""
        notes, names = features.placement_notes([self.grid]), features.fields[field]
        colored = color_fields(features.fields)
        colors = list(map(parse_color, features.fields[colored[0]])) if colored else [None] * len(names)
        parts, owners = single_parts(features.geometries)
        parts, index = to_pixels(parts, features.crs, self.grid)
        owners = owners[index]
        if not len(parts):
            raise features.no_overlap([self.grid])
        found = [
            Shape(
                self._known(names[owner], colors[owner]),
                shapely.union_all(shapely.make_valid(parts[owners == owner])),
            )
            for owner in np.unique(owners)
            if name_key(names[owner])
        ]
        if left_out := len(names) - len(found):
            notes.append(f"{left_out:,} of {len(names):,} features have no class or lie off the scene.")
        was_saved, present = not self.unsaved, set(self.shapes)
        self._change((*self.shapes, *(shape for shape in found if shape not in present)))
        self.saved = self.shapes if was_saved else self.saved
        return notes

    def write(self, path: Path) -> None:
        """A GeoPackage in the scene's coordinates, or in columns and rows if it has none."""
        import pyogrio.raw

        shapes, grid = self.shapes, self.grid
        names, geometries = [shape.name for shape in shapes], np.array([shape.geometry for shape in shapes])
        if grid.transform is not None:
            geometries = shapely.transform(geometries, partial(through, grid.transform), interleaved=False)
        kinds = {geometry.geom_type for geometry in geometries}
        with replacing(path, journals(path)) as temporary, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'crs' was not provided")
            pyogrio.raw.write(
                temporary,
                shapely.to_wkb(shapely.orient_polygons(geometries)),
                [np.array(names, object), np.array([self.colors[name] for name in names], object)],
                [FIELD, "color"],
                layer="labels",
                driver="GPKG",
                geometry_type=max(kinds, key=len) if kinds <= {"Polygon", "MultiPolygon"} else "Unknown",
                crs=grid.crs.to_wkt(version="WKT2_2019") if grid.crs and grid.transform is not None else None,
                dataset_options={"VERSION": "1.2"},
            )
        self.saved = shapes

    def _known(self, name: str, color: str | None = None) -> str:
        """The spelling in use of a name, since training reads "Water" and "water" as one class."""
        name = next((known for known in self.colors if name_key(known) == name_key(name)), name.strip())
        if name not in self.colors:
            colors = class_colors([*self.colors, name], [*self.colors.values(), color])
            self.colors = self.colors | {name: colors[-1]}
        return name

    def _require_name(self) -> None:
        if not self.name:
            raise HsiError("Type or pick the class to draw first.")

    def _find(self, point: Point, near: float) -> int | None:
        """The shape that is nearest, and of several the newest."""
        distances = shapely.distance([shape.geometry for shape in self.shapes], shapely.Point(point))[::-1]
        return len(distances) - 1 - int(distances.argmin()) if (distances <= near).any() else None

    def _change(self, shapes: tuple[Shape, ...]) -> None:
        self._history.append(self.shapes)
        self.shapes = shapes

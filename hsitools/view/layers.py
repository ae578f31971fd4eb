"""What lies on top of the scene: a map of classes, or a raster of values."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hsitools.colors import cielab
from hsitools.errors import HsiError
from hsitools.grid import Grid, Window
from hsitools.io.files.tables import protect
from hsitools.io.labels.classes import name_key
from hsitools.io.labels.overlay import Overlay, misplaced, placement_notes
from hsitools.io.labels.reproject import between
from hsitools.io.rasters.numbers import has_fractions, holds_values, open_bands, read_numbers
from hsitools.legend import Entry
from hsitools.maps.open import Map, open_map
from hsitools.maps.table import Table
from hsitools.scene import Scene
from hsitools.view.lattice import Lattice, picks
from hsitools.view.mosaic import Pixels

DARK, PALE = (10, 12, 16, 255), (240, 242, 245, 255)


class Layer:
    """A raster on the scene's `grid`.

    Attributes:
        origin: The path or array that it is read from, and `source` what the user calls that.
        result: What `hsitools.run` returned if the viewer made it, and `command` what repeats that.
        notes: What was assumed or left out in making it and in placing it.
    """

    pixels: Pixels

    def __init__(self, name: str, source: Any, raster: Scene, grid: Grid) -> None:
        self.name, self.files, self.grid = name, raster.files, grid
        self.origin = self.source = source
        self.result: dict[str, Any] = {}
        self.command, self._opened = "", _written(source)
        self.notes = placement_notes(raster, [grid])
        if not Overlay(raster, grid).touches(grid.whole):
            raise misplaced(raster, [grid])

    @property
    def replaced(self) -> bool:
        """Whether its file has changed since it was opened. Sidecars, which a GIS may add, do not count."""
        return _written(self.origin) != self._opened

    @property
    def unsaved(self) -> bool:
        return False

    def at(self, row: int, column: int) -> float:
        """The value at a pixel of the scene, or NaN."""
        return float(self.pixels.read(Window(row, column, row + 1, column + 1), 1)[0, 0, 0])


class ValueLayer(Layer):
    """One of the `bands` of a raster of values."""

    def __init__(self, name: str, source: Any, grid: Grid) -> None:
        self.bands = open_bands(source)
        super().__init__(name, source, self.bands[0].scene, grid)
        self.show(0)

    @property
    def title(self) -> str:
        name = self.band.name if len(self.bands) > 1 or self.band.name != "band 1" else self.name
        return f"{name} ({self.band.unit})" if self.band.unit else name

    def show(self, index: int) -> None:
        self.band = self.bands[index]
        self.pixels = _on_grid(Lattice(self.band.scene, np.array([index])), self.grid)


class ClassLayer(Layer):
    """A map, and the edits to its legend.

    Attributes:
        rows: Each class of the file as the user has it now, by value.
        legend: The legend that `relabel` makes of the rows, in which those of one name are merged.
        lookup: For each value of the file, its value in that legend.
        measures: Each class's row of `measure_classes`, by value, once they are counted.
    """

    def __init__(self, name: str, source: Any, grid: Grid) -> None:
        self.map: Map = open_map(source)
        super().__init__(name, source, self.map.scene, grid)
        self.rows = self.saved = {entry.value: entry for entry in self.map.legend.entries}
        self.legend, self.lookup = self.map.legend, np.arange(self.map.legend.largest + 1)
        self.measures: dict[int, dict[str, Any]] = {}
        # Another program's overviews may be averages, which are no classes.
        numbers = _on_grid(Lattice(self.map.scene, np.array([0]), self.map.ours), grid)
        known = np.zeros(self.map.legend.largest + 2, np.float32) * np.nan
        known[self.map.legend.values] = self.map.legend.values
        known[0] = self.map.zero or np.nan

        def read(window: Window, step: int) -> np.ndarray:
            values = np.nan_to_num(numbers.read(window, step), nan=-1).clip(-1, len(known) - 1)
            return known[values.astype(int)]

        self.pixels = replace(numbers, read=read)

    @property
    def unsaved(self) -> bool:
        return self.rows != self.saved

    def group(self, value: int) -> list[int]:
        """The values that are merged with this one, itself included."""
        return [other for other in self.rows if self.lookup[other] == self.lookup[value]]

    def color(self, value: int) -> str | None:
        """The colour that the class has in the finished map; None if it becomes nodata."""
        return next((entry.color for entry in self.legend.entries if entry.value == self.lookup[value]), None)

    def code(self, value: int) -> int:
        """What the file, and so its legend table, calls this value."""
        return 0 if value == self.map.zero else value

    def rename(self, value: int, name: str) -> None:
        if not name.strip():
            raise HsiError("A class needs a name. Classes with the same name merge.")
        others = (row.name for other, row in self.rows.items() if other != value)
        spelt = next((other for other in others if name_key(other) == name_key(name)), name.strip())
        self._edit({value: replace(self.rows[value], name=spelt)})

    def recolor(self, value: int, color: str) -> None:
        self._edit({other: replace(self.rows[other], color=color.lower()) for other in self.group(value)})

    def palette(self, alone: int | None = None) -> np.ndarray:
        """RGBA by the file's value. With `alone`, a veil lies over the classes not merged with that one."""
        palette = self.legend.palette[self.lookup]
        if alone is not None:
            lightness = cielab(palette[alone, None, :3])[0, 0]
            palette[1:][self.lookup[1:] != self.lookup[alone]] = DARK if lightness > 42 else PALE
        return palette

    def _edit(self, changes: dict[int, Entry]) -> None:
        rows = self.rows | changes
        cells = {self.code(v): {"name": protect(row.name), "color": row.color} for v, row in rows.items()}
        table = Table("The table", cells, {code: f"Class {code}" for code in cells})
        self.legend, self.lookup = table.edit(self.map.legend, zero=self.map.zero)
        self.rows = rows


def open_layer(name: str, source: Any, grid: Grid) -> ClassLayer | ValueLayer:
    raster = open_bands(source)[0].scene
    numbers = holds_values(source) or raster.bands > 1 or has_fractions(raster)
    return ValueLayer(name, source, grid) if numbers else ClassLayer(name, source, grid)


def _written(source: Any) -> tuple[int, int] | None:
    if not (isinstance(source, Path) and source.is_file()):
        return None
    return source.stat().st_mtime_ns, source.stat().st_size


def _on_grid(lattice: Lattice, grid: Grid) -> Pixels:
    """One band as it lies under the centres of the grid's pixels."""
    band = lattice.narrow

    def own(window: Window, step: int) -> np.ndarray:
        small = lattice(window, step)
        return read_numbers(small, small.grid.whole)

    if band.grid == grid or band.grid.transform is None or grid.transform is None:
        return Pixels(grid, 1, own, lattice.tile, lattice.dense)

    numbers = replace(
        band, read=lambda window: read_numbers(band, window), read_mask=None, dtype=np.dtype("f4")
    )
    overlay, move = Overlay(numbers, grid), between(grid, band.grid)

    def moved(window: Window, step: int) -> np.ndarray:
        rows, columns = picks(window, step)
        x, y = (np.floor(along + 1e-6) for along in move(*np.meshgrid(columns + 0.5, rows + 0.5)))
        values, inside = overlay.gather(y, x)
        return np.where(inside, values, np.nan)[..., None]

    return Pixels(grid, 1, moved, lambda step: (256 * step, 256 * step))

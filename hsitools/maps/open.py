"""A finished map, from a file or an array, read a strip at a time."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools.errors import HsiError
from hsitools.grid import Grid, Window
from hsitools.io.formats.open import open_band
from hsitools.io.labels.overlay import declared_nodata
from hsitools.io.rasters.legends import Stored, read_stored
from hsitools.legend import MAX_VALUE, TAG, Entry, FitMark, Legend, next_free
from hsitools.scene import Scene

if TYPE_CHECKING:
    from xarray import DataArray

    MapSource = str | PathLike[str] | DataArray

KEY_TAG = "HSITOOLS_KEY"
"""Marks an output as the work of one command, which may make it again. A derived map never has it."""
STRIP_PIXELS = 1 << 22


@dataclass(frozen=True)
class Map:
    """Class values on a grid.

    Attributes:
        scene: The one-band raster.
        stored: The legend and the tags that came with it.
        reserved: Values that a class 0 must not move to, though this map does not use them.
    """

    scene: Scene
    stored: Stored
    reserved: frozenset[int] = frozenset()

    @property
    def ours(self) -> bool:
        return self.stored.ours

    @property
    def tags(self) -> dict[str, str]:
        return provenance(self.stored.tags)

    @property
    def fit(self) -> FitMark | None:
        """The fit that made the map, if its tags tell."""
        key, stamp = self.tags.get("HSITOOLS_MODEL"), str(self.stored.tags.get(KEY_TAG, ""))
        return FitMark.of(key, stamp.partition("-")[0] or key) if key else None

    @property
    def clustered(self) -> bool:
        """Whether the values are the numbers of clusters, which they remain when those get names."""
        options = json.loads(self.tags.get("HSITOOLS_OPTIONS", "{}"))
        return self.legend.clusters or options.get("clusters") is not None

    @property
    def grid(self) -> Grid:
        return self.scene.grid

    @property
    def files(self) -> tuple[str, ...]:
        return self.scene.files

    @property
    def legend(self) -> Legend:
        """The classes. For another program's map, that takes a pass: those present, and those it names."""
        return self._classes[0]

    @property
    def zero(self) -> int | None:
        """The value, in `legend` and `tiles`, of the class that is 0 in the raster; None if none is."""
        return self._classes[1]

    @property
    def entries(self) -> dict[int, Entry]:
        """The classes by their values in the raster, where one may be 0."""
        return {0 if entry.value == self.zero else entry.value: entry for entry in self.legend.entries}

    def announce_zero(self, output: object, value: int | None) -> None:
        """Tell the user that the class 0, if there is one, has `value` in a new map."""
        if value:
            logging.getLogger("hsitools").warning(
                f"Class 0 of {self.scene.name} has the value {value} in {output}, where 0 is nodata."
            )

    @cached_property
    def _classes(self) -> tuple[Legend, int | None]:
        if self.stored.legend and self.ours:
            return self.stored.legend, None
        present, has_zero = np.zeros(MAX_VALUE + 1, bool), False
        for tile, zeros in map(self._stored, self._strips()):
            present[tile] = True
            has_zero |= bool(zeros.any())
        entries = self.stored.legend.entries if self.stored.legend else ()
        kept = tuple(entry for entry in entries if present[entry.value] or entry.name != str(entry.value))
        legend = Legend(kept).including(np.flatnonzero(present).tolist())
        if not has_zero:
            return legend, None
        name, color = self.stored.zero or (None, None)
        zero = next_free({*legend.values.tolist(), *self.reserved})
        return legend.adding(zero, name or "0", color), zero

    def tiles(self) -> Iterator[tuple[Window, np.ndarray]]:
        """Full-width strips (y, x), from the top."""
        return ((window, self.read(window)) for window in self._strips())

    def read(self, window: Window) -> np.ndarray:
        """The values (y, x). Each is 0, for nodata, or in the legend."""
        (tile, zeros), unknown = self._stored(window), self._unknown
        if self.zero:
            tile = np.where(zeros, self.legend.dtype.type(self.zero), tile)
        if unknown[: int(tile.max()) + 1].any() and (stray := tile[unknown[tile]]).size:
            raise HsiError(
                f"{self.scene.name} has pixels of value {stray[0]}, which its legend lacks. "
                'If you changed its values, remove the legend (attrs["legend"], or the tag '
                f"{TAG}) or add that class."
            )
        return tile

    @cached_property
    def _unknown(self) -> np.ndarray:
        unknown = np.ones(MAX_VALUE + 1, bool)
        unknown[[0, *self.legend.values]] = False
        return unknown

    def _strips(self) -> Iterator[Window]:
        block_rows, width = self.scene.blocks[0], self.grid.width
        return self.grid.tiles((max(1, STRIP_PIXELS // (width * block_rows)) * block_rows, width))

    def _stored(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The values with 0 for nodata, and where 0 is a class instead."""
        tile, zeros = self.scene.read(window)[..., 0], np.zeros((), bool)
        if self.scene.nodata:
            zeros = zeros if self.ours else tile == 0
            tile = np.where(tile == self.scene.nodata, 0, tile)
        if self.scene.read_mask:
            usable = self.scene.read_mask(window)
            tile, zeros = np.where(usable, tile, 0), zeros & usable
        return self._as_classes(tile), zeros

    def _as_classes(self, tile: np.ndarray) -> np.ndarray:
        if tile.dtype in (np.uint8, np.uint16):
            return tile
        tile = np.where(np.isnan(tile), 0, tile)
        classes = tile.astype(float).clip(0, MAX_VALUE).astype(np.uint16)
        if (wrong := tile[classes != tile]).size:
            raise HsiError(
                f"{self.scene.name} is not a map of classes: it holds the value {wrong[0]:g}. "
                f"Classes are whole numbers up to {MAX_VALUE}. If that value is fill, declare it as nodata."
            )
        return classes


def open_map(source: MapSource) -> Map:
    scene = open_band(source)
    if not isinstance(source, str | PathLike):
        scene = replace(computed_in_parallel(scene, source), nodata=declared_nodata(scene, source))
    return Map(scene, read_stored(source))


def computed_in_parallel(scene: Scene, array: DataArray) -> Scene:
    """The scene of a lazy array. Its own reader computes in one thread; here all dask's are free."""
    if not array.chunks:
        return scene
    from hsitools.io.formats.coordinates import axes_of

    axes = axes_of(array)[:2]

    def compute(window: Window) -> np.ndarray:
        part = array.variable.isel(dict(zip(axes, window.slices, strict=True)))
        return part.transpose(*axes, ...).values.reshape(*window.shape, -1)

    return replace(scene, read=compute, blocks=(max(array.variable.chunksizes[axes[0]]), 1))


def provenance(tags: Mapping[Any, Any]) -> dict[str, str]:
    """The tags that a map hands on. With the key, `run` would replace the new map as its own."""
    return {
        key: str(text)
        for key, text in tags.items()
        if str(key).startswith("HSITOOLS_") and key not in (TAG, KEY_TAG)
    }

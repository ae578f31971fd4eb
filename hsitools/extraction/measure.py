"""The mean and deviation of the spectra in each zone of a scene, from only the blocks that hold some."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hsitools.engine.machine import memory_limit
from hsitools.errors import HsiError
from hsitools.extraction.zones import Members
from hsitools.grid import Shape, Window
from hsitools.io.rasters.pixels import in_order
from hsitools.io.scenes.border import border_spectra
from hsitools.io.scenes.nodata import read_pixels, require_bands, screen
from hsitools.scene import Scene

READ_BYTES = 32 * 10**6
SLICE_BYTES = 4 * 10**6
CELL = 256


class Sums(NamedTuple):
    """For some `zones`: their valid `pixels`, and (3, zone, band) the number, sum and squares of values."""

    zones: np.ndarray
    pixels: np.ndarray
    moments: np.ndarray


class Measured(NamedTuple):
    """For the `zones` that have any pixel: how many are valid, and their physical `mean` and `deviation`.

    Those are (zone, band) in the offered bands, and NaN where there is no value.
    """

    zones: np.ndarray
    pixels: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray


def measure(scene: Scene, tiles: Iterable[Members], workers: int) -> Measured:
    """Sums are added in one order, so that the result does not depend on the `workers`."""
    bands = require_bands(scene)
    # Before the threads start, each of which would look for them.
    border_spectra(scene)
    totals, shape = Totals(len(bands)), _read_shape(scene)
    parts = (part for tile in tiles for part in _split(tile, shape))
    for sums in in_order(partial(_sums, scene, bands), parts, workers):
        totals.add(sums)
    measured = totals.measured()
    if scene.scale is not None:
        measured.mean[:] *= scene.scale[bands]
        measured.deviation[:] *= np.abs(scene.scale[bands])
    if scene.offset is not None:
        measured.mean[:] += scene.offset[bands]
    return measured


def _read_shape(scene: Scene) -> Shape:
    """Whole blocks, unless a part of one can be read."""
    rows, columns = scene.blocks
    columns *= max(CELL // columns, 1)
    most = min(max(READ_BYTES // (columns * scene.bands * scene.dtype.itemsize), 1), CELL)
    return (rows * max(most // rows, 1) if scene.compressed else 1 << most.bit_length() - 1), columns


def _split(tile: Members, shape: Shape) -> Iterator[Members]:
    """The members in each cell of that shape, in order of zone."""
    cells = tile.rows.astype(np.int64) // shape[0] << 32 | tile.columns // shape[1]
    order = np.lexsort((tile.zones, cells))
    for index in np.split(order, np.flatnonzero(np.diff(cells[order])) + 1) if len(order) else ():
        yield Members(*(column[index] for column in tile))


def _sums(scene: Scene, bands: np.ndarray, members: Members) -> list[Sums]:
    rows, columns, zones = members
    window = Window(int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1)
    stored, usable = read_pixels(scene, window)
    places = (rows - window.top) * window.shape[1] + columns - window.left
    if len(places) > window.size // 8:
        # Picking many pixels from whole bands would take longer than turning the window round.
        stored = np.ascontiguousarray(stored)
    step, parts = max(SLICE_BYTES // (8 * len(bands)), 1), []
    for start in range(0, len(places), step):
        some, (own, index) = places[start : start + step], np.unique(zones[start : start + step], False, True)
        valid, values, missing = screen(scene, bands, stored[some], usable[some])
        pixels, count = np.bincount(index[valid], minlength=len(own)), len(values)
        adder = csr_array(
            (np.ones(count), np.arange(count), np.append(0, pixels.cumsum())), (len(own), count)
        )
        values = values.astype(float) if missing is None else np.where(missing, 0, values).astype(float)
        moments = np.empty((3, len(own), len(bands)))
        moments[0] = pixels[:, None] if missing is None else adder @ ~missing
        moments[1] = adder @ values
        moments[2] = adder @ np.square(values, out=values)
        parts.append(Sums(own, pixels, moments))
    return parts


class Totals:
    """The sums of each zone so far, in pages, since how many zones there are is known only at the end."""

    PAGE = 1024

    def __init__(self, bands: int) -> None:
        self.bands = bands
        self.pages: dict[int, Sums] = {}

    def add(self, parts: list[Sums]) -> None:
        for part in parts:
            numbers, places = np.divmod(part.zones, self.PAGE)
            starts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
            for own in map(slice, starts, [*starts[1:], None]):
                page, at = self._page(int(numbers[own.start])), places[own]
                page.zones[at] = part.zones[own]
                page.pixels[at] += part.pixels[own]
                page.moments[:, at] += part.moments[:, own]

    def _page(self, number: int) -> Sums:
        if number not in self.pages:
            if 24 * self.PAGE * self.bands * len(self.pages) > memory_limit() / 2:
                raise HsiError(
                    f"The spectra of over {self.PAGE * len(self.pages):,} objects do not fit in memory. "
                    "Remove a map's specks with `hsitools relabel --sieve`, or choose fewer --bands."
                )
            moments = np.zeros((3, self.PAGE, self.bands))
            self.pages[number] = Sums(np.full(self.PAGE, -1), np.zeros(self.PAGE, np.int64), moments)
        return self.pages[number]

    def measured(self) -> Measured:
        """Of the stored values. This empties the pages."""
        parts = [Measured(np.empty(0, int), np.empty(0, int), *np.empty((2, 0, self.bands)))]
        for number in sorted(self.pages):
            zones, pixels, moments = self.pages.pop(number)
            count, total, squares = moments[:, (met := zones >= 0)]
            with np.errstate(invalid="ignore"):
                mean = total / count
                deviation = np.sqrt(np.maximum(squares / count - mean**2, 0))
            parts.append(Measured(zones[met], pixels[met], mean, deviation))
        return Measured(*map(np.concatenate, zip(*parts, strict=True)))

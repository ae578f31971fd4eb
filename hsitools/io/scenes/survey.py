"""A look at a scene through small windows spread over it.

Where the windows lie depends on the pixel grid and its nodata alone: not on the seed, the file's layout,
the tile size or the number of workers. One survey serves to find the bad bands and to draw the sample.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hsitools.errors import HsiError
from hsitools.grid import Window, round_up
from hsitools.io.scenes.border import border_spectra
from hsitools.io.scenes.cells import CELL, around, by_block, cell_at, spread_cells
from hsitools.io.scenes.nodata import is_empty, offered_bands, read_pixels, require_bands
from hsitools.io.scenes.values import missing_values, take
from hsitools.scene import Scene

SAMPLE = 65_536
"""Pixels in a survey. A scene with no more than these is read whole."""

MOST_VALUES = 2**25
"""Pixels times bands in a survey, which so has fewer pixels beyond 512 bands."""
MOST_CELLS = 2048

Each = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


@dataclass(frozen=True)
class Survey:
    """Pixels that have any valid band: their `places` (n, 2) as row and column, and `stored` (n, band)."""

    places: np.ndarray
    stored: np.ndarray

    @classmethod
    def of(cls, parts: Sequence["Survey"]) -> "Survey":
        stored = np.ascontiguousarray(np.concatenate([part.stored for part in parts]))
        return cls(np.concatenate([part.places for part in parts]), stored)


def survey_size(scenes: Iterable[Scene]) -> int:
    return min(SAMPLE, MOST_VALUES // max(scene.bands for scene in scenes))


def survey(scene: Scene, pixels: int = SAMPLE, each: Each = map) -> Survey:
    """About `pixels` pixels of the scene, in the order of its windows. `each` is a `map`, maybe parallel."""
    require_bands(scene)
    scene = _held_if_small(scene, pixels)
    # Before the threads start, each of which would look for them.
    border_spectra(scene)
    if scene.grid.whole.size <= pixels:
        found = read_cells(scene, [scene.grid.whole], each)
    else:
        found = _probe(scene, pixels, each) or read_cells(scene, _scan(scene, pixels, each), each)
    if not sum(len(part.places) for part in found):
        raise HsiError(
            f"{scene.name} has no valid pixel: all are nodata, masked, or fill such as one value in "
            "every band. Check --nodata and --mask, or give --keep-fill."
        )
    return Survey.of(found)


def _held_if_small(scene: Scene, pixels: int) -> Scene:
    """A small scene of which the cells would decode half is decoded once, for them and for its corners."""
    whole = scene.grid.whole
    decoded = -(-pixels // CELL**2) * max(scene.blocks[0], CELL) * max(scene.blocks[1], CELL)
    if not scene.compressed or whole.size > min(SAMPLE, 2 * decoded):
        return scene
    stored = scene.read(whole)
    return replace(scene, read=lambda window: stored[window.slices])


def _probe(scene: Scene, pixels: int, each: Each) -> list[Survey] | None:
    """Read spread cells until they hold nearly `pixels`; None if valid pixels are too scarce for that."""
    cells = spread_cells(scene.grid, max(MOST_CELLS, 2 * pixels // CELL**2))
    found: list[Survey] = []
    wanted = -(-pixels // CELL**2)
    while wanted <= len(cells):
        found += read_cells(scene, cells[len(found) : wanted], each)
        count = sum(len(part.places) for part in found)
        if count >= 0.9 * pixels:
            return found
        wanted = -(-wanted * pixels // count) if count else 4 * wanted
    return None


def _scan(scene: Scene, pixels: int, each: Each) -> list[Window]:
    """Go through the whole scene, and choose evenly among the cells that have valid pixels."""
    rows, columns = (round_up(side, CELL) for side in scene.blocks)
    shape = (rows, columns) if scene.compressed else (256, 256)
    tallies = each(partial(_count_by_cell, scene), list(scene.grid.tiles(shape)))
    counts = dict(sorted(item for tally in tallies for item in tally.items()))
    cells = list(counts)
    wanted = min(len(cells), -(-len(cells) * pixels // max(sum(counts.values()), 1)))
    return [cell_at(scene.grid, *cells[index * len(cells) // wanted]) for index in range(wanted)]


def _count_by_cell(scene: Scene, window: Window) -> dict[tuple[int, int], int]:
    places = _present(scene, window, *read_pixels(scene, window)).places // CELL
    cells, counts = np.unique(places[:, 0] << 32 | places[:, 1], return_counts=True)
    return {divmod(int(cell), 1 << 32): int(count) for cell, count in zip(cells, counts, strict=True)}


def read_cells(scene: Scene, cells: list[Window], each: Each) -> list[Survey]:
    """One Survey for each cell. The cells in one compressed block, or in a small scene, are read together."""
    rows, columns = scene.blocks if scene.compressed else (CELL, CELL)
    if scene.grid.whole.size <= SAMPLE:
        rows, columns = scene.grid.shape
    found: dict[Window, Survey] = {}
    for part in each(partial(_read_group, scene), by_block(cells, (rows, columns))):
        found |= part
    return [found[cell] for cell in cells]


def _read_group(scene: Scene, cells: list[Window]) -> dict[Window, Survey]:
    outer = around(cells)
    stored, usable = read_pixels(scene, outer)
    numbers = np.arange(outer.size).reshape(outer.shape)
    inside = {cell: numbers[cell.within(outer)].ravel() for cell in cells}
    return {cell: _present(scene, cell, stored[index], usable[index]) for cell, index in inside.items()}


def _present(scene: Scene, window: Window, stored: np.ndarray, usable: np.ndarray) -> Survey:
    """The pixels of a window that have any valid band."""
    index = np.flatnonzero(usable)
    allowed, offered = take(stored, index, axis=0), offered_bands(scene)
    values = take(allowed, offered, axis=1)
    present = ~is_empty(scene, offered, allowed, values)
    if present.any() and (missing := missing_values(scene, values)) is not None:
        present &= ~missing.all(axis=1)
    index = index[present]
    places = np.stack(np.divmod(index, window.shape[1]), axis=1) + np.array([window.top, window.left])
    return Survey(places, take(stored, index, axis=0))

"""Reads parts of the pooled scenes through a chain of stages: windows, single pixels, or all."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, reduce
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hsitools.engine.chain import Chain, reach
from hsitools.engine.engine import Engine, count_channels
from hsitools.engine.pipeline import Pipeline
from hsitools.engine.spectra import to_spectra
from hsitools.engine.tasks import Work
from hsitools.errors import HsiError
from hsitools.fitting.pool import Member, Pool
from hsitools.grid import Window
from hsitools.io.scenes.nodata import read_pixels
from hsitools.scene import Scene

GOLDEN = (5**0.5 - 1) / 2
SCANNED_TOGETHER = 128


class Patch(NamedTuple):
    """A window of a scene: `values` (y, x, channel), zero at nodata, and `valid` (y, x)."""

    values: Tensor
    valid: Tensor


class UnreadableScene(HsiError):
    """An error that came up while reading `scene`."""

    def __init__(self, message: str, scene: Scene) -> None:
        super().__init__(message)
        self.scene = scene


@contextmanager
def reading(scene: Scene) -> Iterator[None]:
    """Lays any error to this scene."""
    try:
        yield
    except HsiError as error:
        raise UnreadableScene(str(error), scene) from error


def _read(
    engine: Engine, work: Work, pipeline: Pipeline, windows: list[Window], description: str
) -> list[Any]:
    with reading(pipeline.scene):
        return engine.run(work, pipeline, windows, description, local=True)


def read_patches(engine: Engine, pool: Pool, stages: Chain, size: int, count: int) -> list[Patch]:
    """Up to `count` separate windows, each holding a surveyed pixel, taken from the scenes in turn."""
    offers = [[(member, window) for window in _windows(member, size)] for member in pool.members]
    chosen = defaultdict(list)
    for member, window in [offer for turn in zip_longest(*offers) for offer in turn if offer][:count]:
        chosen[member.scene].append(window)
    patches = []
    for member in pool.members:
        # Never from a stored layer: its last bits may depend on the tiling, and a fit would magnify them.
        pipeline = engine.pipeline(member.scene, member.bands, stages, store=False)
        tiles = _read(engine, _read_top, pipeline, chosen[member.scene], "Sampling")
        patches += [
            Patch(x.clone(), torch.from_numpy(valid).to(x.device)) for x, valid in tiles if valid.any()
        ]
    return patches


def _read_top(pipeline: Pipeline, window: Window) -> tuple[Tensor, np.ndarray]:
    return pipeline.read(pipeline.top, window)


def _windows(member: Member, size: int) -> Iterator[Window]:
    """The tiles of `size` that the survey touches, in an order of which any first few are well spread."""
    tiles = member.seen.places // size
    touched = np.unique(tiles[:, 0] << 32 | tiles[:, 1])
    for tile in touched[np.argsort(np.arange(len(touched)) * GOLDEN % 1)].tolist():
        top, left = (index * size for index in divmod(tile, 1 << 32))
        yield Window(top, left, top + size, left + size).clip(member.scene.grid.whole)


def scan_tiles(
    engine: Engine,
    pool: Pool,
    stages: Chain,
    summarise: Callable[[Tensor], Any],
    merge: Callable[[Any, Any], Any],
) -> Iterator[Any]:
    """A summary of the valid pixels of each tile that has any, in the tiles' order."""

    def work(pipeline: Pipeline, window: Window) -> list[Any]:
        if not stages:
            # Slice by slice: putting a whole tile of float spectra together takes longer than reading it.
            found = [summarise(x) for _, x, _ in pipeline.slices(0, window, []) if len(x)]
            return [reduce(merge, found)] if found else []
        x, valid = pipeline.read(pipeline.top, window)
        pixels = x.flatten(0, 1) if valid.all() else x[valid]
        return [summarise(pixels)] if len(pixels) else []

    channels = count_channels(stages, len(pool.bands.numbers))
    for member in pool.members:
        pipeline = engine.pipeline(member.scene, member.bands, stages, reach(stages) > 0, channels=channels)
        tiles = list(member.scene.grid.tiles(engine.tile_shape(pipeline)))
        # A few at a time, so that the summaries in hand do not grow with the scene.
        for first in range(0, len(tiles), SCANNED_TOGETHER):
            for found in _read(engine, work, pipeline, tiles[first : first + SCANNED_TOGETHER], "Scanning"):
                yield from found


def read_points(
    engine: Engine, pool: Pool, stages: Chain, points: np.ndarray, radius: int = 0
) -> tuple[Tensor, np.ndarray]:
    """The neighbourhoods (n, side, side, channel) of `points` (n, 3: scene, row, column), and their validity.

    Only the tiles that hold a point are read. Stored layers are used and filled, for the map to reuse.
    """
    # Made beforehand: a small result kept from each tile would pin the heap between the tiles' large arrays.
    side, channels = 2 * radius + 1, count_channels(stages, len(pool.bands.numbers))
    values = torch.zeros(len(points), side, side, channels, device=engine.device)
    valid = np.zeros(len(points), bool)

    def keep(groups: dict[Window, list[int]], pipeline: Pipeline, window: Window) -> None:
        index = np.array(groups[window])
        values[index], valid[index] = _cut_out(pipeline, window, points[index, 1:] - window[:2], radius)

    for number, member in enumerate(pool.members):
        index = np.flatnonzero(points[:, 0] == number)
        if not len(index):
            continue
        store = any(stage.spatial for stage in stages)
        pipeline = engine.pipeline(member.scene, member.bands, stages, store)
        tiles = points[index, 1:] // engine.tile_shape(pipeline)
        index = index[sorting := np.lexsort(tiles.T[::-1])]
        groups: dict[Window, list[int]] = defaultdict(list)
        for group in np.split(index, np.flatnonzero(np.diff(tiles[sorting], axis=0).any(axis=1)) + 1):
            places = points[group, 1:]
            box = Window(*places.min(axis=0).tolist(), *(places.max(axis=0) + 1).tolist())
            groups[member.scene.grid.grow(box, radius)] += group.tolist()
        _read(engine, partial(keep, groups), pipeline, list(groups), "Reading the labelled pixels")
    return values, valid


def _cut_out(
    pipeline: Pipeline, window: Window, places: np.ndarray, radius: int
) -> tuple[Tensor, np.ndarray]:
    """As `read_points`, for `places` (n, 2) counted from the window's corner."""
    rows, columns = places.T
    if not pipeline.stages and not radius:
        # Screening and scaling a whole tile takes several times as long as reading it.
        stored, usable = (
            part[rows * window.shape[1] + columns] for part in read_pixels(pipeline.scene, window)
        )
        spectra, valid = to_spectra(pipeline.scene, pipeline.bands, stored, pipeline.device, usable)
        x = spectra.new_zeros(len(places), 1, 1, spectra.shape[1])
        x[valid, 0, 0] = spectra
        return x, valid
    x, valid = pipeline.read(pipeline.top, window)
    side = np.arange(2 * radius + 1)
    x = functional.pad(x, (0, 0, *[radius] * 4)) if radius else x
    return x[rows[:, None, None] + side[:, None], columns[:, None, None] + side], valid[rows, columns]

"""One scene seen through a chain of stages: any window, at any level.

Level 0 is the spectra, and level n the output of the first n stages. A window is pulled: it comes from
that level's stored layer if there is one, and is otherwise computed from the level below.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hsitools.engine.chain import Chain, call
from hsitools.engine.device import download, find_device, upload
from hsitools.engine.layer import DamagedLayer, Layer
from hsitools.engine.spectra import to_spectra
from hsitools.errors import HsiError
from hsitools.grid import Window, round_up
from hsitools.io.files.scratch import needing_room
from hsitools.io.scenes.nodata import read_pixels
from hsitools.scene import Scene

SLICE_BYTES = 5 << 20
"""The working memory of the pixels that go through the per-pixel stages together, to suit a CPU's cache."""

Slices = Iterator[tuple[slice, Tensor, np.ndarray]]


class Tile(NamedTuple):
    """`values` (y, x, channel), zero at nodata, and `valid` (y, x)."""

    values: Tensor
    valid: np.ndarray


@dataclass(frozen=True)
class Pipeline:
    """`bands` are the indexes of the scene's bands that the stages expect; `layers` are keyed by level.

    `channels` is the width of the top level, where that is wide enough to bear on the size of tiles.
    """

    scene: Scene
    bands: np.ndarray
    stages: Chain
    device_name: str = "cpu"
    slice_bytes: int = SLICE_BYTES
    channels: int = 0
    layers: dict[int, Layer] = field(default_factory=dict)
    _placed: dict[str, Chain] = field(default_factory=dict, repr=False)

    @property
    def device(self) -> torch.device:
        """Found in the process that does the work, which on a cluster is not the one that planned it."""
        return find_device(self.device_name)

    @property
    def top(self) -> int:
        return len(self.stages)

    def stored_below(self, level: int) -> int:
        return max((stored for stored in self.layers if stored < level), default=0)

    def context(self, level: int, below: int, window: Window) -> Window:
        """The window at level `below` that `window` at `level` depends on."""
        for stage in reversed(self.stages[below:level]):
            window = self.scene.grid.grow(window, stage.halo, stage.align)
        return window

    def read(self, level: int, window: Window) -> Tile:
        layer = self.layers.get(level)
        if layer is None:
            return self._compute(level, window)
        # More than twice, since another task that is mending a chunk too may be replacing it just then.
        for _ in range(5):
            for unit in layer.missing(window):
                tile = self.fill(level, unit)
                if unit == window:
                    return tile
            try:
                planes = layer.read(window)
                valid = planes[-1].view(f"u{planes.itemsize}") != 0
                return Tile(upload(planes[:-1], self.device).permute(1, 2, 0), valid)
            except DamagedLayer:
                layer.forget(window)
        raise HsiError(f"Features written to {layer.folder} do not read back. Check that disk.")

    def fill(self, level: int, unit: Window) -> Tile:
        tile, layer = self._compute(level, unit), self.layers[level]
        planes = tile.values.new_empty((layer.channels + 1, *unit.shape), dtype=getattr(torch, layer.dtype))
        planes[:-1], planes[-1] = tile.values.permute(2, 0, 1), torch.from_numpy(tile.valid)
        with needing_room("a layer of features") if layer.temporary else nullcontext():
            layer.write(unit, download(planes))
        return tile

    def _compute(self, level: int, window: Window) -> Tile:
        try:
            spatial = level and self.stages[level - 1].spatial
            return self._with_context(level, window) if spatial else self._pixelwise(level, window)
        except torch.OutOfMemoryError:
            if max(window.shape) <= 16:
                raise HsiError(f"{self.device} has too little free memory. Use --device cpu.") from None
        # Outside the handler, whose traceback would keep the failed attempt's tensors alive.
        axis = int(window.shape[1] > window.shape[0])
        halves = [self._compute(level, half) for half in window.halves(axis)]
        values, valid = zip(*halves, strict=True)
        return Tile(torch.cat(values, axis), np.concatenate(valid, axis))

    def _with_context(self, level: int, window: Window) -> Tile:
        outer = self.context(level, level - 1, window)
        x, valid = self.read(level - 1, outer)
        inner = window.within(outer)
        if not valid[inner].any():
            # Nothing to compute, but the stage still has to tell its number of channels.
            outer = Window(outer.top, outer.left, outer.top + 32, outer.left + 32).clip(outer)
            x = x[: outer.shape[0], : outer.shape[1]]
            mask = torch.ones(outer.shape, dtype=torch.bool, device=x.device)
            y = call(self.stages_on_device()[level - 1], x, mask, self._spectra(level - 1, level, outer))
            return Tile(y.new_zeros(*window.shape, y.shape[-1]), valid[inner])
        mask = torch.from_numpy(valid).to(x.device)
        y = call(self.stages_on_device()[level - 1], x, mask, self._spectra(level - 1, level, outer))[inner]
        return Tile(y if valid[inner].all() else y.masked_fill(~mask[inner][..., None], 0), valid[inner])

    def _pixelwise(self, level: int, window: Window) -> Tile:
        """Run all the per-pixel stages that end at `level`, slice by slice, on the valid pixels alone."""
        start = max(level - 1, 0)
        while start and start not in self.layers and not self._ends_a_run(start):
            start -= 1
        stages = self.stages_on_device()[start:level]
        # Where the run starts at the spectra, its input serves, and they are not read a second time.
        spectra = None if start == spectra_level(self.stages[:start]) else self._spectra(start, level, window)
        spectra = spectra if spectra is None else spectra.flatten(0, 1)
        valid, values = np.empty(window.size, bool), None
        for part, x, present in self.slices(start, window, stages):
            valid[part] = present
            if not len(x) and values is not None:
                continue
            y = apply_to_pixels(stages, x, spectra if spectra is None else _kept(spectra[part], present))
            if len(y) == window.size:
                values = y
                continue
            if values is None:
                values = _zeros_like(y, window.size)
            if present.all():
                values[part] = y
            else:
                values[part].index_copy_(0, torch.from_numpy(np.flatnonzero(present)).to(y.device), y)
        assert values is not None
        return Tile(values.unflatten(0, window.shape), valid.reshape(window.shape))

    def _ends_a_run(self, level: int) -> bool:
        return self.stages[level - 1].spatial or self.stages[level - 1].replaces_spectra

    def slices(self, level: int, window: Window, stages: Chain) -> Slices:
        """For each slice of the window's pixels: where it lies, its valid pixels, and which those are."""
        device, step = self.device, window.size
        if device.type == "cpu":
            count = -(-step // slice_length(stages, 0 if level else len(self.bands), self.slice_bytes))
            step = round_up(-(-step // count), 1024)
        parts = [slice(start, start + step) for start in range(0, window.size, step)]
        if level == 0:
            stored, usable = read_pixels(self.scene, window)
            for part in parts:
                yield part, *to_spectra(self.scene, self.bands, stored[part], device, usable[part])
        else:
            tile = self.read(level, window)
            values, valid = tile.values.flatten(0, 1), tile.valid.ravel()
            for part in parts:
                yield part, _kept(values[part], valid[part]), valid[part]

    def _spectra(self, start: int, stop: int, window: Window) -> Tensor | None:
        """The method's input, if one of the stages from `start` to `stop` wants it."""
        if not any(stage.wants_spectra for stage in self.stages[start:stop]):
            return None
        return self.read(spectra_level(self.stages[:start]), window).values

    def stages_on_device(self) -> Chain:
        if (device := self.device).type == "cpu":
            return self.stages
        if str(device) not in self._placed:
            # The first copy stays: another thread's stream may be using it.
            self._placed.setdefault(str(device), [copy.deepcopy(stage).to(device) for stage in self.stages])
        return self._placed[str(device)]


def spectra_level(stages: Chain) -> int:
    """The level whose output the stage after `stages` gets as its `spectra`."""
    return max((level for level, stage in enumerate(stages, 1) if stage.replaces_spectra), default=0)


def slice_length(stages: Chain, channels: int, size: int = SLICE_BYTES) -> int:
    """How many pixels of so many channels go through per-pixel stages together on a CPU."""
    return max(size // max([4 * channels, 1, *(stage.memory for stage in stages)]), 1024)


def _kept(pixels: Tensor, present: np.ndarray) -> Tensor:
    return pixels if present.all() else pixels[torch.from_numpy(present).to(pixels.device)]


def _zeros_like(pixels: Tensor, count: int) -> Tensor:
    """Room for `count` pixels, stored as `pixels` (n, channel) are: turning them round would be slow."""
    channels = pixels.shape[1]
    return pixels.new_zeros(channels, count).T if pixels.stride(0) == 1 else pixels.new_zeros(count, channels)


def apply_to_pixels(stages: Chain, x: Tensor, spectra: Tensor | None = None) -> Tensor:
    """Run per-pixel stages on valid pixels (n, channel), which are the `spectra` unless those are given."""
    if not len(x):
        # A stage need not cope with an empty tile: a stand-in pixel tells the number of channels.
        stand_in = spectra if spectra is None else spectra.new_ones(1, spectra.shape[1])
        return apply_to_pixels(stages, x.new_ones(1, x.shape[1]), stand_in)[:0]
    y, valid = x[None], torch.ones(1, len(x), dtype=torch.bool, device=x.device)
    spectra = y if spectra is None else spectra[None]
    for stage in stages:
        y = call(stage, y, valid, spectra)
        spectra = y if stage.replaces_spectra else spectra
    return y[0]

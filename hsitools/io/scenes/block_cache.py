"""Compressed blocks, decoded once however many small windows are read from them.

A fit reads hundreds of windows, and each would cost a whole block. So a block that is read in part is kept,
plain, in a temporary file, where later windows and the map find it.
"""

import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hsitools.grid import Grid, Shape, Window, round_up
from hsitools.io.files.copies import Copy
from hsitools.io.formats.subset import Read, only
from hsitools.io.scenes.cells import CELL
from hsitools.scene import Scene

SMALLEST, LARGEST = 4 << 20, 1 << 30
"""Bytes in a block that is worth keeping."""
MOST_BYTES = 8 << 30
"""What is kept of one scene, unless a quarter of the free space is less."""


def keeping_blocks(scene: Scene) -> Scene:
    """The same scene. Blocks narrower than a survey's cell, such as strips of one row, are taken together."""
    rows, columns = (round_up(CELL, side) for side in scene.blocks)
    pixel_bytes = scene.bands * scene.dtype.itemsize
    if not (scene.compressed and scene.identity and SMALLEST <= rows * columns * pixel_bytes <= LARGEST):
        return scene
    read = _Reader(scene.read, scene.identity, scene.grid, (rows, columns), pixel_bytes)
    # A mask costs as much to decode as the pixels, if it is their alpha band.
    mask = scene.read_mask and replace(
        read, decode=scene.read_mask, identity=f"{read.identity}m", pixel_bytes=1
    )
    return replace(scene, read=read, read_mask=mask, blocks=read.blocks)


class _Blocks(Copy):
    """One scene's kept blocks. Each stays in the order that its decoder gave, which `axes` undoes."""

    most = 16

    def __init__(self) -> None:
        super().__init__()
        self.path.mkdir()
        self.room = min(MOST_BYTES, shutil.disk_usage(self.path).free // 4)
        self.axes: dict[Window, np.ndarray] = {}
        self.locks: dict[Window, threading.Lock] = {}

    def reserve(self, size: int) -> bool:
        with self.lock:
            if fits := self.size + size <= self.room:
                self.size += size
        return fits

    def put(self, block: Window, values: np.ndarray) -> None:
        order = np.argsort(-np.abs(values.strides), kind="stable")
        # If the disk has filled up, the block is decoded again when it is next wanted.
        with suppress(OSError):
            np.save(self._file(block), np.ascontiguousarray(values.transpose(order)))
            self.axes[block] = np.argsort(order)

    def get(self, block: Window) -> np.ndarray | None:
        if block in self.axes:
            with suppress(OSError, ValueError, EOFError):
                return np.asarray(np.load(self._file(block), mmap_mode="c")).transpose(self.axes[block])
        return None

    def _file(self, block: Window) -> Path:
        return self.path / f"{block.top}.{block.left}.npy"


@dataclass(frozen=True)
class _Reader:
    decode: Callable[[Window], np.ndarray]
    identity: str
    grid: Grid
    blocks: Shape
    pixel_bytes: int

    def __call__(self, window: Window) -> np.ndarray:
        try:
            kept = _Blocks.of((self.identity, self.blocks))
        except OSError:
            return self.decode(window)
        first, *others = self.grid.tiles(self.blocks, window)
        part = self._part(kept, first, first.clip(window))
        if not others:
            return part if window == first else part.copy("K")
        values = np.empty_like(part, shape=(*window.shape, *part.shape[2:]))
        values[first.clip(window).within(window)] = part
        for block in others:
            values[block.clip(window).within(window)] = self._part(kept, block, block.clip(window))
        return values

    def only(self, bands: np.ndarray) -> Read | None:
        """Bands that are compressed apart are cheap enough to decode again."""
        return only(self.decode, bands)

    def _part(self, kept: _Blocks, block: Window, window: Window) -> np.ndarray:
        with kept.locks.setdefault(block, threading.Lock()):
            values = kept.get(block)
            if values is None and window != block and kept.reserve(block.size * self.pixel_bytes):
                kept.put(block, values := self.decode(block))
        return self.decode(window) if values is None else values[window.within(block)]

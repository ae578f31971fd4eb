"""Arrays that a library reads chunk by chunk: HDF5, Zarr and compressed rasters."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from hsitools.grid import Window
from hsitools.io.files.buffers import new_buffer
from hsitools.io.files.file import File
from hsitools.io.files.unpacked import Plain
from hsitools.io.formats.arrays import bare_scene
from hsitools.io.formats.raw import RawArray, as_cube, native
from hsitools.io.formats.stack import Stacked
from hsitools.scene import Scene

LARGEST_BLOCK = 128 << 20
"""Bytes in all the bands of one block, above which the block is too large to be a tile."""

ReadPart = Callable[[tuple[slice, ...]], np.ndarray]
"""Gives slices of an array, with the axes in their stored order."""


@dataclass(frozen=True)
class ChunkedReader:
    """Reads the `span` of the bands. Where each has chunks of its own, `apart` is their type."""

    part: ReadPart
    order: str
    apart: np.dtype | None = None
    span: tuple[int | None, int | None] = (None, None)

    def only(self, bands: np.ndarray) -> Stacked | None:
        if self.apart is None:
            return None
        reads = tuple(ChunkedReader(self.part, self.order, span=(band, band + 1)) for band in bands.tolist())
        return Stacked(reads, len(bands), self.apart)

    def __call__(self, window: Window) -> np.ndarray:
        spans = {"y": window.slices[0], "x": window.slices[1], "b": slice(*self.span)}
        return as_cube(self.part(tuple(spans[axis] for axis in self.order)), self.order)


def read_part(array: Any, key: tuple[slice, ...]) -> np.ndarray:
    """Slices of three axes, from an array that may lack the first or have more of length 1 before it."""
    if array.ndim == 2:
        return array[key[1:]][None]
    return array[(0,) * (array.ndim - 3) + key]


class Chunks(ABC):
    """An array whose chunks are decoded here. Index it with an integer or a plain slice on each axis."""

    def __init__(self, like: Any) -> None:
        self.shape, self.chunks, self.dtype, self.ndim = like.shape, like.chunks, like.dtype, len(like.shape)

    @abstractmethod
    def chunk(self, corner: tuple[int, ...]) -> np.ndarray:
        """The chunk that starts at these indexes."""

    def __getitem__(self, key: tuple[Any, ...]) -> np.ndarray:
        spans = [
            range(length)[part] if isinstance(part, slice) else range(part, part + 1)
            for part, length in zip(key, self.shape, strict=True)
        ]
        shape, pieces = tuple(map(len, spans)), list(map(_pieces, spans, self.chunks))
        if shape == self.chunks and all(len(along) == 1 for along in pieces):
            values = self.chunk(tuple(span.start for span in spans))
        else:
            values = new_buffer(shape, self.dtype)
            for piece in product(*pieces):
                corner, inside, target = zip(*piece, strict=True)
                values[target] = self.chunk(corner)[inside]
        return values[tuple(slice(None) if isinstance(part, slice) else 0 for part in key)]


def _pieces(span: range, side: int) -> list[tuple[int, slice, slice]]:
    """Along one axis: where each chunk that `span` touches starts, and their overlap in it and in `span`."""
    pieces = []
    for start in range(span.start - span.start % side, span.stop, side):
        first, last = max(start, span.start), min(start + side, span.stop)
        pieces.append(
            (start, slice(first - start, last - start), slice(first - span.start, last - span.start))
        )
    return pieces


def chunked_scene(
    name: str,
    shape: tuple[int, ...],
    order: str,
    dtype: np.dtype,
    part: ReadPart,
    chunks: tuple[int, ...],
    **fields: Any,
) -> Scene:
    """A scene whose blocks are the array's chunks, each of which can only be read whole."""
    blocks = chunks[order.index("y")], chunks[order.index("x")]
    read = ChunkedReader(part, order, native(dtype) if chunks[order.index("b")] == 1 else None)
    return bare_scene(name, shape, order, dtype, read, blocks=blocks, compressed=True, **fields)


@dataclass(frozen=True)
class Unchunk:
    """Writes an array out plain, decompressing each chunk once."""

    part: ReadPart
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dtype: np.dtype

    def __call__(self, path: Path) -> None:
        # Written in full first: a full disk is then an error, where a mapped write would kill the process.
        with path.open("wb") as stream:
            size = prod(self.shape) * self.dtype.itemsize
            for start in range(0, size, 1 << 20):
                stream.write(bytes(min(1 << 20, size - start)))
        steps = list(self.chunks)
        for axis in reversed(range(len(steps))):
            room = (16 << 20) // (prod(steps) * self.dtype.itemsize)
            steps[axis] = min(self.shape[axis], steps[axis] * max(1, room))
        spans = [
            [slice(start, min(start + step, length)) for start in range(0, length, step)]
            for length, step in zip(self.shape, steps, strict=True)
        ]
        for key in product(*spans):
            np.memmap(path, self.dtype, "r+", shape=self.shape)[key] = self.part(key)


def unpacked_if_large(
    scene: Scene, file: File, part: ReadPart, order: str, chunks: tuple[int, ...], largest: int | None = None
) -> Scene:
    """A file compressed as whole bands, say, would be decompressed for every tile: read a plain copy."""
    if prod(scene.blocks) * scene.bands * scene.dtype.itemsize <= (
        LARGEST_BLOCK if largest is None else largest
    ):
        return scene
    sizes = {"y": scene.grid.height, "x": scene.grid.width, "b": scene.bands}
    shape = tuple(sizes[axis] for axis in order)
    copy = Plain(file, Unchunk(part, shape, chunks, scene.dtype), scene.identity or id(part))
    array = RawArray(copy, 0, shape, order, scene.dtype)
    return replace(scene, read=array, blocks=array.blocks, compressed=False)

"""Windows of uncompressed arrays, copied straight from the file. This is the product's fast path."""

from __future__ import annotations

import mmap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import prod
from typing import BinaryIO

import numpy as np

from hsitools.grid import Shape, Window
from hsitools.io.files.buffers import LARGE, new_buffer
from hsitools.io.files.file import reading
from hsitools.io.files.unpacked import Plain

PAGES = 1 << 16
"""Bytes that the system maps around each page touched. A multiple of every system's mapping unit."""
MAPPED = 4 << 20
"""About how many bytes are mapped at a time, since mapped pages count as memory in use."""
CACHED = 1 << 19
"""Bytes that a core's own cache holds."""


def gather(stream: BinaryIO, starts: np.ndarray, dtype: np.dtype, count: int) -> np.ndarray:
    """The `count` values at each of the byte offsets `starts`, shaped (*starts.shape, count)."""
    run, flat = count * dtype.itemsize, starts.ravel()
    runs = new_buffer((flat.size, run), np.uint8)
    breaks = np.flatnonzero(np.diff(flat) != run) + 1
    if len(breaks) <= max(16, runs.size // PAGES):
        for first, last in pairwise([0, *breaks.tolist(), flat.size]):
            _read_into(stream, flat[first], runs[first:last])
    else:
        # Thousands of short runs: a system call for each costs 2 to 6 times as much as mapping them.
        order = np.argsort(flat)
        touched = np.cumsum(np.minimum(np.diff(flat[order]), run + PAGES)) // MAPPED
        for part in np.split(order, np.flatnonzero(np.diff(touched)) + 1):
            low = int(flat[part[0]]) // PAGES * PAGES
            last = int(flat[part[-1]]) - low
            with mmap.mmap(stream.fileno(), last + run, offset=low, access=mmap.ACCESS_READ) as pages:
                runs[part] = np.ndarray((last + 1, run), np.uint8, pages, 0, (1, 1))[flat[part] - low]
    return runs.view(dtype).reshape(*starts.shape, count)


def gather_bands(
    stream: BinaryIO, starts: np.ndarray, dtype: np.dtype, shape: Shape, bands: Sequence[int]
) -> np.ndarray:
    """Some `bands` (band, run, pixel) of the runs (pixel, band) of this `shape` at the offsets `starts`.

    The runs pass through a buffer that stays in the CPU's cache.
    """
    values = np.empty((len(bands), len(starts), shape[0]), native(dtype))
    run = prod(shape) * dtype.itemsize
    buffer = np.empty((min(max(CACHED // run, 1), len(starts)), *shape), dtype)
    # How many runs up to each one do not begin where the one before them ends.
    breaks = np.cumsum(np.diff(starts, prepend=0) != run).tolist()
    for first in range(0, len(starts), len(buffer)):
        last = min(first + len(buffer), len(starts))
        if breaks[first] == breaks[last - 1]:
            _read_into(stream, starts[first], runs := buffer[: last - first])
        else:
            runs = gather(stream, starts[first:last], dtype, prod(shape)).reshape(-1, *shape)
        for plane, band in zip(values, bands, strict=True):
            plane[first:last] = runs[..., band]
    return values


def _read_into(stream: BinaryIO, start: int, buffer: np.ndarray) -> None:
    stream.seek(start)
    if stream.readinto(buffer.view(np.uint8)) != buffer.nbytes:  # type: ignore[attr-defined]
        raise OSError("it ended early")


def _staggered(runs: np.ndarray) -> np.ndarray:
    """The same values. Runs a power of two apart evict each other from the cache as they are turned round."""
    if runs.strides[-2] % 512:
        return runs
    spaced = np.empty((*runs.shape[:-1], runs.shape[-1] + 64 // runs.itemsize), runs.dtype)
    spaced[..., : runs.shape[-1]] = runs
    return spaced[..., : runs.shape[-1]]


def native(dtype: np.dtype) -> np.dtype:
    """The type in which a Scene gives values stored as `dtype`."""
    return np.dtype("uint8") if dtype.kind == "b" else np.dtype(dtype.newbyteorder("=").str)


def as_cube(values: np.ndarray, order: str) -> np.ndarray:
    """`values`, whose axes are `order` (such as "byx"), as (y, x, band): pixel-major or band-major."""
    values = values.astype(native(values.dtype), copy=False)
    if order != "yxb" and order[-1] == "b":
        return np.ascontiguousarray(values.transpose(1, 0, 2))
    if order == "yxb":
        return values
    return np.ascontiguousarray(values.transpose([order.index(axis) for axis in "byx"])).transpose(1, 2, 0)


@dataclass(frozen=True)
class RawArray:
    """A C-ordered array at `offset` in a file. `order` names its axes: "byx" is BSQ, "ybx" BIL, "yxb" BIP."""

    source: Plain
    offset: int
    shape: tuple[int, ...]
    order: str
    dtype: np.dtype
    gap: int = 0
    """Bytes of other data after each step along the first axis."""
    chosen: tuple[int, ...] | None = None
    """The bands to read, if not all."""

    def only(self, bands: np.ndarray) -> RawArray | None:
        return None if self.chosen or self.order == "xyb" else replace(self, chosen=tuple(bands.tolist()))

    @property
    def end(self) -> int:
        return self.offset + prod(self.shape) * self.dtype.itemsize

    @property
    def blocks(self) -> Shape:
        y, x = self.order.index("y"), self.order.index("x")
        return (1, self.shape[x]) if y < x else (self.shape[y], 1)

    def __call__(self, window: Window) -> np.ndarray:
        spans = {"y": window.ranges[0], "x": window.ranges[1], "b": (0, self.shape[self.order.index("b")])}
        steps = {
            axis: np.arange(*spans[axis])
            * (prod(self.shape[i + 1 :]) * self.dtype.itemsize + self.gap * (i == 0))
            for i, axis in enumerate(self.order)
        }
        if self.chosen and self.order[-1] != "b":
            steps["b"] = steps["b"][list(self.chosen)]
        # Each run lies along the file's last axis; in BIP, along its last two.
        inner = "xb" if self.order == "yxb" else self.order[-1]
        outer = self.order.removesuffix(inner)
        starts = self.offset + steps[inner[0]][0] + sum(np.ix_(*(steps[axis] for axis in outer)))
        shape, count = [len(steps[axis]) for axis in self.order], prod(len(steps[axis]) for axis in inner)
        with (
            self.source.path() as path,
            reading(self.source.file.path, ValueError),
            path.open("rb") as stream,
        ):
            if self.chosen and self.order == "yxb":
                return gather_bands(stream, starts, self.dtype, (shape[1], shape[2]), self.chosen).transpose(
                    1, 2, 0
                )
            if self.order not in ("ybx", "bxy"):
                return as_cube(gather(stream, starts, self.dtype, count).reshape(shape), self.order)
            # BIL, and MATLAB's columns, become band-major a piece at a time, while that is in the cache.
            values = new_buffer((len(steps["b"]), *window.shape), native(self.dtype))
            as_stored = values.transpose(["byx".index(axis) for axis in self.order])
            step = max(LARGE // as_stored[0].nbytes, 1)
            for first in range(0, len(starts), step):
                piece = slice(first, first + step)
                runs = gather(stream, starts[piece], self.dtype, count)
                as_stored[piece] = _staggered(runs) if self.order == "bxy" else runs
        return values.transpose(1, 2, 0)

"""Every `step`th row and column of a scene, for as little reading as its file allows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import BinaryIO

import numpy as np

from hsitools.grid import Grid, Shape, Window, round_up
from hsitools.io.files.file import reading
from hsitools.io.formats.gdal import GdalReader
from hsitools.io.formats.raw import CACHED, RawArray
from hsitools.io.formats.subset import Read, with_bands
from hsitools.io.formats.tiff import TiffReader
from hsitools.scene import Fill, Scene

THIN = 8
"""A compressed block of no more rows than this is worth skipping."""
MASK_PIXELS = 1 << 22


def picks(window: Window, step: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the columns of a window that are multiples of `step`."""
    rows, columns = (np.arange(round_up(start, step), stop, step) for start, stop in window.ranges)
    return rows, columns


def thinned(window: Window, step: int) -> Window:
    """Where those lie in a picture of every `step`th row and column of the whole grid."""
    return Window(*(-(-edge // step) for edge in window))


def thin(values: np.ndarray, window: Window, step: int) -> np.ndarray:
    """Those among the `values` (y, x, ...) of the window."""
    return values[-window.top % step :: step, -window.left % step :: step]


@dataclass(frozen=True, eq=False)
class Lattice:
    """Reads some `bands` of a scene, whose indexes rise. `overviews` says whether the file's may serve."""

    scene: Scene
    bands: np.ndarray
    overviews: bool = True

    @cached_property
    def narrow(self) -> Scene:
        return with_bands(self.scene, self.bands)

    @cached_property
    def has_overviews(self) -> bool:
        if not (self.overviews and isinstance(read := self.scene.read, GdalReader)):
            return False
        with read.handles.borrow() as dataset:
            return bool(dataset.overviews(1))

    @property
    def dense(self) -> bool:
        """Whether a coarse picture costs as much as a fine one, since every block must be decoded."""
        return self.scene.compressed and self.scene.blocks[0] > THIN and not self.has_overviews

    def tile(self, step: int) -> Shape:
        """The shape, in pixels of the scene, of what is best read at a time."""
        if not self.scene.compressed:
            return 128 * step, 512 * step
        rows, columns = self.scene.blocks
        step = 1 if self.dense else step
        least = 32 if columns >= self.scene.grid.width else 256
        return round_up(least, rows) * step, round_up(256, columns) * step

    def __call__(self, window: Window, step: int) -> Scene:
        """The lattice within a window, as a small scene in memory."""
        stored = self._stored(window, step)
        usable = None if self.scene.read_mask is None else self._usable(self.scene.read_mask, window, step)
        border = self.scene.fill.border
        return replace(
            self.narrow,
            grid=Grid(*stored.shape[:2]),
            read=lambda _: stored,
            read_mask=None if usable is None else lambda _: usable,
            fill=Fill(border=np.empty((0, len(self.bands))) if border is None else border[:, self.bands]),
        )

    def _stored(self, window: Window, step: int) -> np.ndarray:
        read, (rows, columns) = self.scene.read, picks(window, step)
        values = np.empty((len(self.bands), len(rows), len(columns)), self.scene.dtype)
        if isinstance(read, TiffReader):
            self._from_tiff(read, rows, columns, step, values)
        elif isinstance(read, RawArray) and read.order in ("byx", "ybx", "yxb") and not read.chosen:
            self._from_raw(read, rows, columns, step, values)
        elif isinstance(read, GdalReader) and step > 1 and self.has_overviews:
            indexes = np.array(read.chosen or range(1, self.bands[-1] + 2))[self.bands].tolist()
            with read.handles.borrow() as dataset:
                dataset.read(indexes, window=window.ranges, out=values)
        else:
            parts = [thin(self.narrow.read(part), part, step) for part in self._parts(window, step)]
            return np.concatenate(parts)
        return values.transpose(1, 2, 0)

    def _parts(self, window: Window, step: int) -> Iterator[Window]:
        """The window without the rows of blocks that hold no row of the lattice."""
        block = self.scene.blocks[0] if self.scene.compressed else 1
        if step <= block:
            yield window
            return
        for row in picks(window, step)[0].tolist():
            yield window._replace(top=row, bottom=row + 1)

    def _usable(self, read: Read, window: Window, step: int) -> np.ndarray:
        tops = range(window.top, window.bottom, rows := max(MASK_PIXELS // window.shape[1], 1))
        parts = (window._replace(top=top, bottom=min(top + rows, window.bottom)) for top in tops)
        return np.concatenate([thin(read(part), part, step).copy() for part in parts])

    def _from_tiff(
        self, tiff: TiffReader, rows: np.ndarray, columns: np.ndarray, step: int, out: np.ndarray
    ) -> None:
        size, (block_row, row) = tiff.dtype.itemsize, np.divmod(rows, tiff.blocks[0])
        bands = np.array(tiff.chosen)[self.bands] if tiff.chosen else self.bands
        planes, samples = (bands, 0 * bands) if tiff.samples == 1 else (0 * bands, bands)
        tiff.file.check()
        with reading(tiff.file.path, ValueError), tiff.file.open() as stream:
            for block in np.unique(blocks := columns // tiff.blocks[1]):
                first, last = np.searchsorted(blocks, [block, block + 1])
                pixels = row * tiff.blocks[1] + columns[first] % tiff.blocks[1]
                starts = tiff.offsets[planes[:, None], block_row, block]
                starts = starts + (pixels * tiff.samples + samples[:, None]) * size
                part = out[..., first:last]
                _copy_strided(stream, starts, step * tiff.samples * size, tiff.dtype, part)

    def _from_raw(
        self, raw: RawArray, rows: np.ndarray, columns: np.ndarray, step: int, out: np.ndarray
    ) -> None:
        strides = {
            axis: prod(raw.shape[at + 1 :]) * raw.dtype.itemsize + raw.gap * (at == 0)
            for at, axis in enumerate(raw.order)
        }
        starts = self.bands[:, None] * strides["b"] + rows * strides["y"] + columns[0] * strides["x"]
        with raw.source.path() as path, reading(raw.source.file.path, ValueError), path.open("rb") as stream:
            _copy_strided(stream, raw.offset + starts, step * strides["x"], raw.dtype, out)


def _copy_strided(
    stream: BinaryIO, starts: np.ndarray, stride: int, dtype: np.dtype, out: np.ndarray
) -> None:
    """Fill `out` (band, y, x) with values `stride` bytes apart, from the offsets `starts` (band, y) on."""
    step, interleaved = stride // dtype.itemsize, np.ptp(starts[:, 0]) < stride
    for bands in [slice(None)] if interleaved else [slice(band, band + 1) for band in range(len(starts))]:
        firsts, within = starts[bands][0], (starts[bands, 0] - starts[bands][0, 0]) // dtype.itemsize
        count = (out.shape[2] - 1) * step + within[-1] + 1
        # The rows pass through a buffer that stays in the processor's cache.
        buffer = np.empty((max(CACHED // (count * dtype.itemsize), 1), count), dtype)
        for top in range(0, len(firsts), len(buffer)):
            runs = buffer[: len(firsts) - top]
            for start, run in zip(firsts[top : top + len(runs)].tolist(), runs.view(np.uint8), strict=True):
                stream.seek(start)
                if stream.readinto(run) != len(run):  # type: ignore[attr-defined]
                    raise OSError("it ended early")
            for plane, offset in zip(out[bands], within, strict=True):
                plane[top : top + len(runs)] = runs[:, offset::step]

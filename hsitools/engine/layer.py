"""A feature layer in Zarr, filled unit by unit."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hsitools.grid import Grid, Shape, Window

if TYPE_CHECKING:
    import zarr


class DamagedLayer(Exception):
    """Stored features are missing or fail their checksum."""


@dataclass(frozen=True)
class Layer:
    """One stage's output for one scene.

    A unit is what one task computes. It is made of whole chunks, so no chunk has two different writers,
    and an empty file records that it is complete. After the features comes one more channel: 1 for valid
    pixels and 0 for nodata. A lost chunk reads as NaN there, and so is never taken for nodata.
    """

    folder: Path
    grid: Grid
    channels: int
    dtype: str
    unit: Shape
    chunks: Shape

    @cached_property
    def array(self) -> zarr.Array:
        import zarr
        from zarr.codecs import BytesCodec, Crc32cCodec

        array = zarr.open_array(
            self.folder / "features.zarr",
            mode="a",
            shape=(*self.grid.shape, self.channels + 1),
            chunks=(*self.chunks, self.channels + 1),
            dtype=self.dtype,
            fill_value=np.nan,
            codecs=[BytesCodec(), Crc32cCodec()],
            chunk_key_encoding=("default", "."),
            config={"write_empty_chunks": True},
        )
        if (array.shape, array.dtype) != ((*self.grid.shape, self.channels + 1), self.dtype):
            raise DamagedLayer(self.folder)
        return array.with_config({"write_empty_chunks": True})

    def units(self, window: Window) -> list[Window]:
        return list(self.grid.tiles(self.unit, window))

    def missing(self, window: Window) -> list[Window]:
        return [unit for unit in self.units(window) if not self._record(unit).exists()]

    def write(self, unit: Window, values: np.ndarray, valid: np.ndarray) -> None:
        stored = np.empty((*unit.shape, self.channels + 1), self.dtype)
        stored[..., :-1], stored[..., -1] = values, valid
        self.array[unit.slices] = stored
        self._record(unit).touch()

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The window's channels, with the validity channel still last, and its validity."""
        try:
            stored = np.asarray(self.array[window.slices])
        except (ValueError, RuntimeError) as error:
            raise DamagedLayer(self.folder) from error
        flags = stored[..., -1].astype(np.float32)
        if np.isnan(flags).any():
            raise DamagedLayer(self.folder)
        return stored, flags == 1

    def forget(self, window: Window) -> None:
        """Have the units under `window` computed again."""
        for unit in self.units(window):
            self._record(unit).unlink(missing_ok=True)

    def _record(self, unit: Window) -> Path:
        return self.folder / f"done.{unit.top}.{unit.left}"

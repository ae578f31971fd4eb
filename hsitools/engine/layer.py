"""A feature layer in Zarr, filled unit by unit."""

from __future__ import annotations

import json
import sys
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np

from hsitools.grid import Grid, Shape, Window
from hsitools.io.files.buffers import new_buffer
from hsitools.io.files.sharing import move

STORE = "features.zarr"


class DamagedLayer(Exception):
    """Stored features are missing or fail their checksum."""


@dataclass(frozen=True)
class Layer:
    """One stage's output for one scene, as planes (channel, y, x). A last one is 1 where pixels are valid.

    A unit is what one task computes. It is made of whole chunks, so no chunk has two different writers,
    and an empty file records that it is complete. Each task reads and writes its chunks' files itself:
    zarr-python passes every chunk through one thread, which a GPU or many cores would wait for.
    """

    folder: Path
    grid: Grid
    channels: int
    dtype: str
    unit: Shape
    chunks: Shape
    temporary: bool = False
    """Whether it lies in the system's temporary folder."""
    _sound: dict[Window, object] = field(default_factory=dict, compare=False, repr=False)
    """The state of each chunk's file when it was last known to be whole."""

    def prepare(self) -> None:
        """Describe the Zarr array, or check the description that is there. Importing zarr takes longer."""
        shape, chunks = ([self.channels + 1, *map(int, sides)] for sides in (self.grid.shape, self.chunks))
        array = {
            "zarr_format": 3,
            "node_type": "array",
            "shape": shape,
            "data_type": self.dtype,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunks}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "fill_value": "NaN",
            "codecs": [{"name": "bytes", "configuration": {"endian": sys.byteorder}}, {"name": "crc32c"}],
            "dimension_names": ["channel", "y", "x"],
        }
        if not (file := self.folder / STORE / "zarr.json").exists():
            self._put(file, [json.dumps(array).encode()])
        if json.loads(file.read_bytes()) != array:
            raise DamagedLayer(self.folder)

    def units(self, window: Window) -> list[Window]:
        return list(self.grid.tiles(self.unit, window))

    def missing(self, window: Window) -> list[Window]:
        return [unit for unit in self.units(window) if not self._record(unit).exists()]

    def write(self, unit: Window, planes: np.ndarray) -> None:
        for chunk in self.grid.tiles(self.chunks, unit):
            part = planes[:, *chunk.within(unit)]
            # Zarr stores a chunk at the array's edge at its full size.
            margins = [
                (0, 0),
                *((0, full - side) for full, side in zip(self.chunks, chunk.shape, strict=True)),
            ]
            part = np.ascontiguousarray(part if chunk.shape == self.chunks else np.pad(part, margins))
            if self._put(self._file(chunk), [part.data, _checksum(part)]):
                self._sound[chunk] = self._state(chunk)
        self._record(unit).touch()

    def read(self, window: Window) -> np.ndarray:
        planes = new_buffer((self.channels + 1, *window.shape), self.dtype)
        for chunk in self.grid.tiles(self.chunks, window):
            shared = chunk.clip(window)
            planes[:, *shared.within(window)] = self._open(chunk)[:, *shared.within(chunk)]
        return planes

    def forget(self, window: Window) -> None:
        """Have the units under `window` computed again."""
        for unit in self.units(window):
            self._record(unit).unlink(missing_ok=True)

    def _put(self, file: Path, parts: list[Any]) -> bool:
        """Write by renaming into place, since two runs may fill one layer. False if the other's stays."""
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = self.folder / uuid.uuid4().hex
        try:
            with draft.open("wb") as stream:
                stream.writelines(parts)
            move(draft, file)
        except OSError as error:
            draft.unlink(missing_ok=True)
            # Windows keeps a file that another writer made while it is being read. It is checked in use.
            if not (isinstance(error, PermissionError) and file.exists()):
                raise
            return False
        return True

    def _open(self, chunk: Window) -> np.ndarray:
        """Mapped, since a halo needs only its rim. The checksum is tested once, until the file changes."""
        try:
            state, stored = self._state(chunk), np.asarray(np.memmap(self._file(chunk), mode="r"))
            planes = stored[:-4].view(self.dtype).reshape(self.channels + 1, *self.chunks)
        except (FileNotFoundError, ValueError) as error:
            raise DamagedLayer(self.folder) from error
        if self._sound.get(chunk) != state and stored[-4:].tobytes() != _checksum(planes):
            raise DamagedLayer(self.folder)
        self._sound[chunk] = state
        return planes

    def _state(self, chunk: Window) -> tuple[int, int, int]:
        status = self._file(chunk).stat()
        # On Windows, the last is the time of the file's creation.
        return status.st_ino, status.st_mtime_ns, status.st_ctime_ns

    def _file(self, chunk: Window) -> Path:
        return self.folder / STORE / f"c.0.{chunk.top // self.chunks[0]}.{chunk.left // self.chunks[1]}"

    def _record(self, unit: Window) -> Path:
        return self.folder / f"done.{unit.top}.{unit.left}"


def _checksum(planes: np.ndarray) -> bytes:
    """What Zarr's `crc32c` codec appends to a chunk."""
    return google_crc32c.value(planes).to_bytes(4, "little")

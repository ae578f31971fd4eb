"""The hidden folder in which an unfinished job keeps what it has done."""

from __future__ import annotations

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock, Timeout

from hsitools.errors import HsiError
from hsitools.grid import Window


@dataclass(frozen=True)
class Workspace:
    """`resumed` tells whether an earlier run of the same job left this folder."""

    folder: Path
    resumed: bool


@contextmanager
def workspace(output: Path, key: str) -> Iterator[Workspace]:
    """A folder beside `output`, for the job `key`.

    It outlives an interruption or a crash. It goes when the job is done, or is refused for its input or
    for want of space.
    """
    root = output.absolute().with_name(f".{output.name}.partial")
    made = [folder for folder in root.parents if not folder.exists()]
    folder, lock, keep = root / key, FileLock(root / "lock", timeout=0), True
    try:
        root.mkdir(parents=True, exist_ok=True)
        lock.acquire()
        resumed = folder.is_dir()
        for other in root.iterdir():
            if other.is_dir() and other != folder:
                shutil.rmtree(other)
        folder.mkdir(exist_ok=True)
        yield Workspace(folder, resumed)
        keep = False
    except Timeout:
        raise HsiError(f"Another run is writing {output}. Wait for it, or choose another output.") from None
    except HsiError:
        keep = False
        raise
    except OSError as error:
        keep = False
        reason = f"{error.strerror} ({error.filename})" if error.filename else error.strerror or error
        raise HsiError(
            f"Cannot make {output}: {reason}. Check the free space there and in the cache."
        ) from error
    finally:
        if not keep:
            shutil.rmtree(folder, ignore_errors=True)
        lock.release()
        if not keep:
            shutil.rmtree(root, ignore_errors=True)
            with suppress(OSError):
                for parent in made:
                    parent.rmdir()


@dataclass(frozen=True)
class FinishedTiles:
    """A map's tiles, each one file of named arrays with a checksum on each."""

    folder: Path

    def save(self, window: Window, arrays: dict[str, np.ndarray]) -> None:
        # Renamed into place, since a cluster may give one tile to two workers.
        draft = self.folder / f"{uuid.uuid4().hex}.npz"
        np.savez(draft, allow_pickle=False, **arrays)
        draft.replace(self._path(window))

    def load(self, window: Window, name: str) -> np.ndarray:
        with np.load(self._path(window)) as arrays:
            return arrays[name]

    def has(self, window: Window, names: list[str]) -> bool:
        """Whether the tile is there and whole, with these arrays. A power cut may have cut its file short."""
        try:
            return all(self.load(window, name) is not None for name in names)
        except (OSError, EOFError, BadZipFile, KeyError, ValueError):
            return False

    def _path(self, window: Window) -> Path:
        return self.folder / ("tile." + ".".join(map(str, window)) + ".npz")

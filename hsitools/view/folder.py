"""The working folder, which is the only place that the viewer writes to."""

from __future__ import annotations

import os
import threading
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import count
from pathlib import Path

from hsitools.errors import HsiError
from hsitools.io.files.atomic import check_output
from hsitools.wording import CONTROLS

MOST_LISTED = 200


class Folder:
    """Whoever holds its `lock` may check what is in the way, and then write. New maps go in `runs`."""

    def __init__(self, path: Path, stem: str) -> None:
        self.path, self.lock = path.resolve(), threading.Lock()
        self.runs = self.path / f"{stem}_view"

    def place(self, name: str, suffixes: Sequence[str]) -> Path:
        """Where a file of this name goes. A name with no suffix gets the first of `suffixes`."""
        if not (name := name.strip()) or CONTROLS.search(name):
            raise HsiError(f"{name!r} cannot name a file. Type another name.")
        path = self.path / (name if Path(name).suffix else name + suffixes[0])
        if path.suffix.lower() not in suffixes:
            raise HsiError(f"Cannot write {name}. End the name in {' or '.join(suffixes)}.")
        self._require_inside(path)
        return path

    def in_the_way(self, files: Iterable[Path], inputs: Collection[str]) -> list[Path]:
        """Those of `files` that exist. Raises if one is an input, or cannot be written."""
        files = list(files)
        for file in files:
            self._require_inside(file)
            check_output(file, True, inputs)
        return [file for file in files if os.path.lexists(file)]

    def unused(self, first: Path, suffix: str) -> Path:
        """`first_N` with the lowest N that no file has, whatever its suffix."""
        self._require_inside(first)
        taken = [file.name.lower() for file in first.parent.glob("*")]
        names = (f"{first.name}_{number}" for number in count(1))
        name = next(name for name in names if not any(file.startswith(f"{name.lower()}.") for file in taken))
        return first.with_name(name + suffix)

    def listing(self, suffixes: Collection[str]) -> list[str]:
        """The files of these kinds, here and among the `runs`."""
        folders = [folder for folder in (self.path, self.runs) if folder.is_dir()]
        files = [file for folder in folders for file in _files_in(folder, folder.stat().st_mtime_ns)]
        return [self.short(file) for file in files if file.suffix.lower() in suffixes][:MOST_LISTED]

    def short(self, path: Path) -> str:
        return str(path.relative_to(self.path))

    def _require_inside(self, path: Path) -> None:
        if not (path.is_relative_to(self.path) and Path(os.path.realpath(path)).is_relative_to(self.path)):
            raise HsiError(f"The viewer writes only within {self.path}. Give a name there.")


@lru_cache(maxsize=2)
def _files_in(folder: Path, changed: int) -> list[Path]:
    return sorted(file for file in folder.iterdir() if not CONTROLS.search(file.name))

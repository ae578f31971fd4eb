"""Tiles that tasks leave in a workspace, so that whatever is finished survives a crash."""

from __future__ import annotations

import json
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from hsitools.engine.engine import Engine
from hsitools.engine.pipeline import Pipeline
from hsitools.engine.progress import Bars
from hsitools.grid import Window
from hsitools.io.files.sharing import move

ArrayWork = Callable[[Pipeline, Window], dict[str, np.ndarray]]


@dataclass(frozen=True)
class FinishedTiles:
    """Each tile is one file of named arrays, with a checksum on each. An earlier run left `reused`."""

    folder: Path
    windows: list[Window]
    reused: int
    bars: Bars

    def read(self, name: str) -> Iterator[tuple[Window, np.ndarray]]:
        with self.bars.bar(f"Writing the {name}", len(self.windows)) as advance:
            for window in self.windows:
                yield window, _load(self.folder, window, [name])[0]
                advance()

    def totals(self, *names: str) -> list[np.ndarray]:
        """The sums of arrays that have one shape in every tile."""
        tiles = (_load(self.folder, window, list(names)) for window in self.windows)
        return reduce(lambda sums, arrays: list(map(np.add, sums, arrays)), tiles)


def compute_tiles(
    engine: Engine, pipeline: Pipeline, work: ArrayWork, names: list[str], folder: Path, description: str
) -> FinishedTiles:
    """Do `work`, which gives the arrays called `names`, on each tile that `folder` does not yet hold."""
    shape, record = engine.tile_shape(pipeline), folder / "shape.json"
    # The first run's shape holds, since the next may have other workers or find other memory free.
    with suppress(OSError, ValueError):
        shape = json.loads(record.read_bytes())
    record.write_text(json.dumps(shape))
    windows = list(pipeline.scene.grid.tiles(shape))
    left = [window for window in windows if not _is_whole(folder, window, names)]
    engine.run(partial(_save, work, folder), pipeline, left, description)
    engine.release()
    return FinishedTiles(folder, windows, len(windows) - len(left), engine.bars)


def _save(work: ArrayWork, folder: Path, pipeline: Pipeline, window: Window) -> None:
    # Renamed into place, since a cluster may give one tile to two workers.
    draft = folder / f"{uuid.uuid4().hex}.npz"
    np.savez(draft, allow_pickle=False, **work(pipeline, window))
    move(draft, _path(folder, window))


def _load(folder: Path, window: Window, names: list[str]) -> list[np.ndarray]:
    with np.load(_path(folder, window)) as arrays:
        return [arrays[name] for name in names]


def _is_whole(folder: Path, window: Window, names: list[str]) -> bool:
    """A power cut may have left the file short."""
    try:
        return bool(_load(folder, window, names))
    except (OSError, EOFError, BadZipFile, KeyError, ValueError):
        return False


def _path(folder: Path, window: Window) -> Path:
    return folder / f"tile.{window.top}.{window.left}.{window.bottom}.{window.right}.npz"

"""What a model keeps of a flight line: where it lies, a few of its spectra, and its level."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hsitools.engine.spectra import to_spectra
from hsitools.grid import Grid, Window
from hsitools.identity import fingerprint
from hsitools.io.scenes.cells import CELL
from hsitools.io.scenes.nodata import read_pixels
from hsitools.io.scenes.survey import SAMPLE, Each, Survey
from hsitools.models.overlap import Level
from hsitools.scene import Scene

SIDE = 4
"""A tie is the mean of a square of so many pixels a side, which noise and a slight shift change little."""
SQUARE = np.argwhere(np.ones((SIDE, SIDE)))
CELLS = 64
"""The ties of a large line lie in so many cells, so that comparing it with another reads little."""
CPU = torch.device("cpu")
_ARRAYS = ("corners", "ties", "peak", "mean")


@dataclass(frozen=True, eq=False)
class Line:
    """A scene on the model's bands. All spectra are as they were before its `level`.

    Attributes:
        identity: That of the scene as it was given.
        grid: Its size, transform and CRS.
        corners: Each tie's first row and column (tie, 2).
        ties: Their spectra (tie, band), as float16 in units of `peak` (band).
        mean: Its mean spectrum.
        level: What brings it to the level of the others.
        group: The same for all lines that overlaps join.
    """

    identity: str | None
    grid: Grid
    corners: np.ndarray
    ties: np.ndarray
    peak: np.ndarray
    mean: np.ndarray
    level: Level
    group: int = 0

    @classmethod
    def of(
        cls, identity: str | None, scene: Scene, bands: np.ndarray, seen: Survey | None, most: int
    ) -> Line:
        """A line with up to `most` ties, all of them among the pixels `seen`."""
        corners, ties, mean = np.zeros((0, 2), int), np.zeros((0, len(bands))), np.zeros(len(bands))
        if seen is not None:
            index = _squares(scene.grid, seen.places, most)
            ties, whole = _means(scene, bands, seen.stored[index.ravel()], None)
            corners = seen.places[index[whole, 0]]
            x = to_spectra(scene, bands, seen.stored[:: len(seen.stored) // 4096 | 1], CPU)[0]
            mean = x.mean(0).double().nan_to_num().numpy()
        peak = np.abs(ties).max(axis=0, initial=1e-30)
        grid = Grid(*scene.grid.shape, scene.grid.transform, scene.grid.crs)
        ties = torch.from_numpy(ties / peak).float().half().numpy()
        return cls(identity, grid, corners, ties, peak, mean, Level.unchanged(len(bands)))

    def on(self, kept: np.ndarray) -> Line:
        """With only some of its bands."""
        level = Level(self.level.gain[kept], self.level.offset[kept])
        return replace(self, ties=self.ties[:, kept], peak=self.peak[kept], mean=self.mean[kept], level=level)

    @property
    def spectra(self) -> np.ndarray:
        """The ties, in the scene's units. NumPy converts float16 several times as slowly as torch."""
        return torch.from_numpy(self.ties).double().numpy() * self.peak

    def ties_of(self, other: Line) -> tuple[np.ndarray, np.ndarray] | None:
        """What `read_ties` would give for another line's ties, if this one has its own in the same places."""
        same = self.grid == other.grid and np.array_equal(self.corners, other.corners)
        return (self.spectra, np.ones(len(self.ties), bool)) if same else None

    def places_in(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """Which ties lie wholly on another grid, and their pixels there (tie, pixel, 2)."""
        from hsitools.io.labels.reproject import between

        centres = self.corners[:, None] + SQUARE + 0.5
        columns, rows = between(self.grid, grid)(centres[..., 1], centres[..., 0])
        places = np.stack([rows, columns], axis=-1)
        inside = np.flatnonzero(((places >= 0) & (places < grid.shape)).all(axis=(1, 2)))
        return inside, places[inside].astype(int)

    def take_apart(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        transform, crs = self.grid.transform, self.grid.crs
        grid = {"shape": self.grid.shape, "transform": transform and transform[:6], "crs": crs and crs.wkt}
        arrays = {name: getattr(self, name) for name in _ARRAYS} | self.level._asdict()
        tensors = {name: torch.from_numpy(np.array(array, order="C")) for name, array in arrays.items()}
        return {"identity": self.identity, "group": self.group, **grid}, tensors

    @classmethod
    def put_together(cls, stored: dict[str, Any], tensors: dict[str, Tensor], prefix: str) -> Line:
        from affine import Affine
        from rasterio.crs import CRS

        (height, width), transform, crs = stored["shape"], stored["transform"], stored["crs"]
        return cls(
            identity=stored["identity"],
            grid=Grid(height, width, transform and Affine(*transform), CRS.from_wkt(crs) if crs else None),
            level=Level(*(tensors[prefix + name].numpy() for name in Level._fields)),
            group=stored["group"],
            **{name: tensors[prefix + name].numpy() for name in _ARRAYS},
        )


def levelled(scene: Scene, bands: np.ndarray, level: Level, what: str = "Levelled") -> Scene:
    """The scene with the level in its scale and offset, so that it costs nothing more to read."""
    if not level.changes:
        return scene
    scale = np.ones(scene.bands) if scene.scale is None else scene.scale.astype(float)
    offset = np.zeros(scene.bands) if scene.offset is None else scene.offset.astype(float)
    scale[bands], offset[bands] = scale[bands] * level.gain, level(offset[bands])
    identity = scene.identity and fingerprint(scene.identity, scale.tolist(), offset.tolist())
    notes = (*scene.notes, f"{what} by {level}.")
    return replace(scene, scale=scale, offset=offset, identity=identity, notes=notes)


def read_squares(scene: Scene, most: int) -> Survey:
    """The pixels that a small scene's masks allow, in up to `most` squares spread over it."""
    rows, columns = (side // SIDE for side in scene.grid.shape)
    corners = SIDE * np.stack(np.divmod(_spread(rows * columns, most), max(columns, 1)), axis=1)
    places = (corners[:, None] + SQUARE).reshape(-1, 2)
    stored, usable = read_pixels(scene, scene.grid.whole)
    index = places @ [scene.grid.width, 1]
    return Survey(places[usable[index]], stored[index[usable[index]]])


def read_ties(
    scene: Scene, bands: np.ndarray, wanted: Sequence[np.ndarray], each: Each
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each set of places (tie, pixel, 2): the means of the ties that are wholly valid, and which."""
    places = np.concatenate(wanted).reshape(-1, 2)
    block = np.maximum(scene.blocks, CELL) if scene.compressed else (4 * CELL, 4 * CELL)
    blocks = places // (scene.grid.shape if scene.grid.whole.size <= SAMPLE else block) @ [1 << 32, 1]
    order = np.argsort(blocks, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1)

    def read(group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first, last = places[group].min(axis=0), places[group].max(axis=0)
        window = Window(*first.tolist(), *(last + 1).tolist())
        index = (places[group] - first) @ [window.shape[1], 1]
        stored, usable = read_pixels(scene, window)
        return stored[index], usable[index]

    stored, usable = (
        np.concatenate(part)[np.argsort(order)] for part in zip(*each(read, groups), strict=True)
    )
    ends = np.cumsum([len(one) * SIDE**2 for one in wanted])[:-1]
    return [
        _means(scene, bands, *part)
        for part in zip(np.split(stored, ends), np.split(usable, ends), strict=True)
    ]


def _means(
    scene: Scene, bands: np.ndarray, stored: np.ndarray, usable: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    x, valid = to_spectra(scene, bands, stored, CPU, usable)
    whole = np.count_nonzero(valid.reshape(-1, SIDE**2), axis=1) == SIDE**2
    kept = x.numpy() if whole.all() else x.numpy()[whole.repeat(SIDE**2)[valid]]
    squares = kept.reshape(-1, SIDE**2, len(bands))
    return squares.mean(axis=1).astype(float), whole


def _squares(grid: Grid, places: np.ndarray, most: int) -> np.ndarray:
    """Indexes (tie, pixel) of whole squares of `places`, spread over them. The upper left pixel is first."""
    keys = places // SIDE @ [1 << 32, 1]
    order = np.argsort(keys, kind="stable")
    _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    index = order[starts[counts == SIDE**2, None] + np.arange(SIDE**2)]
    if grid.whole.size > SAMPLE:
        cells, cell = np.unique(places[index[:, 0]] // CELL @ [1 << 32, 1], return_inverse=True)
        index = index[np.isin(cell, _spread(len(cells), CELLS))]
    return index[_spread(len(index), most)]


def _spread(count: int, most: int) -> np.ndarray:
    """Some of so many indexes, by the golden ratio: even, and with no period that a grid could share."""
    return np.sort(np.argsort(np.arange(count) * (5**0.5 - 1) / 2 % 1)[:most])

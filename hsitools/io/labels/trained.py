"""Where a model was trained. Its maps carry this in a tag, so that no accuracy need rest on those pixels."""

from __future__ import annotations

import base64
import json
import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from hsitools.errors import HsiError
from hsitools.grid import Grid, Window
from hsitools.io.labels.pixels import Pixels
from hsitools.io.labels.reproject import between

TAG = "HSITOOLS_TRAINED_ON"
MOST_PROBES = 4_000_000


def describe_trained(training: Pixels, grids: Sequence[Grid], drawn: bool = False) -> list[dict[str, Any]]:
    """For JSON: the grid of each scene, and its trained pixels. They may be `drawn` from more."""
    described = []
    for index, grid in enumerate(grids):
        own = training.take(training.scene == index)
        steps = np.diff(np.unique(own.rows.astype(np.int64) * grid.width + own.columns), prepend=0)
        # Byte by byte, since all but the lowest are mostly 0.
        planes = steps.astype("<i8").view(np.uint8).reshape(-1, 8).T.tobytes()
        if len(steps):
            described.append(
                {
                    "shape": grid.shape,
                    "transform": None if grid.transform is None else grid.transform[:6],
                    "crs": grid.crs.to_string() if grid.crs else None,
                    "drawn": drawn,
                    "pixels": base64.b64encode(zlib.compress(planes)).decode(),
                }
            )
    return described


def trained_tag(described: Sequence[Mapping[str, Any]], own_scene: bool) -> dict[str, str]:
    """The tag of a map. Without a CRS, a place on one scene says nothing of another."""
    known = [scene for scene in described if own_scene or (scene["crs"] and scene["transform"])]
    return {TAG: json.dumps(known)} if known else {}


@dataclass(frozen=True, eq=False)
class Trained:
    """The pixels of a map at which its model was trained.

    Attributes:
        grid: The map's grid.
        flat: Their indexes in it, ascending.
        drawn: Whether training used only a draw from its labels.
    """

    grid: Grid
    flat: np.ndarray
    drawn: bool = False

    @classmethod
    def of(cls, tags: Mapping[str, Any], grid: Grid, name: str) -> Trained:
        """From the tags of a map, which may since have been cropped or reprojected."""
        try:
            described = json.loads(tags.get(TAG, "[]"))
            found = [_on_grid(scene, grid) for scene in described]
            drawn = any(scene["drawn"] for scene in described)
        except (ValueError, KeyError, TypeError, zlib.error) as error:
            raise HsiError(f"The tag {TAG} of {name} is damaged. Remove it, or make the map anew.") from error
        return cls(grid, np.unique(np.concatenate([np.zeros(0, np.int64), *found])), drawn)

    def within(self, window: Window) -> np.ndarray:
        """Which pixels (y, x) of a window they are."""
        width, inside = self.grid.width, np.zeros(window.shape, bool)
        first, last = np.searchsorted(self.flat, [window.top * width, window.bottom * width])
        rows, columns = np.divmod(self.flat[first:last], width)
        near = (columns >= window.left) & (columns < window.right)
        inside[rows[near] - window.top, columns[near] - window.left] = True
        return inside


def _on_grid(described: Mapping[str, Any], grid: Grid) -> np.ndarray:
    height, width = described["shape"]
    transform = Affine(*described["transform"]) if described["transform"] else None
    source = Grid(height, width, transform, CRS.from_string(described["crs"]) if described["crs"] else None)
    if (transform is None or grid.transform is None) and source.shape != grid.shape:
        return np.zeros(0, np.int64)
    planes = np.frombuffer(zlib.decompress(base64.b64decode(described["pixels"])), np.uint8)
    rows, columns = np.divmod(planes.reshape(8, -1).T.copy().view("<i8").cumsum(), width)

    move = between(source, grid)
    x, y = move(columns[0] + np.array([0.0, 1]), rows[0] + np.array([0.0, 1]))
    if not np.isfinite([x, y]).all():
        return np.zeros(0, np.int64)
    # On a finer grid, a trained pixel covers several.
    finer = math.ceil(math.hypot(np.ptp(x), np.ptp(y)) / math.sqrt(2) - 0.01)
    probes = max(1, min(finer, math.isqrt(MOST_PROBES // len(rows))))
    across, down = (np.indices((probes, probes)).reshape(2, -1, 1) + 0.5) / probes
    x, y = move((columns + across).ravel(), (rows + down).ravel())
    inside = (x >= 0) & (x < grid.width) & (y >= 0) & (y < grid.height)
    return y[inside].astype(np.int64) * grid.width + x[inside].astype(np.int64)

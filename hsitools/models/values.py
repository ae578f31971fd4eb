"""The output of a model that measures: named bands of numbers."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hsitools.contract.stage import Stage
from hsitools.engine.chain import Chain
from hsitools.engine.pipeline import Tile
from hsitools.errors import HsiError, OptionError, flag
from hsitools.grid import Grid
from hsitools.io.rasters.cog import Tiles
from hsitools.io.rasters.statistics import Statistics
from hsitools.io.rasters.values import write_bands
from hsitools.maps.summary import summarise_values
from hsitools.models.output import Arrays, ReadTiles
from hsitools.wording import counted, some


@dataclass(frozen=True)
class Values:
    """A float32 band for each channel of the last stage, with NaN at nodata.

    A stage gives NaN for a pixel that has no value, and the summary counts those as `undefined`. A band whose
    unit is "fraction" holds the share of each pixel that something covers, and the summary gives its area.

    Attributes:
        names: Each band's name.
        units: Each band's unit, or "" for none. It may be left out.
    """

    names: Sequence[str]
    units: Sequence[str] = ()

    def __post_init__(self) -> None:
        if (
            isinstance(self.names, str)
            or isinstance(self.units, str)
            or len(self.units) not in (0, len(self.names))
        ):
            raise HsiError("Values takes a list of names, and a list of as many units or none.")
        object.__setattr__(self, "names", tuple(map(str, self.names)))
        object.__setattr__(self, "units", tuple(map(str, self.units)) or ("",) * len(self.names))

    @property
    def channels(self) -> int:
        return len(self.names)

    def bands(self, raster: str) -> list[str]:
        if raster != "map":
            raise OptionError(f"This method gives values, not classes, so it has no {flag(raster)}.")
        return list(self.names)

    def dtype(self, raster: str) -> np.dtype:
        return np.dtype(np.float32)

    def chain(self, stages: Chain, rasters: Collection[str]) -> list[Stage]:
        return list(stages)

    def arrays(self, tile: Tile) -> Arrays:
        values = tile.values.cpu().numpy()
        values = np.where(np.isfinite(values) & tile.valid[..., None], values, np.float32("nan"))
        return {"map": values, "tally": np.array([np.count_nonzero(tile.valid)])}

    def write(
        self,
        paths: Mapping[str, Path],
        grid: Grid,
        read: ReadTiles,
        tally: np.ndarray,
        tags: Mapping[str, str],
    ) -> dict[str, Any]:
        def write(tiles: Tiles) -> Statistics:
            return write_bands(paths["map"], grid, tiles, self.names, tags, self.units)

        valid, writer = int(tally[0]), write if "map" in paths else None
        return {"values": summarise_values(grid, read("map"), self.names, self.units, valid, writer)}

    def to_json(self) -> dict[str, Any]:
        return {"values": {"names": self.names, "units": self.units}}

    def __str__(self) -> str:
        return f"{counted(self.channels, 'band')} of values: {some(self.names)}"

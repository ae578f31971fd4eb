"""The figures of a raster of values: each band's statistics, and the area that its fractions cover."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from hsitools.grid import Grid, Window
from hsitools.io.rasters.cog import Tiles
from hsitools.io.rasters.statistics import Statistics


def summarise_values(
    grid: Grid,
    tiles: Tiles,
    names: Sequence[str],
    units: Sequence[str],
    valid: int | None = None,
    write: Callable[[Tiles], Statistics] | None = None,
) -> list[dict[str, Any]]:
    """A row for each band, from one pass over the tiles (y, x, band).

    Args:
        grid: The raster's grid.
        tiles: Its values, with NaN where there are none.
        names: Each band's name.
        units: Each band's unit. A "fraction" gets an area.
        valid: How many pixels could have had a value. By default, those that have one in any band.
        write: Writes the tiles, and so finds their statistics on the way.
    """
    cover = _Cover(grid, [band for band, unit in enumerate(units) if unit == "fraction"])
    statistics, with_values = Statistics(len(names)), 0
    if write:
        statistics = write(cover.measuring(tiles))
    else:
        for _, tile in cover.measuring(tiles):
            statistics.join(Statistics.within(tile))
            with_values += int(np.count_nonzero(~np.isnan(tile).all(axis=2)))
    rows = [
        {"name": name, "unit": unit, **statistics.of(band)}
        for band, (name, unit) in enumerate(zip(names, units, strict=True))
    ]
    for band in cover.bands:
        rows[band] |= cover.of(band, (rows[band]["mean"] or 0) * rows[band]["pixels"])
    return [row | {"undefined": (valid or with_values) - row["pixels"]} for row in rows]


class _Cover:
    """The area on the ground that each of some `bands` of fractions adds up to."""

    def __init__(self, grid: Grid, bands: list[int]) -> None:
        self.bands, self._areas, self._hectares = bands, None, dict.fromkeys(bands, 0.0)
        if bands:
            from hsitools.maps.area import PixelAreas

            self._areas = PixelAreas.of(grid)

    def measuring(self, tiles: Tiles) -> Iterator[tuple[Window, np.ndarray]]:
        """The tiles, which are added up on the way if their pixels differ in area."""
        for window, tile in tiles:
            if self._areas and not self._areas.constant:
                each = self._areas.at(
                    np.arange(window.top, window.bottom), np.arange(window.left, window.right)
                )
                for band in self.bands:
                    self._hectares[band] += float(np.nansum(tile[..., band] * each))
            yield window, tile

    def of(self, band: int, pixels: float) -> dict[str, float | None]:
        """`pixels` is the sum of the band. `area_ha` is None for a grid with no place on the ground."""
        if self._areas is None:
            return {"area_pixels": pixels, "area_ha": None}
        constant = self._areas.constant
        return {"area_pixels": pixels, "area_ha": pixels * constant if constant else self._hectares[band]}

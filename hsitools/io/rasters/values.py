"""A raster of values as a Cloud Optimized GeoTIFF, with averaged overviews and stored statistics."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import zip_longest

import numpy as np

from hsitools.grid import Grid
from hsitools.io.files.atomic import PathLike, replacing
from hsitools.io.rasters import vrt
from hsitools.io.rasters.cog import Tiles
from hsitools.io.rasters.pyramid import Level, mean_of_four
from hsitools.io.rasters.statistics import Statistics
from hsitools.io.rasters.style import Style
from hsitools.io.rasters.write import map_files

FLOAT = np.dtype("<f4")


def write_bands(
    path: PathLike,
    grid: Grid,
    tiles: Tiles,
    names: Sequence[str],
    tags: Mapping[str, str],
    units: Sequence[str] = (),
) -> Statistics:
    """Write (y, x, band) tiles that cover the grid once, as float32 with NaN as nodata, replacing `path`.

    Each band holds its name, its unit and its statistics, which are returned too.
    """
    statistics, style = Statistics(len(names)), Style(grid, names, units)
    with replacing(path, map_files(path)[1:]) as temporary:
        level = Level.of(temporary.with_name(".level"), grid, len(names), FLOAT, style.sampling(tiles))
        for _, part in level.each(Statistics.within):
            statistics.join(part)
        description = vrt.dataset(grid, tags)
        for index, (name, unit) in enumerate(zip_longest(names, units, fillvalue="")):
            vrt.add_measures(vrt.add_band(description, FLOAT, name), unit, statistics.of(index), grid)
        level.write_cog(temporary, description, mean_of_four)
        style.write(temporary, statistics.least[0], statistics.most[0])
    return statistics

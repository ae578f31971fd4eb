"""A map in an array, as a file."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hsitools.io.files.atomic import PathLike
from hsitools.io.rasters.values import write_bands
from hsitools.io.rasters.write import check_map_output, write_labels
from hsitools.maps.open import open_map
from hsitools.maps.values import ValueMap, holds_values, open_values
from hsitools.paths import expanded

if TYPE_CHECKING:
    from xarray import DataArray


def write_map(labels: DataArray, path: PathLike, overwrite: bool = False) -> None:
    """Write a map as a Cloud Optimized GeoTIFF, with its colours and class names.

    Args:
        labels: Class values (y, x), such as `Model.predict` gives; 0 and NaN are nodata. A lazy
            array is computed a part at a time. Its legend is the JSON in `labels.attrs["legend"]`;
            without one, classes are named by their values, and if the array declares another
            nodata, 0 is a class and moves to the next free value. Floats (band, y, x) with names as
            their `band` coordinate are written as a raster of values.
        path: The .tif file to write.
        overwrite: Whether to replace a file that exists.
    """
    path = expanded(path)
    source = open_values(labels) if holds_values(labels) else open_map(labels)
    check_map_output(
        path, overwrite, [*source.scene.files, *getattr(labels, "encoding", {}).get("made_from", ())]
    )
    if isinstance(source, ValueMap):
        write_bands(path, source.scene.grid, source.tiles(), source.names, source.tags, source.units)
        return
    write_labels(path, source.grid, source.tiles(), source.legend, source.tags)
    source.announce_zero(path, source.zero)

"""Maps and other rasters, as GIS programs expect them."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from hsitools.errors import HsiError
from hsitools.grid import Grid, Window
from hsitools.io.files.atomic import PathLike, check_output, replacing
from hsitools.io.rasters import vrt
from hsitools.io.rasters.attribute_table import write_value_table
from hsitools.io.rasters.cog import Tiles, gdal_writing
from hsitools.io.rasters.pyramid import Level, mode_of_four
from hsitools.io.rasters.style import style_files
from hsitools.legend import TAG, Legend

# What GDAL, QGIS and ArcGIS put beside a raster. Left from an older map, each would override the new one.
SIDECARS = (".aux.xml", ".vat.dbf", ".vat.cpg", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".aux")


def map_files(path: PathLike) -> list[Path]:
    """The map, then every sidecar that it has or may have."""
    return [Path(path), *(Path(f"{Path(path)}{suffix}") for suffix in SIDECARS), *style_files(path)]


def cube_sidecars(path: Path) -> list[Path]:
    """Those of a map, and the header in which ENVI keeps the wavelengths of a TIFF."""
    return [*map_files(path)[1:], Path(f"{path}.hdr")]


def check_map_output(path: PathLike, overwrite: bool, inputs: Iterable[PathLike] = ()) -> None:
    """`check_output` for a map, whose name must not promise another format."""
    if Path(path).suffix.lower() not in (".tif", ".tiff"):
        raise HsiError(f"Cannot write {path}: a map is a GeoTIFF. Give a name that ends in .tif.")
    check_output(path, overwrite, inputs)


def check_raster_output(path: Path, overwrite: bool, inputs: Iterable[PathLike] = ()) -> None:
    """`check_output` for a raster that may be a Zarr store, which replaces no other folder."""
    check_output(path, overwrite, inputs)
    if path.is_dir() and not any((path / name).exists() for name in (".zgroup", "zarr.json")):
        raise HsiError(f"{path} is a folder that is not a Zarr store, and is not replaced. Choose another.")


def write_labels(
    path: PathLike, grid: Grid, tiles: Tiles, legend: Legend, tags: Mapping[str, str]
) -> np.ndarray:
    """Write (y, x) tiles of class values as a COG with its sidecars, replacing any map at `path`.

    The tiles may have any shape and order, and must cover the grid once. 0 is nodata.
    Returns the number of pixels of each class, in the legend's order.
    """
    histogram = np.zeros(legend.largest + 1, np.int64)
    known = np.zeros(legend.largest + 1, bool)
    known[[0, *legend.values]] = True

    def counted() -> Iterator[tuple[Window, np.ndarray]]:
        for window, tile in tiles:
            found = np.bincount(tile.ravel(), minlength=len(known))
            if len(found) > len(known) or found[~known].any():
                stray = np.setdiff1d(tile, np.flatnonzero(known))[0]
                raise HsiError(f"Cannot write {path}: its legend has no class {stray}. Add that class.")
            histogram[:] += found
            yield window, tile[..., None]

    with replacing(path, map_files(path)[1:]) as temporary, gdal_writing():
        level = Level.of(temporary.with_name(".level"), grid, 1, legend.dtype, counted())
        legend = legend.occurring(histogram[legend.values])
        counts = histogram[legend.values]
        description = vrt.dataset(grid, {**tags, TAG: json.dumps(legend.to_json())})
        vrt.add_legend(vrt.add_band(description, level.dtype, "class"), legend, counts.tolist())
        level.write_cog(temporary, description, mode_of_four)
        vrt.add_sidecar_palette(Path(f"{temporary}.aux.xml"), legend)
        write_value_table(temporary, legend, counts.tolist())
    return counts

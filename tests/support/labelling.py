"""Grids, shapes and files for the tests of labels."""

import numpy as np
import pyogrio
import rasterio
import rasterio.features
import rasterio.shutil
import shapely
from affine import Affine
from pyproj import Transformer
from rasterio.crs import CRS

from hsitools import Grid

UTM = CRS.from_epsg(32633)
TRANSFORM = Affine(10, 0, 400_000, 0, -10, 5_800_000)
GRID = Grid(40, 60, TRANSFORM, UTM)
ROTATED = Grid(40, 60, TRANSFORM @ Affine.rotation(53), UTM)
box, point = shapely.box, shapely.Point
TWO = [box(2, 3, 8, 9), box(30, 20, 40, 30)]


def write_vector(path, shapes, fields, crs=UTM, grid=GRID, **options):
    """`shapes` are in the grid's (column, row) coordinates."""

    def place(points):
        x, y = grid.transform @ points.T if grid.transform else points.T
        if crs and grid.crs:
            x, y = Transformer.from_crs(grid.crs, crs, always_xy=True).transform(x, y)
        return np.column_stack([x, y])

    wkb = shapely.to_wkb(shapely.transform(np.array(shapes, dtype=object), place))
    columns = [np.array(cells, object if isinstance(cells[0], str) else None) for cells in fields.values()]
    pyogrio.raw.write(
        path, wkb, columns, list(fields), crs=crs and str(crs), geometry_type="Unknown", **options
    )
    return path


def write_raster(path, values, transform=TRANSFORM, crs=UTM, nodata=None):
    with rasterio.open(
        path, "w", "GTiff", *values.shape[::-1], 1, crs, transform, values.dtype, nodata
    ) as file:
        file.write(values, 1)
    return path


def painted(labels, grid=GRID, scene=0):
    values, own = np.zeros(grid.shape, int), labels.scene == scene
    values[labels.rows[own], labels.columns[own]] = labels.legend.values[labels.classes[own]]
    return values


def two(first=1, second=2, dtype=int):
    values = np.zeros(GRID.shape, dtype)
    values[3:9, 2:8], values[20:30, 30:40] = first, second
    return values

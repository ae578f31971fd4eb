"""A CSV table of coordinates and classes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from os import PathLike

import numpy as np
import shapely
from rasterio.crs import CRS

from hsitools.errors import HsiError
from hsitools.io.files.decimals import read_decimals
from hsitools.io.files.file import is_local, redact
from hsitools.io.files.tables import Row, read_rows, unprotect
from hsitools.io.files.vector_files import refuse_envi_roi, vector_files
from hsitools.io.labels.features import Features
from hsitools.wording import some

# Column names, in lower case, without punctuation or a unit in brackets.
DEGREES = (
    "(decimal|gps)?(longitude|long|lon|lng)(dd|deg|wgs84)?",
    "(decimal|gps)?(latitude|lat)(dd|deg|wgs84)?",
)
MAP_UNITS = (
    "(point|utm|map|coord)?(x|easting|east)(coord|utm|m)?",
    "(point|utm|map|coord)?(y|northing|north)(coord|utm|m)?",
)
WKT = ("wkt", "wkt_geom", "geometry", "geom")  # As QGIS, ogr2ogr and GeoPandas write them.
COORDINATES = "of the coordinates lon and lat (WGS 84 degrees), or x and y (in the scene's CRS)"


def read_table(source: str | PathLike) -> Features:
    """Points from longitude and latitude (WGS 84) or x and y (in the scene's CRS), or else WKT shapes."""
    name = redact(source)
    if not is_local(name):
        raise HsiError(f"{name} is a URL, and a table must be a local file. Download it first.")
    refuse_envi_roi(source)
    header, rows = read_rows(source, partial(names_coordinates, name=name), COORDINATES)
    degrees, map_units = (find_pair(header, patterns, name) for patterns in (DEGREES, MAP_UNITS))
    pair = degrees or map_units
    shapes = [] if pair else find_shapes(header)
    if not rows:
        raise HsiError(f"{name} has a header but no points.")
    lines = np.array([line for line, _ in rows])
    geometries = read_points(rows, pair, name, bool(degrees)) if pair else read_shapes(rows, shapes[0], name)
    titles = [t if header.count(t) == 1 else f"{t} (column {i + 1})" for i, t in enumerate(header)]
    fields = {
        title: [unprotect(cells[index]) for _, cells in rows]
        for index, title in enumerate(titles)
        if header[index] and index not in (*degrees, *map_units, *shapes)
    }
    if degrees:
        crs, remedy = CRS.from_epsg(4326), "Check the signs, and that lon and lat are not swapped."
    elif shapes:
        crs, remedy = None, "A CSV holds no CRS: save it in the scene's, or as a GeoPackage."
    else:
        crs, remedy = None, "Give x and y in the scene's CRS or, for degrees, name the columns lon and lat."
    return Features(name, geometries, fields, lines, "row", crs, vector_files(source), remedy)


def read_points(rows: Sequence[Row], pair: tuple[int, ...], name: str, in_degrees: bool) -> np.ndarray:
    cells = [row[index].rstrip("°") for _, row in rows for index in pair]
    points = read_decimals(cells, lambda at: f"{name}, row {rows[at // 2][0]}", in_degrees).reshape(-1, 2)
    if in_degrees and (wrong := (np.abs(points) > (360, 90)).any(1)).any():
        longitude, latitude = points[wrong][0]
        raise HsiError(
            f"{name}, row {rows[wrong.argmax()][0]}: longitude {longitude:.10g}, latitude {latitude:.10g} is "
            "no place on Earth. For coordinates in the scene's CRS, name the columns x and y."
        )
    return np.where(np.isnan(points).any(1), np.array(None), shapely.points(np.nan_to_num(points)))


def read_shapes(rows: Sequence[Row], column: int, name: str) -> np.ndarray:
    shapes = shapely.from_wkt([cells[column] or None for _, cells in rows], on_invalid="ignore")
    for (line, cells), shape in zip(rows, shapes, strict=True):
        if cells[column] and shape is None:
            raise HsiError(f"{name}, row {line}: {cells[column][:40]!r} is not WKT, such as POINT (1 2).")
    return shapely.force_2d(shapes)


def names_coordinates(cells: Sequence[str], name: str) -> bool:
    return bool(find_pair(cells, DEGREES, name) or find_pair(cells, MAP_UNITS, name) or find_shapes(cells))


def find_shapes(header: Sequence[str]) -> list[int]:
    """The index of the first column of WKT, if there is one."""
    return [index for index, title in enumerate(header) if title.casefold() in WKT][:1]


def find_pair(header: Sequence[str], patterns: tuple[str, str], name: str) -> tuple[int, ...]:
    """The indexes of the two columns with these names; none unless both are there."""
    titles = [re.sub(r"[(\[].*|[\W_]", "", title.casefold()) for title in header]
    found = [[i for i, title in enumerate(titles) if re.fullmatch(pattern, title)] for pattern in patterns]
    if not all(found):
        return ()
    for indexes in found:
        if len(indexes) > 1:
            raise HsiError(f"{name} has the columns {some([repr(header[i]) for i in indexes])}. Keep one.")
    return found[0][0], found[1][0]

"""Writing one layer of a GeoPackage that may hold others."""

from __future__ import annotations

import errno
import sqlite3
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pyogrio
import pyogrio.raw
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from hsitools.errors import HsiError
from hsitools.grid import Grid
from hsitools.io.files.atomic import check_output, replacing
from hsitools.io.files.scratch import Scratch
from hsitools.io.files.vector_files import journals
from hsitools.io.labels.reproject import through

Features = tuple[np.ndarray, dict[str, np.ndarray]]
"""Geometries in the (column, row) coordinates of a grid, and their fields."""
PATIENCE = 5
"""Seconds to wait for another program to finish writing."""


@contextmanager
def writing_layer(path: Path, layer: str, overwrite: bool) -> Iterator[Path]:
    """Yield a GeoPackage to write `layer` to, which becomes `path` if the block succeeds.

    If `path` is a database already, that is a copy of it. SQLite takes the copy and puts it back, each
    in one transaction, so a failure loses nothing, and a GIS that has the file open stays sound.
    """
    if not _is_database(path):
        check_output(path, overwrite)
        with replacing(path, journals(path)) as temporary:
            yield temporary
        return
    try:
        with (
            closing(sqlite3.connect(path, timeout=PATIENCE)) as original,
            Scratch(path.parent, ".hsitools-layer-") as folder,
        ):
            version = original.execute("PRAGMA data_version").fetchone()
            layers = _layers(original)
            _check_layer(path, layer, layers.get(layer), overwrite)
            with closing(sqlite3.connect(folder / path.name)) as copy:
                original.backup(copy, progress=_refuse_busy)
            yield folder / path.name
            with closing(sqlite3.connect(folder / path.name)) as copy:
                # pyogrio starts a file afresh if it cannot open it.
                if not layers.keys() <= _layers(copy).keys():
                    raise HsiError(
                        f"Cannot add a layer to {path}: GDAL cannot update it. Choose another file."
                    )
                if original.execute("PRAGMA data_version").fetchone() != version:
                    raise HsiError(f"{path} was changed by another program meanwhile. Run the command again.")
                copy.backup(original, progress=_refuse_busy)
    except (sqlite3.Error, OSError) as error:
        raise HsiError(
            f"Cannot add a layer to {path}: {error}. Check that it is a sound GeoPackage, that no other "
            "program is writing to it, and that its folder has room for a copy."
        ) from error


def _is_database(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(16) == b"SQLite format 3\0"
    except FileNotFoundError:
        return False
    except OSError as error:
        raise HsiError(f"Cannot read {path}: {error.strerror}. Choose another output.") from error


def _layers(database: sqlite3.Connection) -> dict[str, str]:
    """The kind of each table, by its name in lower case, since SQLite ignores the case."""
    tables = database.execute("SELECT lower(name), type FROM sqlite_master WHERE type IN ('table', 'view')")
    own = {name: kind for name, kind in tables if not name.startswith("rtree_")}
    return own | dict(database.execute("SELECT lower(table_name), data_type FROM gpkg_contents"))


def _check_layer(path: Path, layer: str, kind: str | None, overwrite: bool) -> None:
    if kind not in (None, "features"):
        raise HsiError(f"{path} has a table or raster named {layer}. Rename that, or choose another output.")
    if kind and not overwrite:
        raise HsiError(
            f"The layer {layer} of {path} exists. Use --overwrite to replace that layer and keep any "
            "others, or choose another output."
        )


def _refuse_busy(status: int, remaining: int, total: int) -> None:
    """Python would try again for ever."""
    if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        raise sqlite3.OperationalError("database is locked")


def write_features(
    path: Path,
    layer: str,
    grid: Grid,
    kind: str,
    features: Iterable[Features],
    tags: dict[str, str] | None = None,
) -> int:
    """Write batches of one `kind` of geometry, such as "Point", and return how many features they hold."""
    count = 0
    try:
        for batch, (shapes, fields) in enumerate(features):
            _write(path, layer, grid, kind, shapes, fields, append=batch > 0, tags=None if batch else tags)
            count += len(shapes)
        # GDAL builds the spatial index as it closes the file, and does not report a failure.
        written = pyogrio.read_info(path, layer)
        if written["features"] != count or not written["capabilities"]["fast_spatial_filter"]:
            raise OSError(errno.EIO, "it came out incomplete")
    except (DataLayerError, DataSourceError, sqlite3.Error) as error:
        raise OSError(errno.EIO, f"it came out incomplete ({str(error)[-100:]})") from error
    return count


def _write(
    path: Path,
    layer: str,
    grid: Grid,
    kind: str,
    shapes: np.ndarray,
    fields: dict[str, np.ndarray],
    append: bool,
    tags: dict[str, str] | None,
) -> None:
    if grid.transform is not None:
        shapes = shapely.transform(shapes, partial(through, grid.transform), interleaved=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        pyogrio.raw.write(
            path,
            shapely.to_wkb(shapely.orient_polygons(shapes)),
            list(fields.values()),
            list(fields),
            layer=layer,
            driver="GPKG",
            geometry_type=kind,
            crs=grid.crs.to_wkt(version="WKT2_2019") if grid.crs and grid.transform is not None else None,
            append=append,
            layer_metadata=tags or None,
            layer_options=None if append else {"OVERWRITE": "YES"},
            # Older GIS programs warn about version 1.4, the default.
            dataset_options=None if path.exists() else {"VERSION": "1.2"},
        )

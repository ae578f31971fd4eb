"""What a path to labels or a mask names: which kind of data, which layer, and which files on disk."""

from __future__ import annotations

import re
import sqlite3
import zipfile
from contextlib import closing
from os import PathLike, fspath
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

from hsitools.errors import HsiError
from hsitools.io.files.file import first_file, is_local, reading, redact
from hsitools.paths import expanded
from hsitools.wording import some

TABLE_SUFFIXES = {".csv", ".tsv", ".txt"}
VECTOR_SUFFIXES = {
    *(".gpkg", ".shp", ".shx", ".dbf", ".zip", ".geojson", ".json", ".geojsonl"),
    *(".fgb", ".kml", ".kmz", ".gml", ".gdb", ".sqlite", ".tab", ".xlsx", ".xls", ".ods"),
}
# The parts of a shapefile, and those of a MapInfo table.
SHAPEFILE = (".shp", ".shx", ".dbf")
FAMILIES = ((*SHAPEFILE, ".prj", ".cpg"), (".tab", ".dat", ".map", ".id"))
LANGUAGE_BYTE, ANSI = 29, b"\x57"  # In the header of a dBASE table.
# A dataset among the members of a zip file.
ZIPPED = re.compile(r".*?\.(gdb(?=/)|(shp|gpkg|geojson|fgb|kml|gml|tab)$)", re.IGNORECASE)
ENVI_ROI = re.compile(rb"<RegionsOfInterest|; *ENVI Output of ROIs")


def is_vector(source: Any) -> bool:
    """Whether `source` is a GeoDataFrame, a GeoSeries, or a path to features in a GIS format or a table."""
    if not isinstance(source, str | PathLike):
        return hasattr(type(source), "__geo_interface__") and hasattr(type(source), "to_crs")
    return suffix_of(source) in VECTOR_SUFFIXES | TABLE_SUFFIXES and not geopackage_raster(source)


def split_layer(source: str | PathLike) -> tuple[str, str | None]:
    """The path and the layer of `labels.gpkg:layer`."""
    path = expanded(fspath(source))
    named = re.fullmatch(r"(.+\.(?:gpkg|gdb|sqlite|zip|kml|kmz)):([^/\\]+)", path, re.IGNORECASE)
    return (named[1], named[2]) if named else (path, None)


def suffix_of(source: str | PathLike) -> str:
    path = split_layer(source)[0]
    return PurePath(path.partition("?")[0] if "://" in path else path).suffix.lower()


def name_a_layer(name: str, layers: list[str]) -> HsiError:
    return HsiError(f"{name} has the layers {some(layers, 20)}. Name one, as in {name}:{layers[0]}")


def geopackage_raster(source: str | PathLike) -> str | None:
    """GDAL's name for the raster, if `source` is a GeoPackage without features or names a raster in one."""
    path, layer = split_layer(source)
    if suffix_of(source) != ".gpkg" or not is_local(path):
        return None
    # So that SQLite creates no file: neither a missing one, nor a journal.
    address = f"{Path(path).absolute().as_uri()}?mode=ro&immutable=1"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            kinds = dict(database.execute("SELECT table_name, data_type FROM gpkg_contents"))
    except sqlite3.Error:
        return None  # The reader of features says what is wrong with the file.
    rasters = [table for table, kind in kinds.items() if kind in ("tiles", "2d-gridded-coverage")]
    if layer in rasters:
        return f'GPKG:"{path}":{layer}'
    if not rasters or "features" in kinds.values():
        return None
    if layer is not None or len(rasters) > 1:
        raise name_a_layer(path, rasters)
    return path


def refuse_envi_roi(source: str | PathLike) -> None:
    """ENVI's regions of interest would otherwise be called a broken raster, or a table with no header."""
    path, suffix = Path(source), suffix_of(source)
    if (
        suffix not in (".roi", ".evf", ".xml", *TABLE_SUFFIXES)
        or not is_local(fspath(source))
        or not path.is_file()
    ):
        return
    with reading(str(path)), path.open("rb") as file:
        start = file.read(1000)
    if suffix in (".roi", ".evf") or ENVI_ROI.search(start):
        kind = "vector" if suffix == ".evf" else "ROI"
        raise HsiError(
            f"{path} is an ENVI {kind} file, which hsitools does not read. In ENVI, export it as a "
            "shapefile, or make a classification image from it."
        )


def dataset_of(source: str | PathLike, with_fields: bool) -> tuple[str, str | None]:
    """The path and the layer for GDAL to open. Raises if a shapefile lacks a part that is needed."""
    path, layer = split_layer(source)
    name, suffix = redact(path), suffix_of(source)
    if not is_local(path) or suffix not in (*SHAPEFILE, ".zip"):
        return path, layer
    if suffix != ".zip":
        require_parts(name, Path(path).name, [file.name for file in beside(Path(path))], with_fields)
        return path, layer

    with reading(path, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        # A Mac adds a hidden twin of every file.
        members = [member for member in archive.namelist() if not PurePosixPath(member).name.startswith("._")]
    datasets = list(dict.fromkeys(match[0] for member in members if (match := ZIPPED.match(member))))
    if not datasets:
        raise HsiError(
            f"{name} holds no .shp or other vector file, but {some(members) or 'nothing'}. Unzip it."
        )
    titles = [PurePosixPath(dataset).stem for dataset in datasets]
    if len(set(titles)) < len(titles):
        titles = [re.sub(r"[/\\]", "_", dataset) for dataset in datasets]
    if len(datasets) > 1 and layer not in titles:
        raise name_a_layer(name, titles)
    chosen, layer = (
        (datasets[titles.index(layer)], None) if layer and len(datasets) > 1 else (datasets[0], layer)
    )
    if suffix_of(chosen) == ".shp":
        require_parts(f"{chosen} in {name}", chosen, members, with_fields)
    return f"/vsizip/{Path(path).absolute().as_posix()}/{chosen}", layer


def require_parts(name: str, shapefile: str, present: list[str], with_fields: bool) -> None:
    stem, have = shapefile[:-4], {file.lower() for file in present}
    needed = SHAPEFILE if with_fields else SHAPEFILE[:2]
    if missing := [PurePosixPath(stem + part).name for part in needed if (stem + part).lower() not in have]:
        raise HsiError(
            f"{name} is part of a shapefile that lacks {' and '.join(missing)}. "
            "Copy all of its files together: .shp, .shx, .dbf, .prj and .cpg."
        )


def read_layer(path: str, layer: str | int, name: str, **options: Any) -> tuple[Any, ...]:
    """What `pyogrio.raw.read` gives. A dBASE table that states no encoding is UTF-8, not Latin-1."""
    import pyogrio

    dbase = suffix_of(path) in (*SHAPEFILE, ".zip")
    # pyogrio says UTF-8 wherever GDAL knows the encoding, and so converts from it.
    unstated = dbase and (pyogrio.read_info(path, layer)["encoding"] != "UTF-8" or says_only_ansi(path))
    try:
        return pyogrio.raw.read(path, layer, encoding="UTF-8" if unstated else None, **options)
    except UnicodeDecodeError as error:
        remedy = "Name its encoding, such as 1252 or GBK, in a .cpg file beside the .dbf."
        raise HsiError(
            f"{name} holds text that is not UTF-8, {error.object[:40]!r}. "
            + (remedy if dbase else "Save it as UTF-8.")
        ) from error


def says_only_ansi(path: str) -> bool:
    """Whether a shapefile has no .cpg, and its table says "ANSI", which GDAL takes for Latin-1.

    That stands for the code page of whichever machine wrote it, and programs write it over UTF-8 too.
    """
    table, page = (
        first_file([re.sub(r"\.(shp|shx|dbf)(?=$|\?)", end, path, flags=re.IGNORECASE) for end in endings])
        for endings in ((".dbf", ".DBF"), (".cpg", ".CPG"))
    )
    return table is not None and page is None and table.head(LANGUAGE_BYTE + 1)[LANGUAGE_BYTE:] == ANSI


def journals(path: str | PathLike) -> list[Path]:
    """What SQLite may keep beside a GeoPackage. It would replay an older file's into a new one."""
    return [Path(f"{fspath(path)}{suffix}") for suffix in ("-wal", "-shm", "-journal")]


def vector_files(source: str | PathLike) -> tuple[str, ...]:
    """The local files that features are read from. Raises if the one that is named is not there."""
    name = split_layer(source)[0]
    if not is_local(name):
        return ()
    if not (path := Path(name)).exists():
        raise HsiError(f"{redact(name)} does not exist. Check the path.")
    return tuple(dict.fromkeys(str(member.resolve()) for member in beside(path)))


def beside(path: Path) -> list[Path]:
    """A vector file, and those of its other parts that are there."""
    family = next((family for family in FAMILIES if path.suffix.lower() in family), ())
    members = [path, Path(f"{path}-wal")]
    members += [path.with_suffix(case) for suffix in family for case in (suffix, suffix.upper())]
    return [member for member in members if member.exists()]

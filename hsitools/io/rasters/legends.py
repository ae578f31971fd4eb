"""The legend stored with a raster: ours, or another program's."""

from __future__ import annotations

import json
import logging
import os
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError

from hsitools.colors import hex_color, parse_color
from hsitools.errors import HsiError
from hsitools.io.files.atomic import PathLike
from hsitools.io.files.file import reading, redact
from hsitools.io.files.vector_files import read_layer
from hsitools.legend import MAX_VALUE, TAG, Legend

Table = list[dict[str, str]]
# The columns of an attribute table, by GDALRATFieldUsage and by the names that programs give them.
USAGES = {"2": "class", "3": "value", "5": "value", "6": "red", "7": "green", "8": "blue"}
CHANNELS = ("red", "green", "blue")
NAME_COLUMNS = ("class", "class_name", "classname", "class_names", "name", "label", "category")
NAME_LIKE = re.compile("class|name|label|categ|cover|legend|type")
NO_NAME = re.compile(r"[-+\d.,eE\s]*|nan|#[0-9a-fA-F]{6,8}")  # An empty cell, a number or a colour.


@dataclass(frozen=True)
class Stored:
    """What came with a raster.

    Attributes:
        legend: Its classes from 1 up, if it has names or colours.
        ours: Whether hsitools stored that legend, so that it lists the classes, no more and no fewer.
        tags: A file's tags that hsitools wrote, or an array's attributes.
        zero: The name and colour that another program gave the value 0, if it gave either.
    """

    legend: Legend | None
    ours: bool
    tags: dict[str, Any]
    zero: tuple[str | None, str | None] | None = None


def read_stored(source: Any) -> Stored:
    """What came with a raster file or a DataArray. A file that GDAL does not open has nothing.

    A map of ours gives the legend in its tag, whatever a GIS has since done to the sidecars. Another
    program's gives its attribute table, category names, palette and QGIS style; a palette with no
    names gives a class for each of its colours, used or not.
    """
    if not isinstance(source, str | os.PathLike):
        # rioxarray leaves a file's tags among the attributes.
        return _in_attributes(getattr(source, "attrs", {}))
    if any((Path(source) / marker).is_file() for marker in ("zarr.json", ".zgroup", ".zarray")):
        return _in_attributes(_zarr_attributes(source))
    if (dataset := _describe(source)) is None:
        return Stored(None, False, {})
    try:
        # A NetCDF variable's attributes are those of the band.
        items = [*dataset.iterfind("VRTRasterBand/Metadata/MDI"), *dataset.iterfind("Metadata/MDI")]
        texts = {item.get("key", ""): item.text or "" for item in items}
        tags = {key: _text(text) for key, text in texts.items() if key.startswith("HSITOOLS_")}
        if legend := _own_legend(texts | tags):
            return Stored(legend, True, tags)
        if (band := dataset.find("VRTRasterBand")) is None:
            return Stored(None, False, tags)
        names, colors = _foreign_classes(band, Path(f"{source}.vat.dbf"))
        colors |= _styled(source)
        names = names or {value: _text(name) for value, name in _flags(texts).items()}
    except UnicodeDecodeError as error:
        raise HsiError(
            f"{redact(source)} has a name that is not UTF-8 text, {error.object[:40]!r}. "
            "Save its header or .aux.xml as UTF-8."
        ) from error
    return _foreign(names, colors, tags)


def _in_attributes(attributes: dict[str, Any]) -> Stored:
    legend = _own_legend(attributes)
    return Stored(legend, True, attributes) if legend else _foreign(_flags(attributes), {}, attributes)


def _zarr_attributes(path: PathLike) -> dict[str, Any]:
    """Those of the one raster in a store, which GDAL does not pass on."""
    import zarr

    with reading(str(path), ValueError, KeyError, TypeError), warnings.catch_warnings(action="ignore"):
        root = zarr.open(str(path), mode="r")
        arrays = list(root.array_values()) if isinstance(root, zarr.Group) else [root]
        rasters = [array for array in arrays if array.ndim > 1]
        return dict(rasters[0].attrs) if len(rasters) == 1 else {}


def _flags(attributes: Mapping[str, Any]) -> dict[int, str]:
    """The names of values by the CF conventions. GDAL writes a list as {1,2,3}."""
    listed = attributes.get("flag_values", "")
    text = listed if isinstance(listed, str) else str(np.ravel(listed).tolist())
    values = [float(value) for value in re.findall(r"-?\d+\.?\d*", text)]
    names = str(attributes.get("flag_meanings", "")).split()
    if len(values) != len(names) or "flag_masks" in attributes:
        return {}
    return {int(value): name for value, name in zip(values, names, strict=True)}


def _foreign(names: dict[int, str], colors: dict[int, str], tags: dict[str, Any]) -> Stored:
    zero = (names.get(0), colors.get(0)) if 0 in names or 0 in colors else None
    return Stored(_foreign_legend(names, colors), False, tags, zero)


def _own_legend(tags: Mapping[str, Any]) -> Legend | None:
    """`.rio.to_raster` writes an array's attribute "legend" as a tag. Other products use that word too."""
    attribute = str(tags.get("legend", ""))
    ours = attribute.lstrip().startswith("{") and '"classes"' in attribute
    if not (text := attribute if ours else tags.get(TAG)):
        return None
    try:
        return Legend.from_json(json.loads(text))
    except json.JSONDecodeError as error:
        raise HsiError(f"The stored legend is damaged ({error}). Make the file again.") from error


def _describe(path: PathLike) -> ElementTree.Element | None:
    """All that GDAL knows of a raster, as a VRT: rasterio has no other way to names and tables."""
    if Path(path).suffix.lower() == ".hdr":
        from hsitools.io.formats.open import open_band

        path = next(file for file in open_band(path).files if not file.lower().endswith(".hdr"))
    try:
        with (
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            rasterio.open(os.path.expanduser(path)) as source,  # noqa: PTH111 (a URL is no Path)
            rasterio.MemoryFile(ext=".vrt") as memory,
        ):
            rasterio.shutil.copy(source, memory.name, driver="VRT")
            # Byte for byte, since tags that are of no use here may be in any encoding. See `_text`.
            return ElementTree.fromstring(memory.read().decode("latin-1"))
    except (CPLE_BaseError, RasterioIOError):
        return None


def _text(raw: str | None) -> str:
    """The UTF-8 text in an element of `_describe`."""
    return (raw or "").encode("latin-1").decode()


def _foreign_classes(band: ElementTree.Element, value_table: Path) -> tuple[dict[int, str], dict[int, str]]:
    """The names and the colours, by value."""
    categories = enumerate(band.iterfind("CategoryNames/Category"))
    names = {value: _text(category.text) for value, category in categories if category.text}
    colors = {
        value: hex_color([int(entry.get(channel, 0)) for channel in ("c1", "c2", "c3")])
        for value, entry in enumerate(band.iterfind("ColorTable/Entry"))
        if entry.get("c4") != "0"
    }
    channels = {}
    # pyogrio's errors are RuntimeErrors.
    with reading(
        f"the attribute table of {value_table.name.removesuffix('.vat.dbf')}", RuntimeError, ValueError
    ):
        table = _attribute_table(band) or _value_table(value_table)
        name_columns = _name_columns(table)
        for index, row in enumerate(table):
            value = int(float(row.get("value", index)))
            if name := next((row[column] for column in name_columns if row.get(column, "").strip()), None):
                names[value] = name.strip()
            if all(row.get(channel) for channel in CHANNELS):
                channels[value] = np.array([row[channel] for channel in CHANNELS], float)
    # ERDAS and ArcGIS also store colours as fractions.
    scale = 255 if all(color.max() <= 1 for color in channels.values()) else 1
    colors |= {
        value: hex_color((color * scale).round().clip(0, 255).tolist()) for value, color in channels.items()
    }
    return names, colors


def _styled(raster: PathLike) -> dict[int, str]:
    """The colours of the paletted style that QGIS would load with a raster."""
    if not (style := Path(raster).with_suffix(".qml")).is_file():
        return {}
    try:
        entries = ElementTree.parse(style).iterfind(".//rasterrenderer[@type='paletted']//paletteEntry")
        colors = {int(float(e.get("value", ""))): parse_color(e.get("color", "")) for e in entries}
    except (ElementTree.ParseError, ValueError) as error:
        logging.getLogger("hsitools").warning(f"{style} is damaged ({error}), so its colours are not used.")
        return {}
    return {value: color for value, color in colors.items() if color}


def _name_columns(table: Table) -> list[str]:
    """The columns of words, with the likeliest to name the classes first; else numbers under such a title."""
    columns = dict.fromkeys(column for row in table for column in row)
    words = {
        column: {row[column] for row in table if not NO_NAME.fullmatch(row.get(column, ""))}
        for column in columns
    }
    usual = [column for column in NAME_COLUMNS if words.get(column)]
    # Of a hierarchy, the finest level tells the values apart.
    others = sorted(filter(words.get, columns), key=lambda c: (not NAME_LIKE.search(c), -len(words[c])))
    return usual or others[:1] or list(NAME_COLUMNS)


def _foreign_legend(names: dict[int, str], colors: dict[int, str]) -> Legend | None:
    # GeoTIFF pads a palette with black, up to the size of the pixel type.
    painted = [value for value, color in colors.items() if color != "#000000"]
    last = max(painted, default=0)
    values = [value for value in {*names, *(v for v in colors if v <= last)} if 1 <= value <= MAX_VALUE]
    if not values:
        return None
    return Legend.build(values, map(names.get, values), map(colors.get, values))


def _attribute_table(band: ElementTree.Element) -> Table:
    if (table := band.find("GDALRasterAttributeTable")) is None:
        return []
    columns = [
        USAGES.get(field.findtext("Usage", ""), field.findtext("Name", "").lower())
        for field in table.iterfind("FieldDefn")
    ]
    # With no column of values, the rows are equal steps.
    first, step = float(table.get("Row0Min", 0)), float(table.get("BinSize", 1))
    return [
        {"value": str(first + index * step)}
        | {column: _text(cell.text) for column, cell in zip(columns, row, strict=False)}
        for index, row in enumerate(table.iterfind("Row"))
    ]


def _value_table(path: Path) -> Table:
    if not path.is_file():
        return []
    layer, _, _, columns = read_layer(str(path), 0, str(path), read_geometry=False)
    names = [name.lower() for name in layer["fields"]]
    return [
        {name: str(cell) for name, cell in zip(names, row, strict=True) if cell is not None}
        for row in zip(*columns, strict=True)
    ]

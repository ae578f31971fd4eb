"""GDAL's VRT format, which is the only way to hand class names and an attribute table to rasterio."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent, parse

import numpy as np
from rasterio.dtypes import dtype_rev, typename_fwd

from hsitools.grid import Grid, Window
from hsitools.legend import Legend
from hsitools.scene import Scene

# Name, GDALRATFieldType, GDALRATFieldUsage. QGIS takes its colours from integer Red, Green and Blue.
COLUMNS = (("Value", 0, 5), ("Count", 1, 1), ("Class", 2, 2), ("Red", 0, 6), ("Green", 0, 7), ("Blue", 0, 8))
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def dataset(grid: Grid, tags: Mapping[str, str]) -> Element:
    root = Element("VRTDataset", rasterXSize=str(grid.width), rasterYSize=str(grid.height))
    # A GeoTIFF has one CRS: that of its transform, or else that of its control points.
    if grid.crs and (grid.transform is not None or not grid.control_points):
        _add(root, "SRS", grid.crs.to_wkt(version="WKT2_2019"))
    if grid.transform is not None:
        _add(root, "GeoTransform", ", ".join(repr(float(term)) for term in grid.transform.to_gdal()))
    elif grid.control_points:
        add_control_points(root, grid)
    _add_metadata(root, tags)
    if grid.rpcs:
        _add_metadata(root, dict(grid.rpcs), domain="RPC")
    return root


def add_control_points(root: Element, grid: Grid) -> None:
    crs = grid.control_crs.to_wkt(version="WKT2_2019") if grid.control_crs else ""
    points = _add(root, "GCPList", Projection=crs)
    for number, (row, column, x, y, z) in enumerate(grid.control_points, 1):
        _add(points, "GCP", Id=number, Pixel=column, Line=row, X=x, Y=y, Z=z or 0)


def add_band(root: Element, dtype: np.dtype, name: str) -> Element:
    """A band of a map, whose nodata is 0, or of values, whose nodata is NaN."""
    band = _add_band(root, dtype, len(root.findall("VRTRasterBand")) + 1)
    _add(band, "Description", name)
    _add(band, "NoDataValue", "nan" if dtype.kind == "f" else 0)
    return band


def add_measures(band: Element, unit: str, figures: Mapping[str, Any], grid: Grid) -> None:
    """With statistics stored, a GIS stretches the band without first reading all of it."""
    _add(band, "UnitType", unit)
    if figures["pixels"]:
        names = {"MINIMUM": "min", "MAXIMUM": "max", "MEAN": "mean", "STDDEV": "std"}
        stored = {f"STATISTICS_{key}": repr(figures[name]) for key, name in names.items()}
        share = 100 * figures["pixels"] / grid.whole.size
        _add_metadata(band, stored | {"STATISTICS_VALID_PERCENT": str(share)})


def add_spectral_bands(root: Element, scene: Scene) -> None:
    """A scene's bands, with the tags that GDAL gives those of an ENVI file."""
    for index in range(scene.bands):
        band = _add_band(root, scene.dtype, index + 1)
        tags: dict[str, str] = {}
        imagery: dict[str, str] = {}
        if scene.nodata is not None:
            _add(band, "NoDataValue", scene.nodata if scene.dtype.kind == "f" else int(scene.nodata))
        if scene.scale is not None and scene.offset is not None:
            _add(band, "Scale", float(scene.scale[index]))
            _add(band, "Offset", float(scene.offset[index]))
        if scene.wavelengths is not None:
            centre = float(scene.wavelengths[index])
            _add(band, "Description", f"{centre:g} Nanometers")
            tags |= {"wavelength": str(centre), "wavelength_units": "Nanometers"}
            imagery["CENTRAL_WAVELENGTH_UM"] = f"{centre / 1000:.9g}"
            if scene.fwhm is not None:
                tags["fwhm"] = str(float(scene.fwhm[index]))
                imagery["FWHM_UM"] = f"{scene.fwhm[index] / 1000:.9g}"
        if scene.flagged is not None:
            tags["bbl"] = "0" if scene.flagged[index] else "1"
        _add_metadata(band, tags)
        _add_metadata(band, imagery, domain="IMAGERY")


def add_source(band: Element, file: str, place: Window) -> None:
    """Show the same band of `file`, a path from the VRT's folder, at `place`. Its nodata is see-through."""
    source = _add(band, "ComplexSource")
    _add(source, "SourceFilename", file, relativeToVRT=1)
    _add(source, "SourceBand", band.get("band"))
    height, width = place.shape
    _add(source, "SrcRect", xOff=0, yOff=0, xSize=width, ySize=height)
    _add(source, "DstRect", xOff=place.left, yOff=place.top, xSize=width, ySize=height)
    _add(source, "NODATA", band.findtext("NoDataValue"))


def add_legend(band: Element, legend: Legend, counts: Sequence[int] | None) -> None:
    """Give a band its palette, category names and attribute table (with no Count, if `counts` is None)."""
    _add(band, "ColorInterp", "Palette")
    _add_palette(band, legend)
    categories = _add(band, "CategoryNames")
    names = {entry.value: entry.name for entry in legend.entries}
    for value in range(legend.largest + 1):
        _add(categories, "Category", names.get(value, ""))
    table = _add(band, "GDALRasterAttributeTable", tableType="thematic")
    columns = [column for column in COLUMNS if counts is not None or column[0] != "Count"]
    for index, (name, kind, usage) in enumerate(columns):
        field = _add(table, "FieldDefn", index=index)
        _add(field, "Name", name)
        _add(field, "Type", kind)
        _add(field, "Usage", usage)
    for index, entry in enumerate(legend.entries):
        row = _add(table, "Row", index=index)
        for cell in (entry.value, *([] if counts is None else [counts[index]]), entry.name, *entry.rgb):
            _add(row, "F", cell)


def add_sidecar_palette(path: Path, legend: Legend) -> None:
    """Repeat the palette in an .aux.xml, which has the same syntax as a VRT and overrides the TIFF.

    The TIFF's own is padded to 256 or 65,536 colours, and QGIS before 3.30 would list them all.
    """
    root = parse(path).getroot()
    for band in root.iter("PAMRasterBand"):
        _add_palette(band, legend)
    save(root, path)


def save(root: Element, path: Path) -> None:
    indent(root)
    ElementTree(root).write(path, encoding="utf-8")


def _add_band(root: Element, dtype: np.dtype, number: int) -> Element:
    return _add(root, "VRTRasterBand", dataType=typename_fwd[dtype_rev[dtype.name]], band=number)


def _add_metadata(root: Element, items: Mapping[str, str], **attributes: str) -> None:
    metadata = _add(root, "Metadata", **attributes)
    for key, text in items.items():
        _add(metadata, "MDI", text, key=key)


def _add_palette(band: Element, legend: Legend) -> None:
    palette = _add(band, "ColorTable")
    for red, green, blue, alpha in legend.palette:
        _add(palette, "Entry", c1=red, c2=green, c3=blue, c4=alpha)


def _add(parent: Element, tag: str, text: object = "", **attributes: object) -> Element:
    child = SubElement(parent, tag, {key: str(value) for key, value in attributes.items()})
    child.text = NOT_XML.sub("\ufffd", str(text))
    return child

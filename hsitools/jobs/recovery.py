"""What a manifest should say of a map whose run was killed before it could say so."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import rasterio

from hsitools.errors import HsiError
from hsitools.identity import file_digest
from hsitools.io.files.remote import position_optional
from hsitools.jobs.outputs import stamp_on
from hsitools.maps.open import open_map
from hsitools.maps.summary import summarise_values
from hsitools.maps.values import holds_values, open_values


def recover(entry: dict[str, Any], path: Path) -> dict[str, Any]:
    """The fields that the manifest's `entry` lacks, or has from an older map than the one at `path`.

    A map that someone has edited since gets no checksum, which would pass it as safe to replace.
    """
    status = entry.get("status")
    # A scene may have failed because the file in its place was another's.
    settled = status == "failed" or (status != "pending" and "sha256" in entry)
    if settled or not stamp_on(path) or (digest := file_digest(path)) == entry.get("sha256"):
        return {}
    try:
        found, untouched = (_values if holds_values(path) else _classes)(path)
    except HsiError:
        return {}
    return found | ({"sha256": digest} if untouched else {})


def _classes(path: Path) -> tuple[dict[str, Any], bool]:
    from hsitools.maps.table import measure_classes

    classes = [
        {key: row[key] for key in ("value", "name", "pixels")} for row in measure_classes(open_map(path))
    ]
    return {"classes": classes}, [row["pixels"] for row in classes] == _counts_as_written(path)


def _values(path: Path) -> tuple[dict[str, Any], bool]:
    """An edit of the pixels leaves the stored means as they were."""
    raster = open_values(path)
    rows = summarise_values(raster.scene.grid, raster.tiles(), raster.names, raster.units)
    with position_optional(), rasterio.open(path) as file:
        stored = [float(file.tags(band).get("STATISTICS_MEAN", 0)) for band in file.indexes]
    mean, spread = (np.array([row[figure] or 0 for row in rows]) for figure in ("mean", "std"))
    return {"values": rows}, bool(np.allclose(mean, stored, 1e-13, 1e-13 * spread))


def _counts_as_written(path: Path) -> list[float] | None:
    """The column Count of the map's attribute table, which an edit of the pixels leaves as it was."""
    try:
        return [float(row[1].text or "") for row in ElementTree.parse(f"{path}.aux.xml").iter("Row")]
    except (OSError, ElementTree.ParseError, IndexError, ValueError):
        return None

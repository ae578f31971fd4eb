"""Labels that were made from a map. They are a model's answers, so agreeing with them is not accuracy."""

from __future__ import annotations

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from os import PathLike
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any, NamedTuple
from xml.etree import ElementTree

from hsitools.io.files.file import is_local
from hsitools.io.files.vector_files import is_vector, split_layer, suffix_of
from hsitools.io.labels.open import sources_in
from hsitools.io.labels.raster import open_field
from hsitools.io.rasters.legends import read_stored

if TYPE_CHECKING:
    from hsitools.fitting.pool import Pool

MAPPED_FIELDS = {None, "class", "name", "color"}
"""Those in which `vectorize` gives the map's class. Any other field is the user's own work."""


class Derived(NamedTuple):
    """Whether some labels are a map of a scene of the fit, and what to say of labels that are any map."""

    same_scene: bool = False
    warning: str = ""

    def told(self, validation: dict[str, Any]) -> dict[str, Any]:
        return validation | {"description": f"{validation['description']} {self.warning}".strip()}


def derived_labels(labels: Any, field: str | None, pool: Pool) -> Derived:
    """A map is of the same scene if it names a file of that name, or lies on the same grid."""
    scenes, found = [member.given for member in pool.members], Derived()
    for source in sources_in(labels):
        vector = is_vector(source)
        tags = _layer_tags(source, field) if vector else read_stored(source).tags
        if "HSITOOLS_METHOD" not in tags:
            continue
        name = PureWindowsPath(tags.get("HSITOOLS_INPUT", "a scene")).name
        grid = None if vector else open_field(source, field).grid
        origin = f"Labels come from a map that {tags['HSITOOLS_METHOD']} made of {name}"
        if any(PureWindowsPath(scene.name).name == name or scene.grid == grid for scene in scenes):
            remedy = "For that, check a sample on the ground: see `hsitools points`."
            return Derived(True, f"{origin}. Agreeing with it is not accuracy, so none is given. {remedy}")
        found = Derived(False, f"{origin}, so any figure is agreement with that map, errors included.")
    return found


def _layer_tags(source: Any, field: str | None) -> Mapping[str, str]:
    """What `vectorize` recorded in a local GeoPackage's layer, if the labels are its own classes."""
    if not isinstance(source, str | PathLike) or suffix_of(source) != ".gpkg" or field not in MAPPED_FIELDS:
        return {}
    path, layer = split_layer(source)
    if not is_local(path):
        return {}
    query = (
        "SELECT metadata FROM gpkg_metadata JOIN gpkg_metadata_reference ON id = md_file_id "
        "WHERE metadata LIKE '%HSITOOLS_METHOD%' AND table_name = coalesce(?, table_name)"
    )
    # Not through GDAL, which would copy the metadata into an .aux.xml beside the file.
    address = f"{Path(path).absolute().as_uri()}?mode=ro&immutable=1"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            items = [ElementTree.fromstring(text).iter("MDI") for (text,) in database.execute(query, [layer])]
    except (sqlite3.Error, ElementTree.ParseError):
        return {}  # Most have no table of metadata.
    return {item.get("key", ""): item.text or "" for found in items for item in found}

"""A map's classes, or the detections in a raster of scores, as polygons in a GeoPackage."""

from __future__ import annotations

import logging
import math
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hsitools.errors import HsiError, OptionError
from hsitools.io.files.atomic import PathLike, check_output
from hsitools.io.rasters.legends import read_stored
from hsitools.io.rasters.numbers import NumberBand, choose_band, has_fractions, holds_values
from hsitools.maps.area import PixelAreas
from hsitools.maps.detections import ranked, threshold_for
from hsitools.maps.geopackage import Features, write_features, writing_layer
from hsitools.maps.open import Map, open_map
from hsitools.maps.polygons import trace
from hsitools.paths import local_path

if TYPE_CHECKING:
    from hsitools.maps.open import MapSource

HOW_TO_DETECT = "For detections, give --threshold SCORE, or --share 0.001 for the highest 0.1% of the pixels."


def vectorize(
    labels: MapSource,
    output: PathLike,
    overwrite: bool = False,
    *,
    threshold: float | None = None,
    share: float | None = None,
    band: int | str | None = None,
) -> int:
    """Write each 4-connected patch of a map as one polygon, and return how many there are.

    A map of classes gives the layer `classes`, with the fields `class`, `name`, `color`, `pixels` and
    `area_ha`, which is null for a map with no CRS. A raster of scores gives the layer `detections`, with
    `rank`, `peak`, `mean`, `pixels`, `area_ha`, `peak_row`, `peak_column` and `threshold`.

    Args:
        labels: A map of classes or a raster of scores: a path or a DataArray.
        output: The .gpkg file to write. If it exists, its other layers are kept.
        overwrite: Whether to replace a layer of the same name.
        threshold: Detect the pixels whose score is above this.
        share: Detect this fraction of the valid pixels, those with the highest scores.
        band: The band of scores, by its name or its number from 1.
    """
    output = local_path(output)
    if output.suffix.lower() != ".gpkg":
        raise HsiError(f"Cannot write {output}: polygons go in a GeoPackage. Give a name that ends in .gpkg.")
    if threshold is None and share is None:
        if band is not None:
            raise OptionError(f"--band chooses among scores. {HOW_TO_DETECT}")
        if holds_values(labels):
            raise OptionError(f"This raster holds values, not classes. {HOW_TO_DETECT}")
        source = open_map(labels)
        if has_fractions(source.scene):
            raise OptionError(
                f"{source.scene.name} is not a map of classes: it holds fractions. {HOW_TO_DETECT}"
            )
        scene, layer, features = source.scene, "classes", _classes(source)
        tags = {
            key: text for key, text in source.tags.items() if key in ("HSITOOLS_METHOD", "HSITOOLS_INPUT")
        }
    else:
        _check_limits(labels, threshold, share)
        scores = choose_band(labels, band)
        scene, layer, tags = scores.scene, "detections", {}
        features = _detections(scores, threshold, share, output.parent)
    check_output(output, True, scene.files)
    if scene.grid.transform is None and scene.grid.has_position:
        logging.getLogger("hsitools").warning(
            f"Only control points or RPCs place {scene.name}, so its polygons are in columns and rows. For "
            "polygons on the ground, map the output of `hsitools convert SCENE --north-up`."
        )
    with writing_layer(output, layer, overwrite) as temporary, closing(features):
        return write_features(temporary, layer, scene.grid, "Polygon", features, tags)


def _check_limits(labels: MapSource, threshold: float | None, share: float | None) -> None:
    if threshold is not None and share is not None:
        raise OptionError("Give --threshold or --share, not both.")
    if threshold is not None and not math.isfinite(threshold):
        raise OptionError(f"--threshold must be a finite number, not {threshold}.")
    if share is not None and not 0 < share < 1:
        raise OptionError(
            f"--share must lie between 0 and 1, not {share:g}. For 1% of the pixels, give 0.01."
        )
    if read_stored(labels).ours:
        raise OptionError("This is a map of classes, which has no scores. Leave out --threshold and --share.")


def _detections(
    band: NumberBand, threshold: float | None, share: float | None, folder: Path
) -> Generator[Features, None, None]:
    threshold = threshold_for(band, share or 1) if threshold is None else threshold
    logging.getLogger("hsitools").info(f"Detections lie where {band} is above {threshold:.7g}.")
    for polygons, fields in ranked(band, threshold, folder):
        yield polygons, fields | {"threshold": np.full(len(polygons), float(threshold))}


def _classes(source: Map) -> Generator[Features, None, None]:
    areas, legend = PixelAreas.of(source.grid), source.legend
    for patches in trace(source.tiles(), source.grid.height, areas):
        index = np.searchsorted(legend.values, patches.values)
        fields = {
            "class": np.where(patches.values == source.zero, 0, patches.values),
            "name": np.array(legend.names, object)[index],
            "color": np.array([entry.color for entry in legend.entries], object)[index],
            "pixels": patches.pixels,
            "area_ha": patches.hectares if areas else np.full(len(index), np.nan),
        }
        yield patches.polygons, fields

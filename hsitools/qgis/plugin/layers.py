"""From the layers of a project to paths that hsitools can open."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsFeatureRequest,
    QgsMapLayer,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameters,
    QgsProcessingUtils,
    QgsRasterLayer,
    QgsVectorFileWriter,
    QgsWkbTypes,
)

from .command import Failure

PLAIN_FILE = re.compile(r"([^|]+\.(?:gpkg|shp|geojson|fgb))(?:\|layername=([^|/\\]+))?", re.IGNORECASE)


def layer_of(value: Any, context: Any) -> Any:
    """The layer that is open under this name, id or source, if any. No file is opened."""
    if isinstance(value, QgsMapLayer):
        return value
    return QgsProcessingUtils.mapLayerFromString(_text(value, context), context, False)


def raster_path(value: Any, context: Any) -> str:
    if (layer := layer_of(value, context)) is not None and layer.providerType() != "gdal":
        raise Failure(
            f"The layer {layer.name()!r} is not a raster file. Save it as one, with Export > Save As."
        )
    # After a bar come QGIS's own options for opening it.
    return re.sub(r"\|(option|credential):.*", "", _text(value, context) if layer is None else layer.source())


def labels_path(value: Any, context: Any, feedback: Any) -> str:
    """The file itself where that holds what QGIS shows, and otherwise a copy of the features."""
    layer = layer_of(value, context)
    if layer is None and not isinstance(value, QgsProcessingFeatureSourceDefinition):
        text = _text(value, context)
        if "|" not in text and not re.match(r"(?!https?:|s3:|gs:|az:|file:)\w\w+://|dbname=|service=", text):
            return _as_labels(text)
    if layer is None:
        layer = QgsProcessingUtils.mapLayerFromString(_text(value, context), context)
    if layer is None:
        raise Failure(f"QGIS cannot open {_text(value, context)}. Check the path and the name of the layer.")
    if isinstance(layer, QgsRasterLayer):
        return _as_labels(raster_path(layer, context))
    if not layer.isSpatial():
        # A table, in which hsitools may still find coordinates.
        return layer.source().partition("|")[0]
    plain = PLAIN_FILE.fullmatch(layer.source())
    if plain and Path(plain[1]).is_file() and not _differs(value, layer):
        return f"{plain[1]}:{plain[2]}" if plain[2] and plain[1].lower().endswith(".gpkg") else plain[1]
    return _copy(value, layer, context, feedback)


def _text(value: Any, context: Any) -> str:
    source = getattr(value, "source", None) or getattr(value, "sink", None)
    return str(value) if source is None else source.valueAsString(context.expressionContext())[0]


def _as_labels(source: str) -> str:
    return re.sub(r'^GPKG:"?(.+\.gpkg)"?:', r"\1:", source, flags=re.IGNORECASE)


def _differs(value: Any, layer: Any) -> bool:
    """Whether QGIS shows other features, fields, coordinates or colours than the file has."""
    provider = layer.dataProvider()
    return (
        isinstance(value, QgsProcessingFeatureSourceDefinition)
        or layer.isModified()
        or _has_class_colors(layer)
        or bool(layer.subsetString())
        or layer.fields().names() != provider.fields().names()
        or layer.crs() != provider.crs()
        # Only the layer knows in which encoding the user reads a shapefile.
        or (provider.storageType() == "ESRI Shapefile" and provider.encoding() not in ("UTF-8", "System"))
    )


def _has_class_colors(layer: Any) -> bool:
    return layer.renderer() is not None and layer.renderer().type() == "categorizedSymbol"


def _copy(value: Any, layer: Any, context: Any, feedback: Any) -> str:
    """As FlatGeobuf, which keeps their order, takes any field named fid, and may have no CRS."""
    chosen = value if isinstance(value, QgsProcessingFeatureSourceDefinition) else layer
    source = QgsProcessingParameters.parameterAsSource(
        QgsProcessingParameterFeatureSource("LAYER"), {"LAYER": chosen}, context
    )
    path = QgsProcessingUtils.generateTempFilename(
        re.sub(r"\W+", "_", f"copy of {layer.name():.40}") + ".fgb"
    )
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName, options.fileEncoding = "FlatGeobuf", "UTF-8"
    options.layerOptions = ["SPATIAL_INDEX=NO"]
    fields, count = source.fields(), 0
    writer = QgsVectorFileWriter.create(
        path, fields, QgsWkbTypes.Type.Unknown, source.sourceCrs(), context.transformContext(), options
    )
    unchecked = QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
    for feature in source.getFeatures(QgsFeatureRequest(), unchecked):
        # Until it is saved, a new feature has a word such as "Autogenerate" for its number.
        for index, field in enumerate(fields):
            if field.isNumeric() and isinstance(feature[index], str):
                feature[index] = None
        if not writer.addFeature(feature):
            raise Failure(f"Cannot copy the layer {layer.name()!r} to {path}: {writer.errorMessage()}")
        count += 1
    del writer  # Closes the file.
    if _has_class_colors(layer):
        layer.saveNamedStyle(str(Path(path).with_suffix(".qml")))
    if not count:
        raise Failure(f"The layer {layer.name()!r} has no features, or none that are selected.")
    feedback.pushInfo(
        f"Using a copy of {count:,} of the features of {layer.name()!r}, as they are now in QGIS. "
        "An FID in a message counts those, from 0."
    )
    return path

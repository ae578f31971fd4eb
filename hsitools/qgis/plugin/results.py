"""How the layers that a run made are loaded."""

from __future__ import annotations

import sqlite3
from contextlib import closing
from typing import Any

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsPalettedRasterRenderer,
    QgsProcessingLayerPostProcessorInterface,
    QgsRendererCategory,
    QgsSymbol,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

_STYLISTS: list[Stylist] = []
"""QGIS keeps only the C++ half of each."""


class Stylist(QgsProcessingLayerPostProcessorInterface):
    """Rasters bring their colours and names with them. Polygons have them in their fields."""

    def postProcessLayer(self, layer: Any, context: Any, feedback: Any) -> None:
        # Processing does not look for a layer's own style.
        styled = layer.loadDefaultStyle()[1]
        if isinstance(layer, QgsVectorLayer):
            if not styled and {"class", "name", "color"} <= set(layer.fields().names()):
                layer.setRenderer(_by_class(layer))
        elif isinstance(palette := layer.renderer(), QgsPalettedRasterRenderer):
            # Older versions list nodata and every unused value too.
            classes = [entry for entry in palette.classes() if entry.color.alpha()]
            layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, classes))
        layer.triggerRepaint()


def _by_class(layer: Any) -> Any:
    field, categories = layer.fields().indexOf("class"), []
    for value in sorted(layer.uniqueValues(field)):
        feature = next(layer.getFeatures(f'"class" = {int(value)}'))
        symbol = QgsSymbol.defaultSymbol(layer.geometryType())
        symbol.setColor(QColor(feature["color"]))
        symbol.symbolLayer(0).setStrokeColor(QColor(feature["color"]).darker(130))
        categories.append(QgsRendererCategory(value, symbol, feature["name"]))
    return QgsCategorizedSymbolRenderer("class", categories)


def newest_layer(geopackage: str) -> str:
    """The source of the layer that was just written. The file keeps any others that it had."""
    with closing(sqlite3.connect(geopackage)) as database:
        tables = database.execute("SELECT table_name FROM gpkg_contents ORDER BY last_change DESC").fetchall()
    return f"{geopackage}|layername={tables[0][0]}" if len(tables) > 1 else geopackage


def load_styled(path: str, source: str, label: str, name: str, context: Any) -> None:
    """If QGIS is to load `path`, have it load `source`, and call it `name` rather than `label`."""
    if not context.willLoadLayerOnCompletion(path):
        return
    if source != path:
        loads = context.layersToLoadOnCompletion()
        loads[source] = loads.pop(path)
        context.setLayersToLoadOnCompletion(loads)
    details = context.layerToLoadOnCompletionDetails(source)
    if details.name == label:
        details.name = name
    _STYLISTS.append(Stylist())
    details.setPostProcessor(_STYLISTS[-1])

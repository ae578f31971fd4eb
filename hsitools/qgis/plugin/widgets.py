"""A command's parameters as QGIS's own, from which it makes dialogs, batch tables and models."""

from __future__ import annotations

import math
from collections.abc import Iterator
from html import escape
from typing import Any

from qgis import core

from .command import Command, Kind, Parameter

TITLES = {"raster": "raster", "text": "typed"}


def definitions(command: Command) -> Iterator[Any]:
    for parameter in command.parameters:
        for name, kind in parameter.widgets.items():
            label = parameter.label + ("" if name == parameter.name else f" ({TITLES[kind]})")
            definition = _definition(command, parameter, kind, name, label)
            definition.setHelp(escape(parameter.help, quote=False))
            if parameter.advanced or (kind == "text" and name != parameter.name):
                definition.setFlags(definition.flags() | definition.Flag.FlagAdvanced)
            yield definition


def _definition(command: Command, parameter: Parameter, kind: Kind, name: str, label: str) -> Any:
    default = parameter.default
    optional = default is None and not (parameter.required and len(parameter.kinds) == 1)
    if kind in ("scene", "raster"):
        return core.QgsProcessingParameterRasterLayer(name, label, optional=optional)
    if kind == "features":
        return core.QgsProcessingParameterFeatureSource(name, label, optional=optional)
    if kind in ("file", "folder"):
        behaviour = getattr(core.QgsProcessingParameterFile.Behavior, kind.capitalize())
        return core.QgsProcessingParameterFile(name, label, behaviour, "", default, optional)
    if kind == "field":
        layer = next(p.name for p in command.parameters if "features" in p.kinds and not p.advanced)
        return core.QgsProcessingParameterField(name, label, None, layer, optional=True)
    if kind == "flag":
        return core.QgsProcessingParameterBoolean(name, label, bool(default))
    if kind == "choice":
        default = None if default is None else str(default)
        return core.QgsProcessingParameterEnum(name, label, parameter.choices, False, default, optional, True)
    if kind in ("integer", "number"):
        return _number(parameter, kind, optional)
    if kind == "new raster":
        return core.QgsProcessingParameterRasterDestination(name, label, None, optional, not optional)
    if kind == "new features":
        geometry = core.QgsProcessing.SourceType.TypeVectorAnyGeometry
        return core.QgsProcessingParameterVectorDestination(
            name, label, geometry, None, optional, not optional
        )
    if kind == "new file":
        files = ";;".join(f"{suffix.upper()} files (*.{suffix})" for suffix in parameter.suffixes)
        return core.QgsProcessingParameterFileDestination(name, label, files, None, optional, not optional)
    label += " (one on each line)" * parameter.repeatable
    return core.QgsProcessingParameterString(name, label, default, parameter.repeatable, optional)


def _number(parameter: Parameter, kind: Kind, optional: bool) -> Any:
    types = core.QgsProcessingParameterNumber.Type
    number = core.QgsProcessingParameterNumber(
        parameter.name, parameter.label, types.Integer if kind == "integer" else types.Double
    )
    number.setDefaultValue(parameter.default)
    if optional:
        number.setFlags(number.flags() | number.Flag.FlagOptional)
    if parameter.least is not None:
        number.setMinimum(parameter.least)
    if parameter.most is not None:
        # Qt's spin box counts in 32 bits.
        number.setMaximum(min(parameter.most, 2**31 - 1) if kind == "integer" else parameter.most)
    if kind == "number" and 0 < abs(parameter.default) < 1e-3:
        # Its usual six decimals would round a small default to 0.
        decimals = 3 - math.floor(math.log10(abs(parameter.default)))
        number.setMetadata({"widget_wrapper": {"decimals": decimals}})
    return number

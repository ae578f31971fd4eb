"""One command of hsitools as a Processing algorithm."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

from qgis.core import (
    NULL,
    QgsApplication,
    QgsProcessingAlgorithm,
    QgsProcessingException,
    QgsProcessingOutputFile,
    QgsProperty,
)

from . import layers, results, widgets
from .command import Command, Failure, Kind, Parameter
from .program import Listener, Program

ARRAY_IN_A_FILE = re.compile(r'(?:NETCDF|HDF5|ZARR):"?(.+?)"?:/*([^:"]+)', re.IGNORECASE)


class Algorithm(QgsProcessingAlgorithm):
    def __init__(self, command: Command, program: Callable[[], Program]) -> None:
        super().__init__()
        self.command, self.program = command, program
        self.known = {parameter.name: parameter for parameter in command.parameters}

    def createInstance(self) -> Algorithm:
        return Algorithm(self.command, self.program)

    def name(self) -> str:
        return self.command.name

    def displayName(self) -> str:
        return self.command.name

    def group(self) -> str:
        return self.command.group

    def groupId(self) -> str:
        return re.sub(r"\W+", "", self.command.group.lower())

    def icon(self) -> Any:
        return self.provider().icon() if self.provider() else super().icon()

    def tags(self) -> list[str]:
        return ["hyperspectral", *re.findall(r"[\w-]{4,}", self.command.summary.lower())]

    def shortDescription(self) -> str:
        return escape(self.command.summary, quote=False)

    def shortHelpString(self) -> str:
        paragraphs = [escape(" ".join(text.split()), quote=False) for text in self.command.help.split("\n\n")]
        for parameter in sorted(self.command.parameters, key=lambda parameter: parameter.advanced):
            if parameter.help:
                paragraphs.append(f"<b>{parameter.label}</b>: {escape(parameter.help, quote=False)}")
        return "\n".join(paragraphs)

    def initAlgorithm(self, configuration: Any = None) -> None:
        for definition in widgets.definitions(self.command):
            self.addParameter(definition)
        if self.command.words[0] == "run":
            self.addOutput(QgsProcessingOutputFile("MODEL", "Model"))

    def checkParameterValues(self, parameters: dict[str, Any], context: Any) -> tuple[bool, str]:
        """hsitools judges the values. It reads files that QGIS does not, and says what is wrong."""
        for parameter in self.command.parameters:
            if parameter.required and not any(_listed(parameters.get(name)) for name in parameter.widgets):
                return False, f"{parameter.label} is needed. Give {' or '.join(parameter.widgets)}."
        return True, ""

    def processAlgorithm(self, parameters: dict[str, Any], context: Any, feedback: Any) -> dict[str, Any]:
        try:
            values = self._values(parameters, context, feedback)
            arguments = self.command.arguments(values)
            quoted = subprocess.list2cmdline if os.name == "nt" else shlex.join
            feedback.pushCommandInfo(quoted(["hsitools", *arguments]))
            log = Log(feedback)
            summary = self.program().run(arguments, log.cancelled, log)
            if summary is None:
                raise Failure("Cancelled.")
            if values.get("JSON"):
                Path(values["JSON"][0]).write_text("\n".join([*summary, ""]), "utf-8")
            else:
                log.remark("\n".join(summary))
        except (Failure, OSError) as failure:
            raise QgsProcessingException(str(failure)) from None
        return self._results(values, parameters, context)

    def _values(self, parameters: dict[str, Any], context: Any, feedback: Any) -> dict[str, list[str]]:
        values: dict[str, list[str]] = {name: [] for name in self.known}
        for parameter in self.command.parameters:
            for name, kind in parameter.widgets.items():
                for value in _listed(parameters.get(name)):
                    if isinstance(value, QgsProperty):
                        value = value.value(context.expressionContext())[0]
                    for one in _listed(value):
                        values[parameter.name] += self._texts(parameter, name, kind, one, context, feedback)
        for parameter in self.command.parameters:
            if parameter.kinds == ["scene"] and len(values[parameter.name]) == 1:
                layer = layers.layer_of(_listed(parameters[parameter.name])[0], context)
                self._describe_scene(values[parameter.name], layer, values, feedback)
        return values

    def _texts(
        self, parameter: Parameter, name: str, kind: Kind, value: Any, context: Any, feedback: Any
    ) -> list[str]:
        if kind == "new file":
            return [self.parameterAsFileOutput({name: value}, name, context)]
        if kind in ("new raster", "new features"):
            return [self.parameterAsOutputLayer({name: value}, name, context)]
        if kind != "text" and "features" in parameter.kinds:
            return [layers.labels_path(value, context, feedback)]
        if kind in ("scene", "raster"):
            return [layers.raster_path(value, context)]
        if kind == "flag":
            return [{"1": "true", "0": "false"}.get(str(value), str(value))]
        # The modeller's numbers are all floats.
        text = str(
            int(value) if isinstance(value, float) and value.is_integer() and kind != "number" else value
        )
        lines = text.split("\n") if parameter.repeatable else [text]
        return [line for line in lines if line.strip()]

    def _describe_scene(
        self, path: list[str], layer: Any, values: dict[str, list[str]], feedback: Any
    ) -> None:
        """Pass on what the layer says of the scene, where no option does."""
        if "VARIABLE" in values and (array := ARRAY_IN_A_FILE.fullmatch(path[0])):
            # Given the file, hsitools finds the wavelengths and the order of the axes, which GDAL would lose.
            # It also respells a group of HDF-EOS.
            name = array[2].replace("/Data_Fields/", "/Data Fields/")
            path[0], values["VARIABLE"] = array[1], values["VARIABLE"] or [name]
        if (
            values.get("CRS") == []
            and layer
            and layer.crs().isValid()
            and layer.crs() != layer.dataProvider().crs()
        ):
            code = layer.crs().authid()
            values["CRS"] = [code if code.startswith("EPSG:") else layer.crs().toWkt()]
            feedback.pushInfo(f"The layer {layer.name()!r} was given its CRS in QGIS, which is passed on.")

    def _results(
        self, values: dict[str, list[str]], parameters: dict[str, Any], context: Any
    ) -> dict[str, Any]:
        made = {}
        layer = layers.layer_of(_listed(parameters["INPUT"])[0], context)
        title = f"{layer.name() if layer else Path(values['INPUT'][0]).stem} {self.command.name}"
        for name, parameter in self.known.items():
            for path in values[name] if parameter.kinds[0].startswith("new ") else ():
                made[name] = results.newest_layer(path) if parameter.kinds == ["new features"] else path
                own = title if name == "OUTPUT" else f"{title} {parameter.label.lower()}"
                results.load_styled(path, made[name], parameter.label, own, context)
        if self.outputDefinition("MODEL") and (model := Path(made["OUTPUT"]).with_suffix(".model")).exists():
            made["MODEL"] = str(model)
        return made


class Log(Listener):
    """QGIS's log shows these as text. Only the label of its progress bar would take them for HTML."""

    def __init__(self, feedback: Any) -> None:
        self.feedback, self.description = feedback, ""

    def cancelled(self) -> bool:
        if QgsApplication.platform() == "qgis_process":
            # It learns of Ctrl-C by an event, on the thread that this run holds.
            QgsApplication.processEvents()
        return self.feedback.isCanceled()

    def progress(self, description: str, percent: int) -> None:
        if description == "Scenes":  # An algorithm has one.
            return
        if description != self.description:
            self.description = description
            self.feedback.setProgressText(description.replace("<", "‹"))
        self.feedback.setProgress(percent)

    def warning(self, text: str) -> None:
        self.feedback.pushWarning(text)

    def remark(self, text: str) -> None:
        if QgsApplication.platform() == "desktop":
            # Its log is a web page, which would close up the columns of a table.
            text = re.sub(r"  +", lambda gap: "\N{NO-BREAK SPACE}" * len(gap[0]), text)
        self.feedback.pushConsoleInfo(text)


def _listed(value: Any) -> list[Any]:
    """The values that were given: none, one or several."""
    values = value if isinstance(value, (list, tuple)) else [value]
    return [one for one in values if not (one is None or one is NULL or one == NULL or one == "")]

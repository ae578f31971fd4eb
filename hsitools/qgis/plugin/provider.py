"""The plugin, and its entry in the Processing Toolbox."""

from __future__ import annotations

from pathlib import Path

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsApplication, QgsMessageLog, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from .algorithm import Algorithm
from .catalogue import FILE, Catalogue
from .command import Failure
from .program import Program

HERE = Path(__file__).parent
SETTING = "HSITOOLS_PROGRAM"


def program() -> Program:
    return Program.load(HERE, (ProcessingConfig.getSetting(SETTING) or "").strip())


class Plugin:
    def __init__(self) -> None:
        self.provider: Provider | None = None

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()

    def unload(self) -> None:
        QgsApplication.processingRegistry().removeProvider("hsitools")
        self.provider = None


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "hsitools"

    def name(self) -> str:
        return "hsitools"

    def icon(self) -> QIcon:
        return QIcon(self.svgIconPath())

    def svgIconPath(self) -> str:
        return str(HERE / "icon.svg")

    def load(self) -> bool:
        label = "Python that has hsitools (empty: the one that made this plugin)"
        setting = Setting(self.name(), SETTING, label, "", valuetype=Setting.FILE)
        setting.read()
        ProcessingConfig.settingIcons[self.name()] = self.icon()
        ProcessingConfig.addSetting(setting)
        self.refreshAlgorithms()
        return True

    def unload(self) -> None:
        ProcessingConfig.settings.pop(SETTING, None)

    def loadAlgorithms(self) -> None:
        """Where hsitools is gone the algorithms stay, so that models open, and a run says what to mend."""
        catalogue = Catalogue.from_json((HERE / FILE).read_bytes())
        try:
            catalogue = catalogue.refreshed(program(), HERE / FILE)
        except Failure as failure:
            QgsMessageLog.logMessage(str(failure), "hsitools")
        for command in catalogue.commands:
            self.addAlgorithm(Algorithm(command, program))

    def supportsNonFileBasedOutput(self) -> bool:
        return False

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return ["gpkg"]

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        """What QGIS 4 asks instead."""
        return [("GTiff", suffix) for suffix in self.supportedOutputRasterLayerExtensions()]

import zipfile
from pathlib import Path

import pytest


@pytest.fixture
def plugin(cli, tmp_path):
    """Makes the plugin when called, and unpacks it as QGIS does. Returns its folder."""

    def make():
        cli("qgis-plugin --overwrite")
        plugins = Path(tmp_path, "home", "profiles", "default", "python", "plugins")
        with zipfile.ZipFile("hsitools.zip") as archive:
            archive.extractall(plugins)
        return plugins / "hsitools"

    return make

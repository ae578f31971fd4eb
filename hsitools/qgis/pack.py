"""`hsitools qgis-plugin`: the plugin's code, with a record of this environment and of what it offers."""

from __future__ import annotations

import os
import sys
import zipfile
from dataclasses import asdict
from importlib.resources import files
from json import dumps
from pathlib import Path

import click

from hsitools import __version__
from hsitools.contract.registry import registry
from hsitools.errors import HsiError
from hsitools.io.files.atomic import PathLike, check_output, replacing
from hsitools.qgis.describe import describe
from hsitools.qgis.plugin import catalogue, program
from hsitools.qgis.plugin.command import Command


def write_plugin(main: click.Group, output: PathLike, overwrite: bool = False) -> list[Command]:
    """Write a zip for QGIS's "Install from ZIP", with an algorithm for each command that is returned."""
    if Path(output).suffix.lower() != ".zip":
        raise HsiError(f"Cannot write {output}: a QGIS plugin is a zip file. Give a name that ends in .zip.")
    check_output(output, overwrite)
    commands = list(describe(main))
    members = {
        file.name: file.read_text("utf-8")
        for file in files("hsitools.qgis.plugin").iterdir()
        if file.name.endswith((".py", ".txt", ".svg"))
    }
    members["metadata.txt"] += f"version={__version__}\n"
    members[program.FILE] = dumps(asdict(program.Program.this_one()), indent=1)
    members[catalogue.FILE] = catalogue.Catalogue.of(commands, _installation()).to_json()
    with replacing(output) as temporary, zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in sorted(members.items()):
            archive.writestr(f"{catalogue.FOLDER}/{name}", text)
    return commands


def _installation() -> list[str]:
    """What changes when a package is installed or removed, or the options of a method are edited."""
    packages = {"hsitools", *(plugin.module.partition(".")[0] for plugin in registry().plugins)}
    modules = [module for name, module in sys.modules.items() if name.partition(".")[0] in packages]
    paths = [*sys.path, *(getattr(module, "__file__", None) for module in modules)]
    return [os.path.abspath(path) for path in paths if path]  # noqa: PTH100

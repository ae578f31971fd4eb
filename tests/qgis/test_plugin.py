"""What can be tested without QGIS: the zip, the descriptions and the arguments."""

import ast
import configparser
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import click
import pytest

from hsitools import __version__
from hsitools.cli import main
from hsitools.contract.registry import registry
from hsitools.qgis.describe import describe
from hsitools.qgis.plugin.catalogue import FILE, Catalogue
from hsitools.qgis.plugin.command import Failure
from hsitools.qgis.plugin.program import Program

METHOD = """
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
import hsitools

@dataclass(frozen=True)
class Options:
    scale: float = hsitools.option(2e-8, "Its own, in place of the core's.", above=0)
    order: Literal[2, 4] = hsitools.option(4, "Which.")
    table: Path | None = hsitools.option(None, "Numbers for polygons.")
    words: tuple[str, ...] = hsitools.option(("a", "b"), "Some words.")
    input: str = hsitools.option("raw", "Named as QGIS names the scene.")
    quick: bool = hsitools.option(True, "Hurry.")

@hsitools.hookimpl
def hsitools_methods():
    return [hsitools.Method(name, "Test.", "cluster", "other:fit", Options) for name in ("other", "apply")]
"""


def described():
    return {command.name: command for command in describe(main)}


def kinds(command):
    return {name: kind for parameter in command.parameters for name, kind in parameter.widgets.items()}


def parsed(command, **values):
    """What the real command makes of the arguments."""
    arguments, found = command.arguments({name: [*given] for name, given in values.items()}), main
    for word in command.words:
        found = found.get_command(click.Context(main), word)
    return found.make_context("", arguments[len(command.words) :]).params


def test_the_zip_holds_one_folder_that_qgis_s_python_can_run(cli):
    assert "Install from ZIP" in cli("qgis-plugin").output
    with zipfile.ZipFile("hsitools.zip") as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    assert {name.rpartition("/")[0] for name in members} == {"hsitools"}
    (metadata := configparser.ConfigParser()).read_string(members["hsitools/metadata.txt"])
    general = metadata["general"]
    assert (general["version"], general["hasProcessingProvider"]) == (__version__, "yes")
    assert f"hsitools/{general['icon']}" in members
    for name in [name for name in members if name.endswith(".py")]:
        for node in ast.walk(ast.parse(members[name], feature_version=(3, 9))):
            if isinstance(node, ast.ImportFrom) and node.level:
                modules = [node.module] if node.module else [alias.name for alias in node.names]
                assert node.level == 1 and all(f"hsitools/{module}.py" in members for module in modules)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None) or node.names[0].name
                assert module.partition(".")[0] in {*sys.stdlib_module_names, "qgis", "processing"}


def test_another_file_is_not_replaced_unasked(cli):
    Path("hsitools.zip").write_text("mine")
    assert "--overwrite" in cli("qgis-plugin", 1).output
    assert "ends in .zip" in cli("qgis-plugin -o plugin.tar", 1).output
    assert Path("hsitools.zip").read_text() == "mine"


def test_no_password_is_recorded(plugin, monkeypatch):
    for name in ("AWS_SECRET_ACCESS_KEY", "GDAL_HTTP_USERPWD", "HF_TOKEN"):
        monkeypatch.setenv(name, "open-sesame")
    assert not [file for file in plugin().iterdir() if "open-sesame" in file.read_text("utf-8")]


def test_every_method_and_every_command_on_a_map_is_offered():
    commands = described()
    assert set(commands) >= {*registry().methods, "apply", "relabel", "vectorize", "evaluate", "legend"}
    assert not set(commands) & {"run", "view", "sample", "cache", "qgis-plugin"}
    for command in commands.values():
        names = [name for parameter in command.parameters for name in parameter.widgets]
        assert len(set(names)) == len(names) and kinds(command)["INPUT"] in ("scene", "raster")


def test_files_are_told_apart_by_what_they_hold_and_whether_they_are_written():
    commands = described()
    assert kinds(commands["svm"]).items() >= {
        ("INPUT", "scene"), ("LABELS", "features"), ("LABELS_RASTER", "raster"), ("LABEL_FIELD", "field"),
        ("LIBRARY", "file"), ("MASK", "features"), ("MASK_TEXT", "text"), ("LEGEND", "file"),
        ("COST", "number"), ("CENTRES", "integer"), ("NODATA", "text"), ("VALIDATE", "flag"),
        ("LEVEL", "choice"), ("CACHE_DIR", "folder"),
    }  # fmt: skip
    assert "LABELS" not in kinds(commands["kmeans"]) and "CLUSTERS" not in kinds(commands["svm"])
    assert kinds(commands["sam"])["LABEL_FIELD"] == "text"
    assert kinds(commands["apply"])["MODEL"] == "file"
    assert kinds(commands["evaluate"])["TRUTH"] == "features"
    assert kinds(commands["vectorize"])["OUTPUT"] == kinds(commands["points"])["OUTPUT"] == "new features"
    assert kinds(commands["relabel"])["PAINT"] == "features"
    # A new option that writes a file has to say which format, or its dialog could not name one.
    assert all(p.suffixes for c in commands.values() for p in c.parameters if p.kinds == ["new file"])
    assert kinds(commands["legend"])["OUTPUT"] == "new file"
    written = {name: kind for name, kind in kinds(commands["unmix"]).items() if kind.startswith("new ")}
    assert written == {"OUTPUT": "new raster"} | dict.fromkeys(("REPORT", "JSON", "ENDMEMBERS"), "new file")
    assert kinds(commands["svm"])["CONFIDENCE"] == kinds(commands["svm"])["MEMBERSHIPS"] == "new raster"


def test_a_dialog_left_as_it_opens_gives_every_option_its_default():
    for command in described().values():
        needed = {p.name: ["x"] for p in command.parameters if p.required}
        shown = {p.name: str(p.default).split("\n") for p in command.parameters if p.default is not None}
        assert command.arguments(shown | needed) == command.arguments(needed)
        parsed(command, **needed)


def test_values_reach_the_command_as_they_are():
    commands = described()
    awkward = ["-R800", "--help", 'é "x" = $(y); R1 > 2 & z', "--"]
    given = parsed(
        commands["index"], INPUT=["-a b.tif"], OUTPUT=["-o.tif"], FORMULA=awkward, NODATA=["-3.4e38"]
    )
    assert (given["scenes"], given["output"], given["nodata"]) == (("-a b.tif",), "-o.tif", -3.4e38)
    assert list(given["formula"]) == awkward
    values = {"VALIDATE": ["False"], "SPATIAL": ["true"], "OVERWRITE": ["false"], "LEVEL": ["false"]}
    given = parsed(commands["svm"], INPUT="a", OUTPUT="b", LABELS="cd", JSON="e", **values)
    assert [given[name.lower()] for name in values] == [False, True, False, False]
    assert given["labels"] == ["c", "d"] and given["as_json"]
    given = parsed(commands["apply"], INPUT="a", MODEL="m", OUTPUT="b")
    assert (given["model"], given["scenes"]) == ("m", ("a",))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"OUTPUT": []}, "Output is needed"),
        ({"MASK": ["a.gpkg", "b.tif"]}, "Give one MASK or MASK_RASTER or MASK_TEXT"),
        ({"CACHE": ["never"]}, "CACHE must be true or false, not 'never'"),
    ],
)
def test_values_that_make_no_command_are_refused(values, message):
    with pytest.raises(Failure, match=message):
        described()["kmeans"].arguments({"INPUT": ["a"], "OUTPUT": ["b"]} | values)


def test_another_package_s_method_has_its_own_options(install):
    install("other", METHOD)
    commands = described()
    assert (commands["apply"].words, commands["run-apply"].words) == (["apply"], ["run", "apply"])
    own = {parameter.name: parameter for parameter in commands["other"].parameters}
    assert (own["SCALE"].default, own["SCALE"].least, own["SCALE"].advanced) == (2e-8, 0, False)
    assert (own["ORDER"].choices, own["TABLE"].kinds) == (["2", "4"], ["file"])
    given = parsed(
        commands["other"], INPUT="a", OUTPUT="b", ORDER="2", WORDS="a", QUICK=["false"], INPUT_OPTION="c"
    )
    assert (given["order"], given["words"], given["quick"], given["input"]) == (2, ("a",), False, "c")


def test_hsitools_is_asked_for_its_methods_only_after_something_is_installed(install, plugin):
    install("first", "")
    folder = plugin()
    program, before = Program.load(folder), Catalogue.from_json((folder / FILE).read_bytes())
    assert before.refreshed(program, folder / FILE) is before
    install("other", METHOD)
    after = before.refreshed(program, folder / FILE)
    assert {c.name for c in after.commands} - {c.name for c in before.commands} == {"other", "run-apply"}
    kept = Catalogue.from_json((folder / FILE).read_bytes())
    assert kept == after and kept.refreshed(program, folder / FILE) is kept
    with pytest.raises(Failure, match="Cannot start"):
        kept.refreshed(replace(program, path="gone/python"), folder / FILE)


def test_a_catalogue_of_another_version_asks_for_a_new_plugin():
    with pytest.raises(Failure, match="hsitools qgis-plugin"):
        Catalogue.from_json(b'{"format": 2}')

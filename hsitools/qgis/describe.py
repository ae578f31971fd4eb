"""What QGIS's dialogs are made from: the commands' own options, with their types and help."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, replace

import click

from hsitools.contract.method import Option, describe_options
from hsitools.contract.registry import registry
from hsitools.contract.task import TASKS
from hsitools.engine.settings import Settings
from hsitools.fitting.options import FitOptions
from hsitools.io.scenes.inputs import Inputs
from hsitools.qgis.plugin.command import Command, Kind, Parameter

INTERACTIVE = ("view",)
ADVANCED = {field.name for field in (*fields(Inputs), *fields(Settings))} - {"adapt"}
ADVANCED |= {"per_scene", "legend", "seed", "json"}
ONLY_IN_A_SHELL = re.compile(
    r"; for several scenes, a folder| \[default: (here|MAP_\S+)]| May be given several times\."
)
FORMATS = {"CSV": "csv", "GeoPackage": "gpkg", "HTML": "html", "JSON": "json"}
WRITES = re.compile(r"^(also )?write\b|\bto write\b", re.IGNORECASE)


def describe(main: click.Group) -> Iterator[Command]:
    """Every command that works on a scene or a map, and every installed method."""
    context = click.Context(main)
    commands = {name: main.get_command(context, name) for name in main.list_commands(context)}
    core = {option.name: option for options in (FitOptions, Settings) for option in describe_options(options)}
    for name, command in commands.items():
        if command and name not in INTERACTIVE and any(map(_is_input, command.params)):
            yield _command(command, [name], "Scenes, maps and models", core, {})
    run = commands["run"]
    assert isinstance(run, click.Group)
    for name, method in registry().methods.items():
        own = {option.name: option for option in describe_options(method.options)}
        group = f"A method that {TASKS[method.task].summary}"
        if command := run.get_command(context, name):
            described = _command(command, ["run", name], group, core, own)
            yield replace(described, name=f"run-{name}") if name in commands else described


def _command(
    command: click.Command,
    words: list[str],
    group: str,
    core: Mapping[str, Option],
    own: Mapping[str, Option],
) -> Command:
    first = next(filter(_is_input, command.params))
    parameters = []
    order = ["labels", "label_field", "library", "clusters", *own] if words[0] == "run" else []
    ranks = {name: rank for rank, name in enumerate(order, 1)} | {"overwrite": len(order) + 2}

    def rank(param: click.Parameter) -> int:
        return 0 if isinstance(param, click.Argument) else ranks.get(param.name or "", len(order) + 1)

    for param in sorted(command.params, key=rank):
        if param.name != "quiet" and not getattr(param, "hidden", False):
            option = own.get(param.name or "") or core.get(param.name or "")
            parameter = _parameter(param, option.limits if option else {}, param.name in own)
            if param is first or parameter.name == "INPUT":
                parameter = replace(parameter, name="INPUT" if param is first else "INPUT_OPTION")
            parameters.append(parameter)
    if not any("features" in parameter.kinds and not parameter.advanced for parameter in parameters):
        parameters = [replace(p, kinds=["text"]) if "field" in p.kinds else p for p in parameters]
    return Command(words[-1], words, group, inspect.cleandoc(command.help or ""), parameters)


def _is_input(param: click.Parameter) -> bool:
    return isinstance(param, click.Argument) and _metavar(param) in ("SCENE", "MAP")


def _metavar(param: click.Parameter) -> str:
    """`[LEGEND.csv]` is LEGEND, and `SCENE...` is SCENE."""
    return (param.metavar or (param.name or "").upper()).strip("[]").partition(".")[0]


def _parameter(param: click.Parameter, limits: Mapping[str, float], own: bool) -> Parameter:
    about = param.to_info_dict()
    flag = max(param.opts, key=len) if isinstance(param, click.Option) else ""
    name = flag.lstrip("-").replace("-", "_") if flag else _metavar(param).lower()
    text, default = " ".join((about.get("help") or "").split()), about["default"]
    kinds, choices = _kinds(param, name, text, default, own), getattr(param.type, "choices", ())
    if name == "json":
        kinds, default, text = ["new file"], None, "Save the summary as JSON, in place of showing it."
    suffixes = _suffixes(text, name) if kinds == ["new file"] else []
    if "tif" in suffixes or "gpkg" in suffixes:
        kinds = ["new raster" if "tif" in suffixes else "new features"]
    if isinstance(default, tuple):
        default = "\n".join(map(str, default)) or None
    return Parameter(
        name=name.upper(),
        label=name.replace("_", " ").capitalize().replace("Crs", "CRS").replace("Json", "JSON"),
        help=ONLY_IN_A_SHELL.sub("", text),
        kinds=kinds,
        flag=flag,
        opposite=next(iter(param.secondary_opts), "") if flag else "",
        default=default if isinstance(default, bool | int | float | None) else str(default),
        choices=[str(choice) for choice in choices] or ["true", "false"] * (kinds == ["choice"]),
        least=limits.get("at_least", limits.get("above")),
        most=limits.get("at_most", limits.get("below")),
        suffixes=suffixes,
        # QGIS has no current folder worth writing in.
        required=param.required or (name == "output" and "[default:" in text),
        repeatable=param.multiple or param.nargs == -1,
        advanced=name in ADVANCED and bool(flag) and not own,
    )


def _kinds(param: click.Parameter, name: str, text: str, default: object, own: bool) -> list[Kind]:
    """The widgets that can give a value. What a file holds is told by the words of its help."""
    metavar = _metavar(param) if param.metavar or isinstance(param, click.Argument) else ""
    if getattr(param, "is_flag", False):
        return ["choice" if param.secondary_opts and default is None else "flag"]
    if metavar in ("SCENE", "MAP"):
        return ["scene" if name == "scene" else "raster"]
    if metavar == "TRUTH":
        return ["features", "raster"]
    if metavar in ("FILE", "PATH", "MODEL", "LEGEND") or isinstance(param.type, click.Path):
        if WRITES.search(text) or (name in ("output", "report") and not own):
            return ["new file"]
        # A method reads its own files, in ways that are not known here.
        if own or not re.search(r"polygons|points|vector", text):
            return ["folder" if re.match(r"(?i)(an? |the )?folder", text) else "file"]
        others: dict[Kind, str] = {"raster": "raster", "text": 'where "'}
        return ["features", *(kind for kind, word in others.items() if word in text)]
    if param.multiple:
        return ["text"]
    if isinstance(param.type, click.Choice):
        return ["choice"]
    if isinstance(param.type, click.types.IntParamType):
        return ["integer"]
    # With no default there is no telling the size: a spin box has no room for -3.4e38, nor for 2.75e-5.
    if isinstance(param.type, click.types.FloatParamType) and default is not None:
        return ["number"]
    return ["field", "text"] if name.endswith("field") and not own else ["text"]


def _suffixes(text: str, name: str) -> list[str]:
    """Of a file that is written: those in its help, or those of the formats that it names, or a map's."""
    spelt = re.findall(r"(?<![\w.])\.([a-z]{2,4})\b", text)
    return spelt or [FORMATS[word] for word in FORMATS if word in text] or ["tif"] * (name == "output")

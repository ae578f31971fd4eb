import ast
import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import hsitools
from hsitools import hookspecs
from hsitools.contract.registry import CORE_OPTIONS, HOOKS, registry
from hsitools.contract.task import TASKS
from hsitools.stages import Linear
from hsitools.testing import synthetic_scene

ROOT = Path(__file__).parents[2]
PUBLIC = ("hsitools", "hsitools.stages", "hsitools.io.readers")

HOOK = """
from dataclasses import dataclass
from hsitools import Method, hookimpl, option

@dataclass(frozen=True)
class Options:
    {field}: int = option(1, "")

@hookimpl
def {hook}:
    return [Method({name!r}, "", "cluster", "broken:fit", Options)]
"""


def plugin(hook="hsitools_methods()", name="broken", field="size"):
    return HOOK.format(hook=hook, name=name, field=field)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import no_such_library", "No module named 'no_such_library'"),
        ("raise SystemExit('goodbye')", "goodbye"),
        (plugin(hook="hsitools_method()"), "there is no hook hsitools_method."),
        (plugin(hook="hsitools_methods(extra)"), "extra"),
        (plugin().replace("@hookimpl", ""), "@hsitools.hookimpl"),
        (plugin(name="kmeans"), "already taken"),
        (plugin(field="seed"), "--seed is an option of the core"),
        (plugin().replace("[Method", "[1, Method"), "list of hsitools.Method"),
        (plugin() + "HSITOOLS_CONTRACT = 99", "Upgrade hsitools"),
    ],
)
def test_a_broken_plugin_says_why_and_stops_no_other(install, cli, source, words):
    install("broken", source)
    synthetic_scene().write("scene.tif")
    assert words in cli("plugins").stdout
    assert words in cli("run broken scene.tif", status=1).stderr
    cli("run kmeans scene.tif -k 4")


def test_a_method_whose_fit_does_not_import_says_so(install, cli):
    install("broken", plugin().replace("broken:fit", "no_such_module:fit"))
    synthetic_scene().write("scene.tif")
    assert "no_such_module" in cli("run broken scene.tif", status=1).stderr


def test_a_reader_that_crashes_stops_no_scene(install, cli):
    install(
        "broken", "import hsitools\n@hsitools.hookimpl\ndef hsitools_open(path):\n    import no_such_library"
    )
    synthetic_scene().write("scene.tif")
    assert "no_such_library" in cli("run kmeans scene.tif -k 4").stderr


def test_a_reader_that_crashes_on_its_own_kind_of_file_stops_that_scene_alone(install, cli):
    hook = "def hsitools_open(path):\n    if path.endswith('_L2.tif'):\n        return {}['gain']"
    install("sensor", f"import hsitools\n@hsitools.hookimpl\n{hook}")
    for name in ("a_L2.tif", "b.tif"):
        synthetic_scene().write(name)
    assert "failed: KeyError: 'gain'" in cli("info a_L2.tif", status=1).stderr
    assert not cli("info b.tif").stderr


def test_a_stage_that_could_not_be_saved_is_refused_with_the_reason():
    with pytest.raises(hsitools.HsiError, match="'linear' is taken"):
        type("Twin", (hsitools.Stage,), {"name": "linear"})
    with pytest.raises(hsitools.HsiError, match="`net`"):
        Linear(net=torch.nn.Linear(2, 2))


def test_a_method_s_option_takes_the_place_of_any_of_the_core_s_that_is_not_reserved(install, cli):
    from hsitools.cli.run import method_command

    commands = [method_command(hsitools.Method("bare", "", task, "bare:fit")) for task in TASKS]
    free = {parameter.name for command in commands for parameter in command.params} - CORE_OPTIONS
    assert {"library", "keep_fill"} <= free
    fields = ": int = 1\n    ".join(sorted(free))
    fit = "def fit(data, options):\n    raise HsiError(str(set(vars(options).values())))"
    install("broken", f"from hsitools import HsiError\n{plugin(field=fields)}\n{fit}")
    synthetic_scene().write("scene.tif")
    given = " ".join(f"--{name.replace('_', '-')} 7" for name in free)
    assert "{7}" in cli(f"run broken scene.tif {given}", status=1).stderr


def imports(folder):
    for file in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((alias.name, None) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((node.module or "", alias.name) for alias in node.names)


def test_the_core_never_imports_a_plugin():
    assert not [module for module, _ in imports(ROOT / "hsitools") if module.startswith("hsitools_")]


@pytest.mark.parametrize("folder", sorted(ROOT.glob("plugins/hsitools_*")), ids=lambda folder: folder.name)
def test_a_bundled_plugin_uses_only_public_names(folder):
    for module, name in imports(folder):
        if module.startswith("hsitools") and module.partition(".")[0] != folder.name:
            assert module in PUBLIC
            assert name is None or name in importlib.import_module(module).__all__


def test_every_public_name_resolves_and_every_hook_has_docs():
    assert all(
        getattr(hsitools, name).__module__.startswith(("hsitools", "pluggy")) for name in hsitools.__all__
    )
    assert all(getattr(hookspecs, hook).__doc__ for hook in HOOKS)
    assert not [plugin.failure for plugin in registry().plugins if plugin.failure]


def test_a_new_plugin_installs_runs_and_passes_its_own_tests(cli, tmp_path):
    cli("new-plugin my-angles")
    cli("new-plugin my-values --values")
    assert "exists" in cli("new-plugin my-angles", status=1).stderr
    assert "taken" in cli("new-plugin kmeans", status=1).stderr
    assert "lower-case" in cli("new-plugin ../Up", status=2).stderr

    def python(line):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), *sys.path])}
        result = subprocess.run(
            [sys.executable, "-m", *line.split()], env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    python("pip install --no-deps --no-index --no-build-isolation --target site ./my-angles ./my-values")
    assert "--sharpness FLOAT" in python("hsitools run my-angles --help")
    assert "18 passed" in python("pytest my-angles/tests my-values/tests")

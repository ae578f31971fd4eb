"""The process that the plugin starts. A module named hsitools stands in where a test needs a certain act."""

import json
import os
import sys
import venv
from pathlib import Path

import psutil
import pytest

from hsitools.engine.progress import Bars
from hsitools.qgis.plugin import program as programs
from hsitools.qgis.plugin.command import Failure
from hsitools.qgis.plugin.program import Listener, Program
from hsitools.testing.scenes import synthetic_scene

OF_QGIS = ("PYTHONHOME", "PYTHONPATH", "GDAL_DATA", "GDAL_DRIVER_PATH", "PROJ_LIB", "PROJ_DATA", "PATH")
OF_QGIS += ("LD_LIBRARY_PATH", "DYLD_FRAMEWORK_PATH", "QT_PLUGIN_PATH")


class Heard(Listener):
    def __init__(self):
        self.steps, self.warnings, self.remarks = [], [], []

    def progress(self, description, percent):
        self.steps.append((description, percent))

    def warning(self, text):
        self.warnings.append(text)

    def remark(self, text):
        self.remarks.append(text)


def acting(source):
    Path("site").mkdir()
    Path("site/hsitools.py").write_text(source, "utf-8")
    return Program(sys.executable, {"PYTHONPATH": str(Path("site").absolute())})


def test_none_of_qgis_s_installation_reaches_it_but_the_user_s_settings_do(monkeypatch):
    program = acting("import json, os; print(json.dumps(dict(os.environ)))")
    program.variables.update(PROJ_DATA="own", HSITOOLS_CACHE_DIR="old", HSITOOLS_CACHE_SIZE="1GB")
    Path("hsitools.py").write_text("raise SystemExit('a file in the current folder')")
    for name in OF_QGIS:
        monkeypatch.setenv(name, "in-qgis")
    monkeypatch.setenv("GDAL_HTTP_PROXY", "proxy")
    monkeypatch.setenv("HSITOOLS_CACHE_DIR", "new")
    seen = json.loads(program.run([], bool)[0])
    assert not [name for name in seen if "in-qgis" in seen[name]]
    names = ("PROJ_DATA", "GDAL_HTTP_PROXY", "HSITOOLS_CACHE_DIR", "HSITOOLS_CACHE_SIZE")
    assert [seen[name] for name in names] == ["own", "proxy", "new", "1GB"]


def test_another_python_gets_nothing_of_the_recorded_one_s_installation(plugin, monkeypatch):
    monkeypatch.setenv("GDAL_DATA", "recorded")
    folder = plugin()
    assert Program.load(folder).environment()["GDAL_DATA"] == "recorded"
    assert "GDAL_DATA" not in Program.load(folder, "other/python").environment()


def test_a_real_run_tells_its_progress_and_its_summary():
    # On Windows, click would take this name for a pattern that the other file matches.
    synthetic_scene().write("scene[1].tif")
    Path("scene1.tif").touch()
    heard, arguments = Heard(), ["convert", "--output=é 水.hdr", "--", "scene[1].tif"]
    assert Program.this_one().run(arguments, bool, heard)[-1].startswith("Wrote é 水.")
    assert (heard.steps[0][1], heard.steps[-1][1], heard.remarks) == (0, 100, [])


@pytest.mark.parametrize("wanted", [True, False])
def test_progress_is_one_line_for_each_percent_unless_the_run_is_quiet(wanted, monkeypatch, capsys):
    monkeypatch.setenv("HSITOOLS_PROGRESS", "lines")
    with Bars(wanted).bar("a\nb", 1234) as advance:
        for _ in range(1234):
            advance()
    assert capsys.readouterr().err.splitlines() == [f"Progress: {n}% a\\nb" for n in range(101)] * wanted


def test_an_error_is_the_command_s_own_line():
    heard = Heard()
    with pytest.raises(Failure, match=r"^Invalid value for '--sieve': '<b>' is not a valid integer\.$"):
        Program.this_one().run(["relabel", "--sieve=<b>", "--output=b.tif", "--", "a.tif"], bool, heard)
    assert heard.remarks == []


def test_a_crash_keeps_its_traceback_and_the_warnings_before_it():
    heard, program = Heard(), acting("import sys; print('Warning: odd', file=sys.stderr); 1 / 0")
    with pytest.raises(Failure, match=r"status 1\. ZeroDivisionError"):
        program.run([], bool, heard)
    assert heard.warnings == ["odd"] and heard.remarks[0].startswith("Traceback")


@pytest.mark.parametrize("path", ["moved/bin/python", "hsitools.bat", "bare"])
def test_an_environment_that_is_gone_names_the_setting(path):
    if path == "bare":
        venv.create("bare", symlinks=os.name != "nt")
        path = "bare/Scripts/python.exe" if os.name == "nt" else "bare/bin/python"
    with pytest.raises(Failure, match="Settings > Options > Processing > Providers > hsitools") as failure:
        Program(str(Path(path).absolute()), {}).run(["--version"], bool)
    assert str(Path(path)) in str(failure.value)


@pytest.mark.skipif(os.name == "nt" and "WINEPREFIX" in os.environ, reason="Wine's taskkill has no /T")
def test_cancel_ends_every_process_even_those_that_do_not_listen(monkeypatch):
    monkeypatch.setattr(programs, "GRACE", 0.1)
    program = acting(
        "import os, signal, subprocess, sys\n"
        "signal.signal(signal.SIGINT, signal.SIG_IGN)\n"
        "child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)'])\n"
        "print(os.getpid(), child.pid, file=sys.stderr)\n"
        "child.wait()"
    )
    heard, processes = Heard(), []

    def cancelled():
        processes.extend(psutil.Process(int(pid)) for line in heard.remarks for pid in line.split())
        return bool(processes)

    assert program.run([], cancelled, heard) is None
    # An orphan that has ended may wait for ever to be reaped.
    left = psutil.wait_procs(processes, timeout=1)[1]
    assert len(processes) == 2 and all(process.status() == psutil.STATUS_ZOMBIE for process in left)

import subprocess
import sys

SCRIPT = """
import importlib, logging, pkgutil, sys, warnings

def refuse(owner, name):
    original = getattr(owner, name)
    def watched(*arguments, **options):
        if sys._getframe(1).f_globals["__name__"].startswith("hsitools"):
            print(sys._getframe(1).f_globals["__name__"], name)
        return original(*arguments, **options)
    setattr(owner, name, watched)

for name in ("filterwarnings", "simplefilter"):
    refuse(warnings, name)
for name in ("addFilter", "addHandler", "setLevel"):
    refuse(logging.Logger, name)
import hsitools
for module in pkgutil.walk_packages(hsitools.__path__, "hsitools."):
    if not module.name.startswith("hsitools.qgis.plugin."):  # These need QGIS's Python.
        importlib.import_module(module.name)
"""


def test_no_module_changes_a_warning_filter_or_a_logger_on_import():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True) == ""

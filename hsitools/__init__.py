"""Turn georeferenced hyperspectral scenes into maps.

Names are imported on first use, so that a plugin's `__init__` and `--help` stay light.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from hsitools.errors import HsiError as HsiError
    from hsitools.errors import OptionError as OptionError
    from hsitools.fitting.data import FitData as FitData
    from hsitools.fitting.fit import fit as fit
    from hsitools.grid import Grid as Grid
    from hsitools.grid import Window as Window
    from hsitools.hookspecs import hookimpl as hookimpl
    from hsitools.io.cube import open_cube as open_cube
    from hsitools.io.describe import info as info
    from hsitools.io.scene import Scene as Scene
    from hsitools.jobs.features import write_features as write_features
    from hsitools.jobs.run import apply as apply
    from hsitools.jobs.run import run as run
    from hsitools.legend import Legend as Legend
    from hsitools.maps.accuracy import evaluate as evaluate
    from hsitools.maps.plot import plot as plot
    from hsitools.maps.relabel import relabel as relabel
    from hsitools.maps.table import write_legend as write_legend
    from hsitools.maps.vectorize import vectorize as vectorize
    from hsitools.maps.write import write_map as write_map
    from hsitools.method import Method as Method
    from hsitools.method import option as option
    from hsitools.model import Model as Model
    from hsitools.model import load_model as load_model
    from hsitools.sample import write_sample as write_sample
    from hsitools.stage import NumpyStage as NumpyStage
    from hsitools.stage import Stage as Stage

_HOMES = {
    "FitData": "fitting.data",
    "Grid": "grid",
    "HsiError": "errors",
    "Legend": "legend",
    "Method": "method",
    "Model": "model",
    "NumpyStage": "stage",
    "OptionError": "errors",
    "Scene": "io.scene",
    "Stage": "stage",
    "Window": "grid",
    "apply": "jobs.run",
    "evaluate": "maps.accuracy",
    "fit": "fitting.fit",
    "hookimpl": "hookspecs",
    "info": "io.describe",
    "load_model": "model",
    "open_cube": "io.cube",
    "option": "method",
    "plot": "maps.plot",
    "relabel": "maps.relabel",
    "run": "jobs.run",
    "vectorize": "maps.vectorize",
    "write_features": "jobs.features",
    "write_legend": "maps.table",
    "write_map": "maps.write",
    "write_sample": "sample",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hsitools' has no attribute {name!r}")
    return getattr(import_module(f"hsitools.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

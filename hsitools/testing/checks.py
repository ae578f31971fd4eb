"""Conformance checks. Each takes an installed method's name and any of its options as keywords.

A check that fails raises AssertionError, with a message that says how to mend the method.
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import rasterio
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from xarray import DataArray

from hsitools.contract.registry import registry
from hsitools.contract.stage import NumpyStage, Stage
from hsitools.contract.task import TASKS
from hsitools.engine.cache import Cache
from hsitools.engine.chain import call, chain_key, copy_to, reach
from hsitools.engine.pipeline import spectra_level
from hsitools.errors import HsiError
from hsitools.fitting.fit import fit
from hsitools.grid import Grid
from hsitools.io.libraries.dataarray import to_dataarray
from hsitools.io.libraries.library import Library
from hsitools.models.classes import Classes
from hsitools.models.model import Model
from hsitools.testing.scenes import Synthetic, synthetic_scene

CLASSES = 4
HEAVY = ("torch", "xarray", "dask", "pandas", "sklearn", "scipy", "rasterio", "matplotlib", "h5py")


def check_tiling(method: str, **options: Any) -> None:
    """Each stage gives the same on a tile with its halo as on the whole scene."""
    model = _reference(method, **options)
    long = 2 * reach(model.stages) + 84
    for shape in ((long, 30), (30, long)):
        grid = Grid(*shape)
        tiles = list(grid.tiles((21, 21)))
        for stage, x, valid, spectra, whole in _levels(model, synthetic_scene(*shape)):
            for tile in (tiles[0], tiles[len(tiles) // 2 - 1], tiles[-1]):
                outer = grid.grow(tile, stage.halo, stage.align)
                part = call(stage, x[outer.slices], valid[outer.slices], spectra[outer.slices])
                error = (part[tile.within(outer)] - whole[tile.slices]).nan_to_num().abs().max()
                _require(
                    error <= 2e-3 * whole[whole.isfinite()].abs().max(),
                    f"The stage {stage.name} depends on the tiling, so maps would have seams. Raise its "
                    f"`halo` (now {stage.halo}) to all the context that it reads, set `align` if it strides, "
                    "and fix every statistic in `fit` instead of taking it from the tile.",
                )


def check_nodata(method: str, **options: Any) -> None:
    """Nodata gets label 0 or NaN, spoils no neighbour, and what is stored under it has no effect."""
    scene = synthetic_scene()
    hole = np.zeros(scene.grid.shape, bool)
    hole[10:22, :25] = hole[30, 40] = True
    model = _reference(method, **options)
    for (stage, *_, output), (*_, whole) in zip(
        _levels(model, scene, hole), _levels(model, scene), strict=True
    ):
        _require(
            not (output.isnan() & ~whole.isnan()).any(),
            f"The stage {stage.name} gives NaN next to nodata. A stage with a halo gets zeros there: "
            "weight by `valid`, and do not divide by a pixel's value or by a count that may be zero.",
        )
    maps: list[np.ndarray] = []
    with TemporaryDirectory() as folder:
        for fill in (0, np.arange(scene.values.shape[2]) * 1000):
            scene.values[hole] = fill
            with rasterio.open(path := scene.write(Path(folder, f"{len(maps)}.tif")), "r+") as raster:
                raster.write_mask(~hole)
            maps.append(_fit(method, path, options).predict(path).values)
    _require(
        _same(*maps)
        and (np.isnan(maps[0][:, hole]).all() if maps[0].ndim == 3 else _same(maps[0] == 0, hole)),
        f"{method} depends on the values under nodata. Use only `data`, and pass check_seeding.",
    )


def check_seeding(method: str, **options: Any) -> None:
    """The same seed gives the same model."""
    _require(
        chain_key(_reference(method, **options).stages)
        == chain_key(_fit(method, synthetic_scene().cube(), options).stages),
        f"Two fits of {method} with one seed differ. Draw from torch's global generator, which is seeded, "
        "or pass `data.seed` on: np.random.default_rng(data.seed), random_state=data.seed.",
    )


def check_save_and_load(method: str, **options: Any) -> None:
    """A saved model gives the same map in another process."""
    advice = (
        "Pass everything that a stage needs as keywords to its constructor, keep nothing in globals, and "
        "define the stage's class at the top level of the module that holds `fit`, or of one it imports."
    )
    with _explained(f"The model of {method} cannot be saved. {advice}"):
        model = _fit(method, synthetic_scene().cube(), options)
    with TemporaryDirectory() as folder:
        scene, output = synthetic_scene().write(Path(folder, "scene.tif")), Path(folder, "map.tif")
        model.save(saved := Path(folder, "saved.model"))
        process = _python(
            "-m", "hsitools", "apply", saved, scene, "-o", output, "--no-cache", "--device", "cpu"
        )
        _require(
            not process.returncode, f"A saved model of {method} does not apply. {advice}\n{process.stderr}"
        )
        with rasterio.open(output) as raster:
            same = _same(raster.read().squeeze(), model.predict(scene).values.squeeze())
    _require(same, f"A saved model of {method} gives another map. {advice}")


def check_cache(method: str, **options: Any) -> None:
    """No cache, a cold cache and a warm one give the same map."""
    scene = synthetic_scene()
    maps = [_reference(method, **options).predict(scene.cube()).values]
    with TemporaryDirectory() as folder:
        path, store = scene.write(Path(folder, "scene.tif")), Cache(Path(folder, "cache"))
        for _ in ("cold", "warm"):
            maps.append(
                _fit(method, path, options | {"cache": True, "cache_dir": store.folder}).predict(path).values
            )
            # With its features and remembered parts kept, but not the model, the fit has to run again.
            for entry in store.entries():
                if entry.record["what"].endswith(" model"):
                    entry.remove()
    _require(
        all(_same(maps[0], other) for other in maps[1:]),
        f"The map of {method} depends on the state of the cache. A function given to `data.remember` must do "
        "nothing but return its stages, and a stage's `forward` must draw no random numbers.",
    )


def check_devices(method: str, **options: Any) -> None:
    """The stages leave no tensor on the CPU. With CUDA, its map agrees with the CPU's on 99.9% of pixels."""
    model, scene = _reference(method, **options), synthetic_scene()
    classes = isinstance(model.output, Classes)
    for stage, x, valid, spectra, _ in _levels(model, scene):
        if isinstance(stage, NumpyStage):
            continue
        with _explained(
            f"The stage {stage.name} does not run on another device. Pass tensors as keywords to its "
            "constructor, make new ones with `device=x.device`, and do not call .item(), .numpy() or .cpu(); "
            "or make it a NumpyStage."
        ):
            moved = copy_to([stage], "meta")[0]
            x, valid, spectra = (tensor.to("meta") for tensor in (x, valid, spectra))
            with _OneDevice():
                scores = call(moved, x, valid, spectra)
                last = moved.probabilities(scores, x) if stage is model.stages[-1] and classes else scores
            _require(scores.is_meta and last.is_meta, "Its output is on the CPU.")
    if torch.cuda.is_available():
        with _explained(f"{method} does not fit on CUDA. Make its tensors on `data.device`."):
            model = _fit(method, scene.cube(), options | {"device": "cuda"})
        on_cpu, on_gpu = (model.predict(scene.cube(), device=device).values for device in ("cpu", "cuda"))
        slack = 0 if classes else 1e-3 * np.nanmax(np.abs(on_cpu))
        agree = np.isclose(on_cpu, on_gpu, 0, slack, equal_nan=True)
        _require(agree.mean() >= 0.999, f"{method} maps otherwise on CUDA. Compute in float32.")


def check_probabilities(method: str, **options: Any) -> None:
    """A method of classes gives probabilities that add up to 1, and that go through one softmax at most."""
    model = _reference(method, **options)
    if not isinstance(model.output, Classes):
        return
    *_, (stage, x, _, _, scores) = _levels(model, synthetic_scene())
    shares = stage.probabilities(scores, x)
    _require(
        shares.shape == scores.shape and _are_shares(shares),
        f"The `probabilities` of the stage {stage.name} must give a share from 0 to 1 for each class, and a "
        "pixel's shares must add up to 1.",
    )
    _require(
        not (_are_shares(scores) and torch.allclose(shares, scores.softmax(-1))),
        f"The stage {stage.name} gives probabilities, which then go through a second softmax and flatten "
        "--confidence. Return the scores before the softmax, or write `probabilities` to return `scores`.",
    )


def _are_shares(x: Tensor) -> bool:
    return bool((x >= 0).all() and ((x.sum(-1) - 1).abs() < 1e-3).all())


def check_light_init(method: str, **options: Any) -> None:
    """Loading the plugin imports nothing heavy, so `hsitools --help` stays quick."""
    plugin = next(plugin for plugin in registry().plugins if registry().method(method) in plugin.methods)
    script = f"import sys, {plugin.module}; print(*(name for name in {HEAVY} if name in sys.modules))"
    process = _python("-c", script)
    _require(
        not process.returncode and not process.stdout.strip(),
        f"Importing {plugin.module} imports {process.stdout.strip() or process.stderr}. Keep only the "
        "options and the hook there, and move the rest to the module that the Method's `fit` names.",
    )


CHECKS = (
    *(check_tiling, check_nodata, check_seeding, check_save_and_load),
    *(check_cache, check_devices, check_probabilities, check_light_init),
)
"""Every check, for `pytest.mark.parametrize`."""


def _fit(method: str, scene: Any, options: dict[str, Any]) -> Model:
    """Fit on a scene that has the grid and the classes of the default synthetic one."""
    defaults: dict[str, Any] = {"cache": False, "device": "cpu", "progress": False}
    with TemporaryDirectory() as folder:
        task = TASKS[registry().method(method).task]
        teachers = task.learns_from
        if task.targets == "numbers":
            defaults |= {"labels": _measurements(synthetic_scene()), "validate": False}
        elif "labels" in teachers:
            defaults |= {
                "labels": synthetic_scene().write_truth(Path(folder, "labels.tif"), 3),
                "validate": False,
            }
        elif "clusters" in teachers:
            defaults["clusters"] = CLASSES
        elif "library" in teachers:
            defaults["library"] = _library(synthetic_scene())
        return fit(method, scene, **defaults | options)


def _measurements(scene: Synthetic) -> np.ndarray:
    """At every fifth row and column, a number that depends on the class and on one band's noise."""
    numbers = np.full(scene.grid.shape, np.nan)
    numbers[::5, ::5] = (scene.truth + scene.values[..., 0] / 1000)[::5, ::5]
    return numbers


def _library(scene: Synthetic) -> DataArray:
    """The mean spectrum of each class."""
    spectra = np.array([scene.values[scene.truth == value].mean(0) for value in np.unique(scene.truth)])
    return to_dataarray(
        Library("library", spectra, [f"material {n}" for n in range(len(spectra))], scene.wavelengths)
    )


def _reference(method: str, **options: Any) -> Model:
    """One fit serves all the checks, unless an option is a list or an array, by which none can be found."""
    hashable = all(isinstance(value, Hashable) for value in options.values())
    return (_kept_fit if hashable else _kept_fit.__wrapped__)(method, **options)


@cache
def _kept_fit(method: str, **options: Any) -> Model:
    return _fit(method, synthetic_scene().cube(), options)


def _levels(
    model: Model, scene: Synthetic, hole: np.ndarray | None = None
) -> Iterator[tuple[Stage, Tensor, Tensor, Tensor, Tensor]]:
    """Each stage with its input, validity, spectra and output, on the whole scene at once."""
    valid = torch.ones(scene.grid.shape, dtype=torch.bool) if hole is None else torch.from_numpy(~hole)
    bands = np.array(model.signature.bands.numbers) - 1
    levels = [torch.from_numpy(scene.values[..., bands]).float() * valid[..., None]]
    for level, stage in enumerate(model.stages):
        spectra = levels[spectra_level(model.stages[:level])]
        x = levels[level].clone(memory_format=torch.contiguous_format)
        levels.append(call(stage, x, valid, spectra).masked_fill(~valid[..., None], 0))
        _require(
            torch.allclose(x, levels[level], 0, 0, equal_nan=True),
            f"The stage {stage.name} writes to its input. Write `x = x - mean` instead of `x -= mean`.",
        )
        yield stage, levels[level], valid, spectra, levels[-1]


class _OneDevice(TorchFunctionMode):
    """Refuses to mix devices as CUDA does. The meta device itself lets a matrix product pass."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        tensors = [arg for arg in args if isinstance(arg, Tensor) and arg.ndim and arg.is_floating_point()]
        mixed = len({tensor.device for tensor in tensors}) > 1
        _require(not mixed or func.__name__ in ("to", "copy_"), f"{func.__name__} got a tensor on the CPU.")
        return func(*args, **kwargs or {})


def _same(one: np.ndarray, other: np.ndarray) -> bool:
    """Equal classes, or values that differ by no more than rounding."""
    slack = 1e-5 * np.abs(np.nan_to_num(one)).max() if one.dtype.kind == "f" else 0
    return one.shape == other.shape and np.allclose(one, other, 0, slack, equal_nan=True)


def _python(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, encoding="utf-8", errors="replace"
    )


def _require(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)


@contextmanager
def _explained(message: str) -> Iterator[None]:
    try:
        yield
    except (AssertionError, HsiError, RuntimeError, TypeError) as error:
        raise AssertionError(f"{message}\n{error}") from error

"""From a recipe and scenes to a model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import torch

from hsitools.contract.method import Method
from hsitools.contract.stage import Stage
from hsitools.contract.task import TASKS
from hsitools.engine.engine import Engine
from hsitools.engine.settings import take_settings
from hsitools.errors import HsiError, OptionError
from hsitools.fitting.data import FitData, seeded
from hsitools.fitting.flight_lines import level_pool
from hsitools.fitting.gather import UnreadableScene
from hsitools.fitting.pool import Pool, pool_needed, pool_scenes
from hsitools.fitting.recipe import Recipe
from hsitools.fitting.stripes import destripe_pool
from hsitools.fitting.supervised import learn
from hsitools.fitting.unsaved import model_class
from hsitools.fitting.unsupervised import discover
from hsitools.identity import fingerprint
from hsitools.io.scenes.inputs import as_list
from hsitools.io.scenes.nodata import met_fill
from hsitools.models.adaptation import Reference
from hsitools.models.compatibility import PIXELS, Signature
from hsitools.models.file import cached_file
from hsitools.models.model import Model, load_model
from hsitools.scene import Scene
from hsitools.stages.gain import Gain

ORDINARY = (2.0**-10, 2.0**20)
"""The peak values of spectra that methods get as they are."""


def fit(method: str | Method | Any, scenes: Any, **options: Any) -> Model:
    """Fit a method on one scene, or on a sample pooled from several.

    Args:
        method: An installed method's name, a `Method` of your own, or a scikit-learn estimator.
        scenes: A cube, any DataArray with bands, a path, or a list of these.
        **options: The command's input, fit and running options and the method's own, as keywords:
            `clusters=16`, `labels="training.gpkg"`, `label_field="class"`, `spatial=True`, `cache=False`.
    """
    recipe = Recipe.take(method, options)
    settings = take_settings(options)
    with Engine(settings) as engine:
        opened = [recipe.inputs.open(source) for source in as_list(scenes)]
        model = fit_model(engine, recipe, opened, recipe.fit_key(opened, engine.device))
    model.settings = asdict(settings)
    return model


def fit_model(engine: Engine, recipe: Recipe, scenes: Sequence[Scene], key: str) -> Model:
    """The model from the cache if it is there, else a new one. `key` is the recipe's `fit_key`."""
    if recipe.inputs.adapt:
        raise OptionError("--adapt is for applying a model to other scenes. Leave it out of the fit.")
    compute = partial(_fit, engine, recipe, scenes, key)
    if not recipe.repeatable(scenes):
        return compute()
    what, save = f"{recipe.method.name} model", partial(Model.save, overwrite=True)
    return cached_file(
        engine.cache,
        key,
        what,
        scenes[0].name,
        compute,
        save,
        load_model,
        keep=lambda model: model.key == key,
    )


def _fit(engine: Engine, recipe: Recipe, scenes: Sequence[Scene], key: str) -> Model:
    if needs := recipe.method.needed(recipe.options):
        pool = pool_needed(scenes, engine.each, needs, learns=recipe.method.task != "transform")
    else:
        pool = pool_scenes(scenes, engine.each, recipe.inputs.resample)
    if recipe.method.task == "cluster" and not recipe.inputs.keep_stripes:
        pool = destripe_pool(pool, engine.each)
    pool = level_pool(pool, engine.each, recipe.inputs.level)
    try:
        return _fit_pool(engine, recipe, pool, key if len(pool.members) == len(scenes) else None)
    except UnreadableScene as error:
        error.scene = next((m.given for m in pool.members if m.scene is error.scene), error.scene)
        raise


def _fit_pool(engine: Engine, recipe: Recipe, pool: Pool, key: str | None) -> Model:
    task, fitted_on = TASKS[recipe.method.task], [member.given for member in pool.members]
    data_key = recipe.data_key([member.scene for member in pool.members], engine.device)
    # A scene that is left out has still had a say in the bands, and in the others' shares of the sample.
    data_key = data_key and fingerprint(data_key, pool.bands, [len(m.seen.places) for m in pool.members])
    data = FitData(engine, pool, data_key, recipe.shared.seed, notes=list(pool.notes))
    if not len(data.sample(PIXELS)):
        raise HsiError(
            f"{fitted_on[0].name} has no valid pixel in its usable bands. Check --nodata and --mask."
        )
    if task.any_units and not data.sample(PIXELS).any():
        raise HsiError(
            f"Every sampled value of {fitted_on[0].name} is zero in float32, which ends at 1e-45. "
            "Check the scene's scale."
        )
    if recipe.library is not None:
        from hsitools.fitting.library import with_library

        pool, data = with_library(pool, data, recipe)
    signature = Signature.of(pool.bands, data.sample(PIXELS).cpu().nan_to_num())
    gain = _gain(signature.level) if task.any_units else []
    account: dict[str, Any] = {"dropped_bands": {str(number): why for number, why in pool.dropped.items()}}
    with seeded(data.seed, data.device), torch.enable_grad():
        if task.targets:
            stages, output = learn(pool, recipe, data.behind(gain), account)
        else:
            stages, output = discover(recipe, data.behind(gain))
    known = [member for member in pool.members if member.scene.identity]
    account["unlike"] = {
        member.given.identity: 0.0 if pool.bands.any_scene else signature.unlike(x)
        for member in known
        if len(x := member.spectra(PIXELS))
    }
    account |= {"striped": True} if pool.striped else {}
    account["filled"] = [member.given.identity for member in known if met_fill(member.scene)]
    return model_class(stages)(
        *(recipe.method.name, recipe.method.version, recipe.described, gain + stages),
        signature=signature,
        output=output,
        # A scene that was left out, perhaps for being unreadable just then, has no part in the key.
        key=key or recipe.fit_key(fitted_on, engine.device),
        recipe=recipe.key,
        account=account | {"notes": data.notes, "curves": data.curves, "spectra": data.spectra},
        fitted_on=[scene for scene in fitted_on if not scene.identity],
        levelling=pool.levelling,
        reference=Reference.of(data.sample(PIXELS).cpu()) if task.targets else None,
    )


def _gain(level: float) -> list[Stage]:
    """What brings spectra that peak near `level` to about 1, if float32 would not hold their squares well."""
    return (
        [] if not level or ORDINARY[0] <= level <= ORDINARY[1] else [Gain(exponent=-round(math.log2(level)))]
    )

"""Fits to targets: the classes of labelled pixels, or of a library's spectra. Numbers go to `regression`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools.contract.task import TASKS
from hsitools.engine.chain import copy_to
from hsitools.engine.pipeline import spectra_level
from hsitools.errors import HsiError
from hsitools.fitting.calling import Fitted, call_method, spatial_context
from hsitools.fitting.data import FitData
from hsitools.fitting.pool import Pool
from hsitools.fitting.recipe import Recipe
from hsitools.io.labels.pixels import Pixels
from hsitools.legend import Legend
from hsitools.models.classes import Classes
from hsitools.models.compatibility import PIXELS

if TYPE_CHECKING:
    from hsitools.io.labels.training import Labels


def learn(pool: Pool, recipe: Recipe, data: FitData, account: dict[str, Any]) -> Fitted:
    """Fit once for each fold of the validation, and then on all the targets."""
    if TASKS[recipe.method.task].targets == "numbers":
        from hsitools.fitting.regression import regress

        return regress(pool, recipe, data, account)
    from hsitools.fitting.coverage import fit_coverage
    from hsitools.fitting.derived import derived_labels
    from hsitools.fitting.validation import CrossValidation, Validation
    from hsitools.io.labels.trained import describe_trained
    from hsitools.io.labels.training import MOST_PIXELS

    training: Pixels
    if recipe.library is None:
        training = labels = _read_labels(data, pool, recipe)
        legend, account["labels"] = labels.legend, labels.summary()
        grids, drawn = [member.scene.grid for member in pool.members], labels.found.sum() > MOST_PIXELS
        account["trained_on"] = describe_trained(labels, grids, bool(drawn))
    else:
        training, legend = _library_classes(data)
        data.note("Accuracy was not measured: a library's spectra do not tell how well the scene is mapped.")
    data = replace(data, classes=len(legend.entries), _labels=training)

    folds = CrossValidation(data, lambda fold: call_method(recipe, fold)[0])
    context = spatial_context(recipe, data, folds)
    derived = None
    if recipe.shared.validate and recipe.library is None:
        derived = derived_labels(recipe.labels, recipe.shared.label_field, pool)
    if derived and not derived.same_scene:
        # The last fit that a method sees is the one that is kept.
        folds.predicted(context)
    own = call_method(recipe, data.behind(context))[0]
    if derived:
        found = Validation(None, "") if derived.same_scene else folds.validate(context, own, legend.names)
        account["validation"] = derived.told(found.as_dict())
    stages = context + own
    spectra = data.behind(stages[: spectra_level(stages)])
    pixels, classes, _ = spectra.labelled()
    coverage = copy_to([fit_coverage(pixels, classes, spectra.sample(PIXELS))], "cpu")[0]
    return stages, Classes(legend, coverage=coverage)


def _library_classes(data: FitData) -> tuple[Pixels, Legend]:
    """Each spectrum is a group of its own, in a row of its own."""
    library = data.library()
    if len(library.class_names) < 2:
        raise HsiError(f"The library has a single class, {library.class_names[0]!r}. Training needs two.")
    index = np.arange(len(library.names))
    training = Pixels(0 * index, index, 0 * index, library.classes.cpu().numpy(), index, index)
    return training, Legend.build(range(1, data.classes + 1), library.class_names)


def _read_labels(data: FitData, pool: Pool, recipe: Recipe) -> Labels:
    from hsitools.io.labels.training import read_labels
    from hsitools.io.scenes.nodata import valid_pixels

    grids = [member.scene.grid for member in pool.members]
    read = partial(read_labels, recipe.labels, grids, recipe.shared.label_field, recipe.shared.seed)
    read = partial(read, min_cover=recipe.shared.min_cover)
    labels = read()
    valid = data.read_ahead(labels)
    if not labels.wasted_draw(valid):
        return labels.on_valid(valid)
    # Drawing among valid pixels alone means reading the scenes under every label, so it comes second.
    scenes = [
        replace(member.scene, selected=np.isin(range(member.scene.bands), member.bands), flagged=None)
        for member in pool.members
    ]
    labels = read(valid=[partial(valid_pixels, scene) for scene in scenes])
    return labels.on_valid(data.read_ahead(labels))

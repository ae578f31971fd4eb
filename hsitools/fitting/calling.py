"""Calls a method's `fit`, behind any spatial context, and checks what comes back."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hsitools.contract.stage import Stage
from hsitools.contract.task import TASKS
from hsitools.engine.chain import copy_to
from hsitools.engine.engine import count_channels
from hsitools.errors import HsiError
from hsitools.fitting.data import FitData, seeded
from hsitools.fitting.recipe import Recipe
from hsitools.models.classes import Classes
from hsitools.models.values import Values

if TYPE_CHECKING:
    from hsitools.fitting.validation import CrossValidation

Fitted = tuple[list[Stage], Classes | Values]


def spatial_context(recipe: Recipe, data: FitData, folds: CrossValidation | None = None) -> list[Stage]:
    """The stages of --spatial, if it was asked for and the scene gains by it."""
    radius = recipe.shared.spatial_radius
    if not recipe.shared.spatial and radius is None:
        return []
    if recipe.method.smooths and radius is None:
        data.note(f"Spatial context: left to {recipe.method.name}, which chooses its own.")
        return []
    from hsitools.fitting.spatial import with_context

    with seeded(data.seed, data.device):
        return copy_to(with_context(data, folds, radius), "cpu")


def call_method(recipe: Recipe, data: FitData) -> tuple[list[Stage], Classes | Values | None]:
    """The method's stages, and its output unless that is the classes which the task implies.

    The stages are rebuilt as a model file would, so that one that cannot be saved fails now.
    """
    name = recipe.method.name
    with seeded(data.seed, data.device):
        stages, output = recipe.method.load()(data, recipe.options), None
    if isinstance(stages, tuple) and len(stages) == 2 and isinstance(stages[1], Classes | Values):
        stages, output = stages
    if not isinstance(stages, list | tuple) or not stages:
        raise HsiError(f"The fit of {name} must return a list of stages, not {stages!r}.")
    stages = copy_to(stages, "cpu")
    given = count_channels(stages, data.channels)
    if TASKS[recipe.method.task].targets == "numbers":
        output = output or Values(["value", "uncertainty"][:given])
    if not (wanted := output.channels if output else data.clusters or data.classes):
        raise HsiError(f"The fit of {name} must say what its stages give: return stages, Values(names).")
    if given != wanted:
        what = "values for {} names" if isinstance(output, Values) else "scores for {} classes"
        raise HsiError(f"The last stage of {name} gives {given} {what.format(wanted)}.")
    return stages, output

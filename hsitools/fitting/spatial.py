"""`--spatial`: the stages that give any method spatial context, and the choice of their strength."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from hsitools.stages.neighbours import WIDEST, Components, Context, clustering_context, fit_context
from hsitools.stages.smoothing import Smoothing

if TYPE_CHECKING:
    from hsitools.contract.stage import Stage
    from hsitools.fitting.data import FitData
    from hsitools.fitting.validation import CrossValidation

COMPONENTS = 32
RIDGE = 0.001
WITH_LABELS = {"detail": True, "own_weight": 0.3}
"""Labels can tell where fine detail matters, so more of it is kept. Without them it scatters clusters."""

LEAST_WITH_LABELS = 2
"""A smaller radius gains a classifier less than it may lose by seeing components in place of bands."""

DOUBT, MARGIN = 0.025, 0.01
"""Smoothing at another radius than the scene's own must gain `MARGIN` in all but `DOUBT` of the draws."""

DOUBT_OF_NONE = 0.1
"""No smoothing must only gain, in all but this share: unlike smoothing, it never gains by nearness."""


def with_context(data: FitData, folds: CrossValidation | None, radius: int | None) -> list[Stage]:
    """The stages to put ahead of a method; none if the scene is better left as it is.

    Without a `radius`, the scene's noise chooses one, unless the `folds` of the labels show a better.
    """
    if radius == 0:
        data.note("Spatial context: none, as --spatial-radius asks.")
        return []
    context = _remembered(data)
    reason = "as --spatial-radius asks"
    if radius is None:
        radius = 0 if folds and context.radius < LEAST_WITH_LABELS else context.radius
        reason = "from the scene's noise"
        if folds and folds.split.folds:
            radius, reason = _validated(folds, context, radius)
    data.note(f"Spatial context: {f'radius {radius}' if radius else 'none'}, {reason}.")
    return _stages(data, context, radius)


def _remembered(data: FitData) -> Context:
    def compute() -> list[Stage]:
        context = clustering_context(data) if data.training is None else fit_context(data, COMPONENTS, RIDGE)
        return [context.components, context.smoothing(context.radius)]

    components, smoothing = data.remember("spatial context", compute)
    assert isinstance(components, Components) and isinstance(smoothing, Smoothing)
    return Context(components, smoothing.step, smoothing.radius)


def _stages(data: FitData, context: Context, radius: int) -> list[Stage]:
    fields = {} if data.training is None else WITH_LABELS
    return [context.components, context.smoothing(radius, replaces_spectra=True, **fields)] if radius else []


def _validated(folds: CrossValidation, context: Context, own: int) -> tuple[int, str]:
    """The scene's `own` radius, or the best of those that are clearly right more often; and the evidence."""
    # Few candidates, since each costs a fit for each fold.
    radii = sorted({0, own or LEAST_WITH_LABELS, WIDEST})
    stages = {radius: _stages(folds.data, context, radius) for radius in radii}
    draws = {radius: folds.draws(stages[radius]) for radius in radii}

    def is_better(radius: int) -> bool:
        gains = draws[radius] - draws[own]
        if not radius:
            return bool(np.quantile(gains, DOUBT_OF_NONE) > 0)
        # Smoothed noise makes neighbouring polygons right or wrong together, so luck can look like a gain.
        return bool(np.quantile(gains, DOUBT) > MARGIN) and folds.trust(stages[radius]) == 1

    best = max(filter(is_better, radii), key=lambda radius: draws[radius].mean(), default=own)
    gains = (f"{100 * (draws[radius] - draws[0]).mean():+.0f} at radius {radius}" for radius in radii[1:])
    evidence = f"points of accuracy against none: {', '.join(gains)}"
    if best == own:
        return best, f"from the scene's noise, and not clearly beaten by validation ({evidence})"
    return best, f"by validation ({evidence})"

"""`--spatial`: the stages that give any method spatial context, and the choice of their strength."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from hsitools.stages.neighbours import Components, Context, fit_context
from hsitools.stages.smoothing import Smoothing

if TYPE_CHECKING:
    from hsitools.fitting.data import FitData
    from hsitools.stage import Stage

COMPONENTS = 24
RIDGE = 0.01
RADII = (0, 2, 8)
"""What validation chooses among. Each costs three more fits."""


def with_context(data: FitData, fit: Callable[[FitData], list[Stage]], radius: int | None) -> list[Stage]:
    """The stages to put ahead of the method that `fit` fits; none if the scene is better left as it is.

    Without a `radius`, validation chooses one where there are labels, and the scene's noise where not.
    """
    if radius == 0:
        data.note("Spatial context: none, as --spatial-radius asks.")
        return []
    context = _remembered(data)
    reason = "as --spatial-radius asks"
    if radius is None:
        radius, reason = _validated(data, fit, context) or (context.radius, "from the scene's noise")
    data.note(f"Spatial context: {f'radius {radius}' if radius else 'none'}, {reason}.")
    return _stages(context, radius)


def _remembered(data: FitData) -> Context:
    def compute() -> list[Stage]:
        context = fit_context(data, COMPONENTS, RIDGE)
        return [context.components, context.smoothing(context.radius)]

    components, smoothing = data.remember("spatial context", compute)
    assert isinstance(components, Components) and isinstance(smoothing, Smoothing)
    return Context(components, smoothing.step, smoothing.radius)


def _stages(context: Context, radius: int) -> list[Stage]:
    return [context.components, context.smoothing(radius, replaces_spectra=True)] if radius else []


def _validated(
    data: FitData, fit: Callable[[FitData], list[Stage]], context: Context
) -> tuple[int, str] | None:
    """The radius that is right most often on held-out labels, and the evidence; None if they are too few."""
    if data.training is None:
        return None
    from hsitools.fitting.validation import validate

    scores = {}
    for radius in RADII:
        ahead = _stages(context, radius)
        # Held-out pixels are classified behind the same stages, so the method's own are all that is needed.
        accuracy = validate(data.behind(ahead), fit).accuracy
        if accuracy is None:
            return None
        scores[radius] = accuracy.oa
    evidence = ", ".join(f"{score:.1%} at {radius}" for radius, score in scores.items())
    return max(scores, key=scores.__getitem__), f"by validation ({evidence})"

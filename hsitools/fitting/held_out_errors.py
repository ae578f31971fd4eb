"""A regression's error on the pixels of its map that it was not trained on."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools.accuracy.errors import Errors
from hsitools.fitting.distances import Layout
from hsitools.fitting.folds import FEWEST_GROUPS, split_measurements
from hsitools.fitting.validation import how_far
from hsitools.fitting.weights import at_distances, group_means, interval, resampled
from hsitools.wording import counted

if TYPE_CHECKING:
    from hsitools.contract.stage import Stage
    from hsitools.fitting.data import FitData

FEWEST_TRAINED = 4
"""A fold that would train on fewer measurements is not used."""

MOST_PAIRS = 2000
"""How many pairs of a measured and a predicted number a model keeps for its report."""


def unmeasured(description: str) -> dict[str, Any]:
    empty: dict[str, Any] = {"rmse_interval": None, "folds": 0, "measured": [], "predicted": []}
    return Errors(None, None, None, 0).as_dict() | empty | {"description": description}


def validate_numbers(data: FitData, fit: Callable[[FitData], list[Stage]], on_ground: bool) -> dict[str, Any]:
    """The `Errors` at held-out measurements, some of the `measured` and `predicted`, and a `description`.

    A plot's prediction is the mean of its pixels'. `on_ground` is false for the rows of a table.
    """
    training = data.training
    assert training is not None, "Validation needs measurements."
    layout = Layout.of(training, data._pool) if on_ground else None
    split = split_measurements(training, layout, data.seed)
    folds = [n for n in split.folds if len(np.unique(training.classes[split.fold != n])) >= FEWEST_TRAINED]
    rows = [np.empty((0, 4))]
    for index in data.steps(len(folds), "Validating"):
        held_out = split.fold == folds[index]
        # A plot is scored whole, if any of it is far enough.
        scored = np.isin(training.classes, training.classes[held_out & split.scored])
        values, targets, groups = data.subset(scored).labelled(fit(data.subset(~held_out)))
        far = scored & split.scored
        plots = np.unique(training.classes[far], return_inverse=True)[1]
        away = np.bincount(plots, split.distance[far]) / np.bincount(plots)
        rows.append(np.column_stack([*(x.cpu().numpy() for x in (targets, values[:, 0], groups)), away]))
    table = np.concatenate(rows)
    measured, predicted, places, distances = table[np.isfinite(table).all(axis=1)].T
    if len(measured) < FEWEST_GROUPS:
        return unmeasured(
            "The measurements are too few or too close to hold any out, so no error was measured."
        )

    weights = np.full(len(measured), 1 / len(measured))
    description = (
        f"{len(measured):,} of {len(np.unique(training.classes)):,} measurements were held out, as whole "
        f"{'places' if layout else 'rows'}, in {counted(len(folds), 'fold')}."
    )
    if len(measured) < 30:
        description += " That is too few for a reliable figure."
    if layout:
        weights = at_distances(weights, distances, layout.mapped)
        description += f" {how_far(distances, weights, layout)}"
    else:
        description += " The figures are for the table's spectra: the error on the scene may be larger."

    errors = predicted - measured
    squared, spread = float(weights @ errors**2), float(weights @ (measured - weights @ measured) ** 2)
    r2 = 1 - squared / spread if np.ptp(measured) else None
    means, shares = group_means(errors**2, weights, places)
    bounds = interval(resampled(means, shares) ** 0.5, squared**0.5) if len(means) >= FEWEST_GROUPS else None
    shown = slice(None, None, len(measured) // MOST_PAIRS + 1)
    return Errors(r2, squared**0.5, float(weights @ errors), len(measured)).as_dict() | {
        "rmse_interval": bounds and list(bounds),
        "description": description,
        "folds": len(folds),
        "measured": measured[shown].tolist(),
        "predicted": predicted[shown].tolist(),
    }

"""Fits to measured numbers: at places on the scenes, or in a table of spectra."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hsitools.engine.chain import Chain, copy_to
from hsitools.engine.pipeline import spectra_level
from hsitools.errors import HsiError
from hsitools.fitting.calling import Fitted, call_method
from hsitools.fitting.coverage import fit_extent
from hsitools.fitting.data import FitData
from hsitools.fitting.derived import Derived, derived_labels
from hsitools.fitting.held_out_errors import unmeasured, validate_numbers
from hsitools.fitting.pool import Pool
from hsitools.fitting.recipe import Recipe
from hsitools.io.labels.groups import number_rows
from hsitools.io.labels.measurements import read_measurements
from hsitools.io.labels.pixels import Pixels
from hsitools.io.labels.trained import describe_trained
from hsitools.io.libraries.library import distinct
from hsitools.models.compatibility import PIXELS
from hsitools.models.values import Values
from hsitools.stages.extent import Bounds
from hsitools.wording import counted

FEWEST = 6
"""With fewer measurements there is no telling a fit's error."""


class Source(NamedTuple):
    """What messages call the measurements, their field, their pixels, and the number for each."""

    name: str
    field: str
    training: Pixels
    targets: np.ndarray


def regress(pool: Pool, recipe: Recipe, data: FitData, account: dict[str, Any]) -> Fitted:
    """Fit once for each fold of the validation, and then on all the measurements."""
    on_ground = recipe.library is None
    source = _on_scenes(data, recipe, account) if on_ground else _in_table(recipe, data)
    _require_enough(source, [*account.get("labels", {}).get("notes", []), *data.notes[-1:]])
    data = replace(data, classes=0, _labels=source.training, _targets=source.targets)
    if not data.labelled().pixels.diff(dim=0).any():
        raise HsiError(f"Every measurement of {source.name} has the same spectrum. Check where they lie.")
    low, high = source.targets.min(), source.targets.max()
    data.note(f"Trained on {len(source.targets):,} measurements of {source.field}, from {low:g} to {high:g}.")

    if recipe.shared.validate:
        account["validation"] = _validation(recipe, pool, data)
    stages, output = call_method(recipe, data)
    if not isinstance(output, Values):
        raise HsiError(f"{recipe.method.name} learns a number, so its fit must not return Classes.")
    if not recipe.shared.extrapolate:
        measured = data.behind(stages[: spectra_level(stages)]).unaveraged()
        stages += copy_to([fit_extent(measured, from_field=not on_ground)], "cpu")
        if not on_ground:
            _require_transfer(data, stages, source)
        stages.append(Bounds(low=float(2 * low - high), high=float(2 * high - low)))
        data.note("Pixels far outside the training spectra get no value. Measure some, or use --extrapolate.")
    return stages, replace(output, names=distinct([source.field, *output.names[1:]]))


def _validation(recipe: Recipe, pool: Pool, data: FitData) -> dict[str, Any]:
    on_ground = recipe.library is None
    derived = derived_labels(recipe.labels, recipe.shared.label_field, pool) if on_ground else Derived()
    if derived.same_scene:
        return derived.told(unmeasured(""))
    return derived.told(validate_numbers(data, lambda fold: call_method(recipe, fold)[0], on_ground))


def _on_scenes(data: FitData, recipe: Recipe, account: dict[str, Any]) -> Source:
    grids, field = [member.scene.grid for member in data._pool.members], recipe.shared.label_field
    found = read_measurements(recipe.labels, grids, field, recipe.shared.seed)
    found = found.on_valid(data.read_ahead(found))
    _, first, plots = np.unique(found.plots(), return_index=True, return_inverse=True)
    targets = np.bincount(plots, found.targets) / np.bincount(plots)
    account["labels"] = found.summary() | {"measurements": len(targets)}
    account["trained_on"] = describe_trained(found, grids)
    # A plot that spans two of a raster's blocks is held out with the first.
    training = replace(found, classes=plots, groups=found.groups[first][plots])
    return Source(found.name, found.counts.get("field") or field or "value", training, targets)


def _in_table(recipe: Recipe, data: FitData) -> Source:
    """Each row is a measurement. Those with one name and one value are scans of one sample, and one group."""
    assert recipe.library is not None and recipe.shared.label_field is not None
    field, numbers = recipe.shared.label_field, data._targets
    assert numbers is not None
    rows = np.flatnonzero(np.isfinite(numbers))
    if missing := len(numbers) - len(rows):
        data.note(f"Left out for having no {field}: {missing:,} of the table's {len(numbers):,} rows.")
    groups = number_rows(np.array(data.library().names)[rows], numbers[rows])
    training = Pixels(0 * rows, rows, 0 * rows, np.arange(len(rows)), groups, rows)
    return Source(recipe.library.name, field, training, numbers[rows])


def _require_transfer(data: FitData, stages: Chain, source: Source) -> None:
    """Spectra of leaves may look like a canopy's in outline, and mean something else in the details."""
    values = data.sample(PIXELS, stages)[:, 0].cpu().numpy()
    values, low, high = values[~np.isnan(values)], source.targets.min(), source.targets.max()
    beyond = np.abs(values - (low + high) / 2) > 0.75 * (high - low)
    if 3 * beyond.sum() > len(values):
        raise HsiError(
            f"What {source.name} teaches does not hold on the scene: {source.field} is from {low:.3g} to "
            f"{high:.3g} there, but well outside that at {beyond.mean():.0%} of the similar pixels.\n"
            "Train on measurements in the scene with --labels, or map it anyway with --extrapolate."
        )


def _require_enough(source: Source, notes: list[str]) -> None:
    if len(source.training.rows) >= FEWEST and not np.ptp(source.targets.astype(np.float32)):
        raise HsiError(
            f"Every measurement of {source.field} in {source.name} is {source.targets[0]:g}, so there is "
            "nothing to learn. Give numbers that vary, or choose another field with --label-field."
        )
    if len(source.targets) < FEWEST:
        raise HsiError(
            f"{source.name} gives only {counted(len(source.targets), 'measurement')} of {source.field}. "
            f"Give at least {FEWEST}, and better 30 or more.\n{' '.join(notes)}".strip()
        )

"""A supervised method's accuracy on labels that it was not trained on, nor next to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools.accuracy.classes import Accuracy
from hsitools.accuracy.errors import Errors
from hsitools.fitting.folds import BUFFER, split_labels, split_measurements
from hsitools.wording import counted, some

if TYPE_CHECKING:
    from hsitools.contract.stage import Stage
    from hsitools.fitting.data import FitData

TOO_FEW = (
    "The labels are too few to hold any out, so accuracy was not measured. Give at least two classes two "
    f"polygons or places each, more than {BUFFER} pixels apart."
)

MOST_PAIRS = 2000
"""How many pairs of a measured and a predicted number a model keeps for its report."""


@dataclass(frozen=True)
class Validation:
    """`accuracy` pools the held-out pixels of all folds. `description` says how, or why it is None."""

    accuracy: Accuracy | None
    description: str
    folds: int = 0
    not_held_out: tuple[str, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        figures = self.accuracy.as_dict() if self.accuracy else dict.fromkeys(("oa", "aa", "kappa"))
        return figures | {
            "description": self.description,
            "folds": self.folds,
            "not_held_out": list(self.not_held_out),
        }


def validate(
    data: FitData, fit: Callable[[FitData], list[Stage]], folds: int = 3, names: Sequence[str] | None = None
) -> Validation:
    """Fit once for each fold, and score the pixels that it held out.

    `data` may itself be a fold's subset, for choices made on inner folds. `names` names its classes.
    """
    training = data.training
    assert training is not None, "Validation needs labels."
    names = names or [str(number) for number in range(1, data.classes + 1)]
    split = split_labels(training, folds, data.seed)
    if not split.folds:
        return Validation(None, TOO_FEW, not_held_out=tuple(names))

    predicted = np.full(len(training.classes), -1)
    for index in data.steps(len(split.folds), "Validating"):
        train, held_out = split.folds[index]
        predicted[held_out] = data.subset(held_out).classify(fit(data.subset(train)))

    scored = predicted >= 0
    missing = tuple(names[index] for index in np.setdiff1d(training.classes, training.classes[scored]))
    units = f"spatial blocks of {split.block} pixels" if split.block else "whole polygons or spatial blocks"
    description = (
        f"{scored.sum():,} of {len(scored):,} labelled pixels were held out, as {units}, in "
        f"{counted(len(split.folds), 'fold')} with no training pixel within {BUFFER} pixels of them."
    )
    if scored.sum() < 30:
        description += " That is too few pixels for a reliable figure."
    if missing:
        description += f" Labelled in too few places to hold out, and not in the figure: {some(missing, 20)}."
    accuracy = Accuracy.of(training.classes[scored], predicted[scored], names)
    return Validation(accuracy, description, len(split.folds), missing)


def validate_numbers(
    data: FitData, fit: Callable[[FitData], list[Stage]], on_ground: bool, folds: int = 5
) -> dict[str, Any]:
    """The `Errors` at held-out measurements, some of the `measured` and `predicted`, and a `description`.

    A plot's prediction is the mean of its pixels'. `on_ground` is false for the rows of a table.
    """
    training = data.training
    assert training is not None, "Validation needs measurements."
    split = split_measurements(training, on_ground, folds, data.seed)
    pairs = [np.empty((0, 2))]
    for index in data.steps(len(split.folds), "Validating"):
        train, held_out = split.folds[index]
        values, targets, _ = data.subset(held_out).labelled(fit(data.subset(train)))
        pairs.append(np.column_stack([targets.cpu().numpy(), values[:, 0].cpu().numpy()]))
    scored = np.concatenate(pairs)
    scored = scored[np.isfinite(scored).all(axis=1)]

    units = f"spatial blocks of {split.block} pixels" if split.block else "whole places"
    apart = f" with no training pixel within {BUFFER} pixels of them"
    description = (
        f"{len(scored):,} of {len(np.unique(training.classes)):,} measurements were held out, as "
        f"{units if on_ground else 'whole rows'}, in {counted(len(split.folds), 'fold')}{apart * on_ground}."
    )
    if not len(scored):
        description = "The measurements are too few or too close to hold any out, so no error was measured."
    elif len(scored) < 30:
        description += " That is too few for a reliable figure."
    if len(scored) and not on_ground:
        description += " The figures are for the table's spectra: the error on the scene may be larger."
    measured, predicted = scored[:: len(scored) // MOST_PAIRS + 1].T.tolist()
    shown = {"folds": len(split.folds), "measured": measured, "predicted": predicted}
    return Errors.of(*scored.T).as_dict() | {"description": description, **shown}

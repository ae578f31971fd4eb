"""The bands that are of no use, and why."""

import numpy as np

from hsitools.io.scenes.cells import CELL
from hsitools.io.scenes.nodata import offered_bands
from hsitools.io.scenes.noisy_bands import fault_names, find_faults
from hsitools.io.scenes.survey import Survey, survey
from hsitools.io.scenes.values import missing_values, take
from hsitools.scene import Scene

MUCH_MISSING = 0.25

FLAGGED, MISSING, CONSTANT = "flagged in the file", "missing", "constant"


def bad_bands(scene: Scene, seen: Survey | None = None) -> dict[int, str]:
    """The reason for each band, numbered from 1, that is of no use. Bands not selected are not judged."""
    seen = seen or survey(scene)
    reasons = empty_bands(scene, seen)
    rest = np.setdiff1d(offered_bands(scene) + 1, list(reasons)) - 1
    noisy = fault_names([find_faults(scene, rest, seen.places, seen.stored)])
    return dict(sorted((reasons | {int(rest[at]) + 1: why for at, why in noisy.items()}).items()))


def empty_bands(scene: Scene, seen: Survey) -> dict[int, str]:
    """The bad bands that have no values to speak of: flagged, missing or constant."""
    offered = offered_bands(scene)
    values = take(seen.stored, offered, axis=1)
    missing = missing_values(scene, values)
    if missing is None:
        empty = np.zeros(len(offered), bool)
        constant = (values == values[0]).all(axis=0)
    else:
        empty = missing.mean(axis=0) > MUCH_MISSING
        first = values[missing.argmin(axis=0), np.arange(len(offered))]
        constant = ((values == first) | missing).all(axis=0)
    if scene.nodata == 0:
        empty |= ~values.any(axis=0)
    # A fault that every band shares, as in a scene of one pixel, is no reason to prefer some of them.
    empty &= not empty.all()
    constant &= not (constant | empty).all()
    reasons = dict.fromkeys(offered[constant], CONSTANT) | dict.fromkeys(offered[empty], MISSING)
    if scene.flagged is not None:
        reasons |= dict.fromkeys(np.flatnonzero(scene.flagged), FLAGGED)
    return {int(index) + 1: reasons[index] for index in sorted(reasons)}


def dead_bands(scene: Scene, seen: Survey) -> dict[int, str]:
    """The empty bands, less those that are constant only for want of pixels."""
    few = len(seen.places) < CELL**2
    return {number: why for number, why in empty_bands(scene, seen).items() if not (few and why == CONSTANT)}

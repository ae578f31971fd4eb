"""Whether a raster of numbers is judged as scores against targets, or as values against measurements."""

from __future__ import annotations

from typing import Any

import numpy as np

from hsitools.accuracy.scores import ScoreEvaluation, evaluate_scores
from hsitools.accuracy.values import ValueEvaluation, evaluate_values, measurements_on
from hsitools.errors import HsiError
from hsitools.io.files.vector_files import is_vector
from hsitools.io.labels.classes import is_bookkeeping, is_number
from hsitools.io.labels.open import sources_in
from hsitools.io.labels.trained import Trained
from hsitools.io.labels.vector import VectorSource
from hsitools.io.rasters.legends import read_stored
from hsitools.io.rasters.numbers import SCORE, choose_band, holds_values


def evaluate_numbers(
    raster: Any, truth: Any, field: str | None, wanted: int | str | None, kind: str, keep_trained: bool
) -> ScoreEvaluation | ValueEvaluation:
    """A raster of hsitools says which it holds. For another program's, the truth must leave no doubt."""
    band = choose_band(raster, wanted, usual=field)
    trained = Trained.of(read_stored(raster).tags, band.scene.grid, band.scene.name)
    if kind == "scores" or (kind == "auto" and band.unit == SCORE):
        return evaluate_scores(band, truth, field, surely=kind == "scores")
    if kind == "values" or holds_values(raster):
        return evaluate_values(band, measurements_on(band, truth, field), trained, keep_trained)
    if field is None and not any(map(_has_numbers, sources_in(truth))):
        return evaluate_scores(band, truth, field, surely=False)
    measured = measurements_on(band, truth, field)
    if (measured.targets % 1).any():
        return evaluate_values(band, measured, trained, keep_trained)
    if any(np.isin(measured.targets, (0, mark)).all() for mark in (1, 255)):
        return evaluate_scores(band, truth, field, surely=False)
    raise HsiError(
        f"The numbers in {band} are not class codes, and those in {measured.name} may be measurements or "
        "codes.\nGive --kind values for the errors, or --kind scores for the AUC with all but 0 as targets. "
        "Resample a map of classes only by nearest neighbour."
    )


def _has_numbers(truth: Any) -> bool:
    if not is_vector(truth):
        return True
    fields = VectorSource(truth).features.fields
    return any(is_number(cells) and not is_bookkeeping(name, cells) for name, cells in fields.items())

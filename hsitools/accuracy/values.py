"""How far a band of values is from measurements."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from hsitools.accuracy.errors import Errors
from hsitools.accuracy.independence import without_trained
from hsitools.errors import HsiError
from hsitools.io.labels.measurements import Measurements, read_measurements
from hsitools.io.labels.pixels import TILE
from hsitools.io.labels.trained import Trained
from hsitools.io.rasters.numbers import NumberBand

MOST_PIXELS = 2_000_000


@dataclass(frozen=True)
class ValueEvaluation(Errors):
    """Values against measurements. A feature is one measurement, and so is each pixel of a raster.

    Attributes:
        band: The name of the band that was scored.
        on_nodata: Measurements at which the band has no value. They are in no figure.
        trained_on: Measurements on which the map was trained.
        independent: False if those are in the figures: because that was asked for, or there are no others.
        notes: How the measurements were read.
    """

    band: str
    on_nodata: int
    trained_on: int
    independent: bool
    notes: tuple[str, ...]

    def as_dict(self) -> dict[str, Any]:
        return {"kind": "values", **super().as_dict(), "notes": list(self.notes)}


def measurements_on(band: NumberBand, truth: Any, field: str | None) -> Measurements:
    return read_measurements(truth, [band.scene.grid], field, most=MOST_PIXELS)


def evaluate_values(
    band: NumberBand, measured: Measurements, trained: Trained, keep_trained: bool
) -> ValueEvaluation:
    """A plot is compared with the mean of the values in it."""
    mapped = np.empty(len(measured.rows))
    tiles = measured.rows // TILE * band.scene.grid.width + measured.columns // TILE
    order = np.argsort(tiles, kind="stable")
    for index in np.split(order, np.flatnonzero(np.diff(tiles[order])) + 1):
        box = (part := measured.take(index)).window
        mapped[index] = band.read(box)[part.rows - box.top, part.columns - box.left]
    if not (known := ~np.isnan(mapped)).any():
        raise HsiError(f"Every measurement of {measured.name} lies on nodata in {band}.")

    plots = np.where(measured.features < 0, -1 - np.arange(len(mapped)), measured.features)
    _, plot, sizes = np.unique(plots[known], return_inverse=True, return_counts=True)
    flat = measured.rows.astype(np.int64) * band.scene.grid.width + measured.columns
    seen = np.bincount(plot, np.isin(flat[known], trained.flat)) > 0
    independent, said = without_trained(int(seen.sum()), int((~seen).sum()), "measurement", keep_trained)
    means = np.array([np.bincount(plot, values[known]) / sizes for values in (measured.targets, mapped)])
    errors = Errors.of(*(means[:, ~seen] if independent else means))
    notes = [note.replace("Training uses", "The figures use") for note in measured.notes] + said
    if np.isin(measured.targets, (0, 1)).all():
        notes.append("The measurements are all 0 or 1. If they mark targets, --kind scores gives the AUC.")
    return ValueEvaluation(
        **errors.as_dict(),
        band=band.name,
        on_nodata=len(np.unique(plots)) - len(sizes),
        trained_on=int(seen.sum()),
        independent=independent,
        notes=tuple(notes),
    )

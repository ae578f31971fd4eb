"""Training labels: which pixels of which scenes belong to which class."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hsitools.errors import HsiError
from hsitools.grid import Grid
from hsitools.io.labels.combined import CombinedLabels
from hsitools.io.labels.draw import Screen, Valid, all_on_nodata, draw
from hsitools.io.labels.groups import common_frame, number_rows, region_groups
from hsitools.io.labels.open import open_labels, without_folders
from hsitools.io.labels.pixels import Pixels
from hsitools.legend import Legend
from hsitools.wording import counted, some

MOST_PIXELS = 100_000


@dataclass(frozen=True, eq=False)
class Labels(Pixels):
    """Labelled pixels in order of scene, row and column.

    Attributes:
        classes: Index into `legend.entries`.
        groups: What validation keeps together: a polygon, or regions of one class in a spatial block.
        legend: The classes that have pixels.
        found: The pixels that the file gives each class, before the draw and before nodata.
        sources: What messages call each of their sources.
        files: The local files that they were read from.
        notes: What a user should know about how they were read.
        counts: The figures behind the notes.
    """

    legend: Legend
    found: np.ndarray
    sources: tuple[str, ...]
    files: tuple[str, ...]
    notes: list[str]
    counts: dict[str, Any]

    def __post_init__(self) -> None:
        if len(self.legend.entries) < 2:
            raise HsiError(
                f"{self.name} has a single class on the scene, {self.legend.entries[0].name!r}. "
                f"Training needs at least two.\n{' '.join(self.notes)}".strip()
            )

    @property
    def name(self) -> str:
        return " + ".join(self.sources)

    def on_valid(self, valid: np.ndarray) -> Labels:
        """These labels without the pixels where `valid` is false, nor the classes that this empties."""
        if valid.all():
            return self
        if not valid.any():
            raise all_on_nodata(self.name)
        kept, classes = np.unique(self.classes[valid], return_inverse=True)
        lost = [self.legend.entries[index].name for index in np.setdiff1d(self.classes, kept)]
        notes, counts = nodata_account(int((~valid).sum()), self.features_lost(valid), lost)
        return self.take(
            valid,
            classes=classes,
            legend=Legend(tuple(self.legend.entries[index] for index in kept)),
            found=self.found[kept],
            notes=self.notes + notes,
            counts=self.counts | counts,
        )

    def wasted_draw(self, valid: np.ndarray) -> bool:
        """Whether a class that was cut by the draw has lost most of its drawn pixels to nodata."""
        drawn = np.bincount(self.classes)
        return bool(((drawn < self.found) & (2 * np.bincount(self.classes, valid) < drawn)).any())

    def summary(self) -> dict[str, Any]:
        """For JSON. Of each class, `found` counts the pixels labelled and `pixels` those trained on."""
        classes = zip(
            self.legend.entries, self.found.tolist(), np.bincount(self.classes).tolist(), strict=True
        )
        name, *notes = without_folders([self.name, *self.notes], self.sources)
        return {
            "source": name,
            "pixels": len(self.classes),
            "classes": [
                {"value": entry.value, "name": entry.name, "found": found, "pixels": pixels}
                for entry, found, pixels in classes
            ],
            "pixels_on_nodata": 0,
            "features_on_nodata": 0,
            **self.counts,
            "notes": notes,
        }


def read_labels(
    source: Any,
    grids: Sequence[Grid],
    field: str | None = None,
    seed: int = 0,
    most: int = MOST_PIXELS,
    valid: Sequence[Valid] = (),
    min_cover: float | None = None,
) -> Labels:
    """The pixels that a raster, a vector file, a CSV or an array labels on these scenes.

    Args:
        source: A path, a GeoDataFrame, a DataArray or a NumPy array, or a list of these.
        grids: The grid of each scene.
        field: The field that holds the class, or the variable in a file of several arrays.
        seed: Decides the draw.
        most: With more labelled pixels than this, the largest classes are cut to one size by a random draw.
        valid: For each scene, gives the pixels (y, x) of a window that may be drawn. By default, all may.
        min_cover: The share of a pixel that its class must cover. By default half, where labels are finer.
    """
    labels, screen = open_labels(source, field, min_cover), Screen(valid)
    stream = screen(labels.pixels(grids), labels.name) if valid else labels.pixels(grids)
    drawn, totals = draw(stream, most, np.random.default_rng(seed))

    present, labelled = np.flatnonzero(totals), np.flatnonzero(totals + screen.dropped).tolist()
    by_code = {code: label.entry for code, label in zip(labelled, labels.classes(labelled), strict=True)}
    entries = [by_code[code] for code in present.tolist()]
    if screen.dropped.any():
        lost = [entry.name for code, entry in by_code.items() if not totals[code]]
        whole = len(screen.features_dropped - screen.features_kept)
        notes, counts = nodata_account(int(screen.dropped.sum()), whole, lost)
        labels.notes += notes
        labels.counts |= counts
    order = np.argsort([entry.value for entry in entries])
    classes = np.argsort(order)[np.searchsorted(present, drawn.classes)]
    found, kept = totals[present[order]], np.bincount(classes)
    if kept.sum() < found.sum():
        labels.notes.append(
            f"Training uses {kept.sum():,} of the {found.sum():,} labelled pixels: all of each class with up "
            f"to {kept.max():,}, and a seeded draw of that many from each larger one."
        )

    loose = drawn.groups < 0
    regions = np.zeros(len(classes), np.int64)
    if loose.any():
        points = common_frame(drawn.take(loose), grids)
        regions[loose] = region_groups(points, classes[loose], kept / found)
    return Labels(
        *(
            drawn.scene,
            drawn.rows,
            drawn.columns,
            classes,
            number_rows(drawn.groups, regions),
            drawn.features,
        ),
        legend=Legend(tuple(entries[index] for index in order)),
        found=found + screen.dropped[present[order]],
        sources=tuple(
            one.name for one in (labels.sources if isinstance(labels, CombinedLabels) else [labels])
        ),
        files=labels.files,
        notes=labels.notes,
        counts=labels.counts,
    )


def nodata_account(pixels: int, features: int, classes: list[str]) -> tuple[list[str], dict[str, int]]:
    """The notes and counts for the pixels, whole features and whole classes that lie on nodata."""
    whole = f", among them the whole of {counted(features, 'feature')}" if features else ""
    notes = [f"{counted(pixels, 'labelled pixel')} fell on nodata{whole}."]
    if classes:
        notes.append(f"Classes that lie wholly on nodata: {some(classes, 20)}.")
    return notes, {"pixels_on_nodata": pixels, "features_on_nodata": features}

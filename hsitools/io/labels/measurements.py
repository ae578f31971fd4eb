"""Measured numbers to learn from: which pixels of which scenes have which value."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hsitools.errors import HsiError
from hsitools.grid import Grid, Window
from hsitools.io.files.decimals import read_decimals
from hsitools.io.files.vector_files import is_vector
from hsitools.io.labels.classes import MISSING, is_bookkeeping, is_number, listing, name_key, named_field
from hsitools.io.labels.combined import summed
from hsitools.io.labels.draw import all_on_nodata, draw
from hsitools.io.labels.groups import block_groups, common_frame, connected, number_rows
from hsitools.io.labels.open import sources_in, without_folders
from hsitools.io.labels.overlay import FILL, holds_value, overlays, placement_notes
from hsitools.io.labels.pixels import Pixels, side_by_side
from hsitools.io.labels.raster import open_field, pixels_of
from hsitools.io.labels.rasterize import Runs, claims_in
from hsitools.io.labels.training import MOST_PIXELS, nodata_account
from hsitools.io.labels.vector import VectorSource
from hsitools.wording import counted

STRATA = 4096  # Plots are drawn from as classes are, so that a large one does not crowd out the others.


@dataclass(frozen=True, eq=False)
class Measurements(Pixels):
    """Pixels with a measured value, in order of scene, row and column.

    Attributes:
        classes: The stratum that each was drawn from.
        groups: What validation keeps together: a plot, or a spatial block of a raster.
        targets: The value of each, as float64.
        sources: What messages call each of their sources.
        files: The local files that they were read from.
        notes: What a user should know about how they were read.
        counts: The figures behind the notes, and the "field" of features.
    """

    ARRAYS = (*Pixels.ARRAYS, "targets")

    targets: np.ndarray
    sources: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)
    counts: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return " + ".join(self.sources)

    def on_valid(self, valid: np.ndarray) -> Measurements:
        """These measurements without the pixels where `valid` is false."""
        if valid.all():
            return self
        if not valid.any():
            raise all_on_nodata(self.name)
        notes, counts = nodata_account(int((~valid).sum()), self.features_lost(valid), [])
        return self.take(valid, notes=self.notes + notes, counts=self.counts | counts)

    def plots(self) -> np.ndarray:
        """Number the measurement that each pixel belongs to, from 0.

        That is its feature. In a raster it is the pixel itself, or the patch that it lies in if nodata
        surrounds that and all of it has one value.
        """
        own = np.zeros(len(self.rows), np.int64)
        if (loose := self.features < 0).any():
            patches = connected(self.scene[loose], np.column_stack([self.rows, self.columns])[loose])
            targets, first = self.targets[loose], np.unique(patches, return_index=True)[1]
            varied = np.bincount(patches, targets != targets[first][patches]) > 0
            own[loose] = np.where(varied[patches], np.arange(len(patches)), first[patches])
        return number_rows(self.features, own)

    def summary(self) -> dict[str, Any]:
        """For JSON."""
        figures = {"pixels": len(self.rows), "pixels_on_nodata": 0, "features_on_nodata": 0}
        name, *notes = without_folders([self.name, *self.notes], self.sources)
        return {"source": name, **figures, **self.counts, "notes": notes}


class MeasuredFeatures(VectorSource):
    """Plots with a number. A pixel in several takes their mean."""

    def __init__(self, source: Any, wanted: str | None) -> None:
        super().__init__(source)
        self.counts["field"] = chosen = self.number_field(wanted)
        ids, id_name = self.features.ids, self.features.id_name
        cells = ["" if name_key(cell) in MISSING else cell.strip() for cell in self.features.fields[chosen]]
        self.values = read_decimals(cells, lambda at: f"{self.name}, {id_name} {ids[at]}")
        self.values[np.isin(self.values, FILL)] = np.nan
        if np.isnan(self.values).all():
            raise self.empty(chosen)

    def number_field(self, wanted: str | None) -> str:
        fields = self.features.fields
        if wanted is not None:
            return named_field(fields, wanted, self.name)
        numeric = [f for f, cells in fields.items() if is_number(cells) and not is_bookkeeping(f, cells)]
        if len(numeric) != 1:
            raise HsiError(
                f"{self.name} has {counted(len(numeric), 'field')} of measured numbers. "
                f"Choose one with --label-field: {listing(fields)}."
            )
        if len(fields) > 1:
            self.notes.append(f"The values were read from the field {numeric[0]!r}.")
        return numeric[0]

    def pixels(self, grids: Sequence[Grid]) -> Iterator[Measurements]:
        shared = 0
        for scene, window, runs in self.tiles(grids, ~np.isnan(self.values), "value"):
            flat, parts, targets, several = self.means(runs, window)
            shared += several
            rows, columns = np.divmod(flat, window.shape[1])
            features = self.owners[parts]
            strata = np.where(self.polygons[parts] < 0, 0, 1 + features % STRATA)
            place = np.full(len(flat), scene), rows + window.top, columns + window.left
            yield Measurements(*place, strata, features, features, targets)
        if shared:
            self.notes.append(f"The mean of several features was taken in {counted(shared, 'pixel')}.")

    def means(self, runs: Runs, window: Window) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        """The flat index, a part and the mean value of each claimed pixel; how many have several features."""
        flat, parts, _ = claims_in(runs, window)
        # A line claims a pixel many times, and counts once.
        once = np.unique(flat * len(self.values) + self.owners[parts], return_index=True)[1]
        flat, parts = flat[once], parts[once]
        _, first, pixel, claims = np.unique(flat, return_index=True, return_inverse=True, return_counts=True)
        means = np.bincount(pixel, self.values[self.owners[parts]]) / claims
        return flat[first], parts[first], means, int((claims > 1).sum())


class MeasuredRaster:
    """A raster of numbers, with its scale applied. 0 is a value unless it is declared as nodata."""

    def __init__(self, source: Any, wanted: str | None) -> None:
        self.band = open_field(source, wanted)
        self.name, self.files = self.band.name, self.band.files
        self.notes: list[str] = []
        self.counts: dict[str, Any] = {}

    def pixels(self, grids: Sequence[Grid]) -> Iterator[Measurements]:
        self.notes += placement_notes(self.band, grids)
        scale = 1 if self.band.scale is None else float(self.band.scale[0])
        offset = 0 if self.band.offset is None else float(self.band.offset[0])
        found = False
        for scene, window, values, inside in overlays(self.band, grids, square=True):
            if (measured := inside & holds_value(self.band, values)).any():
                found = True
                scenes, rows, columns, none = pixels_of(scene, window, measured)
                targets = values[measured].astype(float) * scale + offset
                yield Measurements(scenes, rows, columns, np.zeros_like(rows), none, none, targets)
        if not found:
            raise HsiError(f"{self.name} has no value on the scene: every pixel there is nodata.")


def read_measurements(
    source: Any, grids: Sequence[Grid], field: str | None = None, seed: int = 0, most: int = MOST_PIXELS
) -> Measurements:
    """The pixels of these scenes that have a measured number. The arguments are those of `read_labels`."""
    sources: list[MeasuredFeatures | MeasuredRaster] = [
        (MeasuredFeatures if is_vector(member) else MeasuredRaster)(member, field)
        for member in sources_in(source)
    ]
    streams = [member.pixels(grids) for member in sources]
    stream = streams[0] if len(sources) == 1 else (averaged(*tile) for tile in side_by_side(streams))
    drawn, totals = draw(stream, most, np.random.default_rng(seed))

    prefix = len(sources) > 1
    notes = [f"{member.name}: " * prefix + note for member in sources for note in member.notes]
    if len(drawn.rows) < totals.sum():
        notes.append(
            f"Training uses a seeded draw of {len(drawn.rows):,} of the {totals.sum():,} measured pixels, "
            "in which small plots stay whole."
        )
    blocks = np.zeros(len(drawn.rows), np.int64)
    if (loose := drawn.features < 0).any():
        blocks[loose] = block_groups(common_frame(drawn.take(loose), grids))
    return replace(
        drawn,
        groups=number_rows(drawn.features, blocks),
        sources=tuple(member.name for member in sources),
        files=tuple(dict.fromkeys(file for member in sources for file in member.files)),
        notes=notes,
        counts=summed([member.counts for member in sources]),
    )


def averaged(claims: Measurements, first: np.ndarray) -> Measurements:
    """Each pixel once, with the mean of what the sources give it."""
    kept = np.unique(first)
    return claims.take(kept, targets=np.bincount(first, claims.targets)[kept] / np.bincount(first)[kept])

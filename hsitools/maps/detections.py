"""Detections: the patches of a band of scores that lie above a threshold, ranked by their peaks."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

import numpy as np
import shapely

from hsitools.errors import HsiError
from hsitools.grid import Window
from hsitools.io.files.scratch import Scratch
from hsitools.io.rasters.numbers import NumberBand
from hsitools.maps.area import PixelAreas
from hsitools.maps.geopackage import Features
from hsitools.maps.patches import find_pieces, thin_strips
from hsitools.maps.polygons import trace

FIELDS = {"peak": float, "mean": float, "pixels": int, "area_ha": float, "peak_row": int, "peak_column": int}
BATCH = 20_000


def threshold_for(band: NumberBand, share: float) -> float:
    """The lowest threshold that at most this share of the valid pixels exceed, or one pixel if that is more.

    It is exact to float32, and found in two passes that each settle 16 of its bits.
    """
    found, above = 0, 0
    for shift in (16, 0):
        counts = np.zeros(1 << 16, np.int64)
        for _, strip in _strips(band):
            keys = _flipped(strip[~np.isnan(strip)].view(np.int32)) >> shift
            digits = keys + (1 << 15) if shift else keys[keys >> 16 == found] & 0xFFFF
            counts += np.bincount(digits, minlength=len(counts))
        if shift and (most := max(round(share * counts.sum()), 1)) >= counts.sum():
            return -np.inf
        from_top = above + counts[::-1].cumsum()
        place = int(np.searchsorted(from_top, most, "right"))
        digit = len(counts) - 1 - place
        above = int(from_top[place] - counts[digit])
        found = digit - (1 << 15) if shift else found << 16 | digit
    threshold = float(_flipped(np.array([found], np.int32)).view(np.float32)[0])
    if not above:
        raise HsiError(
            f"{counts[digit]:,} pixels of {band} share its highest value, {threshold:g}, and --share allows "
            f"only {most:,}. Raise it, or give --threshold."
        )
    return threshold


def _flipped(bits: np.ndarray) -> np.ndarray:
    """The bits of floats as integers that are in the same order, or the reverse."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


def _strips(band: NumberBand) -> Iterator[tuple[Window, np.ndarray]]:
    # Adding zero turns −0 into 0.
    return ((window, band.read(window).astype(np.float32, copy=False) + 0) for window in band.strips())


def ranked(band: NumberBand, threshold: float, folder: Path) -> Iterator[Features]:
    """The detections, highest peak first. They are sorted on disk, within `folder`."""
    with (
        Scratch(folder, ".hsitools-detections-") as scratch,
        closing(sqlite3.connect(scratch / "detections.sqlite")) as database,
    ):
        database.execute(f"CREATE TABLE found (polygon, {', '.join(FIELDS)})")
        database.execute("CREATE INDEX by_rank ON found (peak DESC, peak_row, peak_column)")
        for polygons, fields in _detections(band, threshold):
            columns = (fields[name].tolist() for name in FIELDS)
            rows = zip(shapely.to_wkb(polygons), *columns, strict=True)
            database.executemany(f"INSERT INTO found VALUES (?{', ?' * len(FIELDS)})", rows)
        cursor, done = database.execute("SELECT * FROM found ORDER BY peak DESC, peak_row, peak_column"), 0
        # The first batch is given even if it is empty, so that there is a layer.
        for batch in chain([cursor.fetchmany(BATCH)], iter(lambda: cursor.fetchmany(BATCH), [])):
            table = np.array(batch, object).reshape(-1, 1 + len(FIELDS)).T
            fields = {name: table[at].astype(kind) for at, (name, kind) in enumerate(FIELDS.items(), 1)}
            yield shapely.from_wkb(table[0]), {"rank": done + 1 + np.arange(len(batch))} | fields
            done += len(batch)


def _detections(band: NumberBand, threshold: float) -> Iterator[Features]:
    """Each detection, once its last row is passed. Until then, a summary of its piece in each strip waits."""
    waiting, grid = np.zeros((0, 4)), band.scene.grid

    def masks() -> Iterator[tuple[Window, np.ndarray]]:
        nonlocal waiting
        for window, scores in _strips(band):
            for part, mask in thin_strips([(window, (scores > threshold).view(np.uint8))]):
                if len(mask):
                    waiting = np.vstack([waiting, _pieces(scores[part.within(window)], mask, part.top)])
                    yield part, mask

    areas = PixelAreas.of(grid)
    for patches in trace(masks(), grid.height, areas):
        if not len(patches.polygons):
            continue
        peaks = shapely.STRtree(shapely.points(waiting[:, [3, 2]] + 0.5))
        owners, own = peaks.query(patches.polygons, "contains")
        owners, own = (index[np.argsort(own)] for index in (owners, own))
        totals, scores, rows, columns = waiting[own].T
        waiting, best = np.delete(waiting, own, axis=0), _highest(scores, owners)
        yield (
            patches.polygons,
            {
                "peak": scores[best],
                "mean": np.bincount(owners, totals) / patches.pixels,
                "pixels": patches.pixels,
                "area_ha": patches.hectares if areas else np.full(len(best), np.nan),
                "peak_row": rows[best],
                "peak_column": columns[best],
            },
        )


def _pieces(scores: np.ndarray, mask: np.ndarray, top: int) -> np.ndarray:
    """For each patch of a strip (n, 4): the sum of its scores, their peak, and that one's row and column."""
    rows, columns = np.nonzero(mask)
    pieces, values = find_pieces(mask).numbers(mask.shape[1])[rows, columns], scores[rows, columns]
    best = _highest(values, pieces)
    totals = np.bincount(pieces, values)[pieces[best]]
    return np.column_stack([totals, values[best], rows[best] + top, columns[best]])


def _highest(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The index of the first highest value in each group that occurs."""
    highest = np.full(groups.max(initial=0) + 1, -np.inf, values.dtype)
    np.maximum.at(highest, groups, values)
    at = np.flatnonzero(values == highest[groups])
    return at[np.unique(groups[at], return_index=True)[1]]

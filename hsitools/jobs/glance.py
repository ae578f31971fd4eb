"""What a report needs from each tile, taken while the tile is being mapped."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hsitools.engine.chain import Chain
from hsitools.engine.pipeline import Pipeline, apply_to_pixels, slice_length
from hsitools.engine.spectra import to_spectra
from hsitools.grid import Grid, Window
from hsitools.io.rasters.numbers import SCORE
from hsitools.jobs.finished import FinishedTiles
from hsitools.models.classes import Classes
from hsitools.models.output import Arrays
from hsitools.models.values import Values
from hsitools.reports.composite import Composite
from hsitools.reports.detections import ScoreReport, find_peaks, highest_peaks
from hsitools.reports.report import MOST_BANDS, SIDE, ClassReport, ValueReport
from hsitools.reports.spectra import mean_and_spread
from hsitools.reports.thinning import Thinning
from hsitools.scene import Scene


@dataclass(frozen=True)
class Glance:
    """Looks at the pixels of its `thinning`. `confident` gives the confidence from single spectra."""

    grid: Grid
    bands: np.ndarray
    wavelengths: np.ndarray | None
    output: Classes | Values
    confident: Chain

    @classmethod
    def of(cls, scene: Scene, bands: np.ndarray, stages: Chain, output: Classes | Values) -> Glance:
        wavelengths = None if scene.wavelengths is None else scene.wavelengths[bands]
        return cls(scene.grid, bands, wavelengths, output, output.chain(stages, ["confidence"]))

    @property
    def arrays(self) -> list[str]:
        if self.scores:
            return ["picture", "moments", "peaks"]
        return ["picture", "moments", "present"] if isinstance(self.output, Classes) else ["picture"]

    @property
    def scores(self) -> list[int]:
        """The bands whose top detections are shown."""
        units = self.output.units if isinstance(self.output, Values) else ()
        return [band for band, unit in enumerate(units) if unit == SCORE][:MOST_BANDS]

    @property
    def thinning(self) -> Thinning:
        return Thinning(self.grid, SIDE)

    def take(self, pipeline: Pipeline, window: Window, arrays: Arrays, valid: np.ndarray) -> Arrays:
        """The tile's `picture` (y, x, channel), and the `moments` (3, class, band) of those `present`.

        The picture holds three colours, and then the first values, or the class and its confidence. Scores
        have the `moments` of one class, the background, and their `peaks`.
        """
        picked = self.thinning.picked(window)
        shown, valid = arrays["map"][picked][..., :MOST_BANDS], valid[picked]
        x = torch.zeros(0, len(self.bands))
        if valid.any():
            stored = pipeline.scene.read(window)[picked][valid]
            x = to_spectra(pipeline.scene, self.bands, stored, torch.device("cpu"))[0]
        colours = np.full((*valid.shape, 3), np.nan, np.float32)
        colours[valid] = x[:, Composite.choose(self.wavelengths, len(self.bands)).bands]
        if isinstance(self.output, Values):
            taken = {"picture": np.dstack([colours, shown])}
            if self.scores:
                x = x[:: self.thinning.step]
                taken["moments"] = _moments(x, torch.zeros(len(x), dtype=torch.int64), 1)
                taken["peaks"] = self._peaks(pipeline.scene, window, arrays["map"])
            return taken
        confidence = arrays["confidence"][picked]
        if not confidence.shape[-1]:
            confidence = np.full((*valid.shape, 1), np.nan, np.float32)
            parts = x.split(slice_length(self.confident, len(self.bands)))
            confidence[valid] = torch.cat([apply_to_pixels(self.confident, part)[:, 1:] for part in parts])
        # Of the classes in this tile alone: a library may have thousands.
        mapped = shown[valid][:, 0] > 0
        present, classes = np.unique(shown[valid][mapped, 0], return_inverse=True)
        x, confidence = x if mapped.all() else x[mapped], np.where(shown > 0, confidence, np.float32("nan"))
        return {
            "picture": np.dstack([colours, shown, confidence]),
            "moments": _moments(x, torch.from_numpy(classes), len(present)),
            "present": present,
        }

    def _peaks(self, scene: Scene, window: Window, values: np.ndarray) -> np.ndarray:
        """For each band of scores and each of its peaks: the score, row and column, and the spectrum."""
        peaks = np.array([find_peaks(values[..., band]) for band in self.scores])
        spectra = np.full((*peaks.shape[:2], len(self.bands)), np.nan)
        if (found := ~np.isnan(peaks[..., 0])).any():
            stored = scene.read(window)[*peaks[found][:, 1:].astype(int).T]
            spectra[found] = to_spectra(scene, self.bands, stored, torch.device("cpu"))[0]
        return np.dstack([peaks + np.array([0, window.top, window.left]), spectra])

    def report(
        self, finished: FinishedTiles, tally: np.ndarray, summary: dict[str, Any], facts: dict[str, Any]
    ) -> ClassReport | ValueReport:
        """`facts` are the fields of the report that do not come from the pixels."""
        picture = None
        for window, part in finished.read("picture"):
            if picture is None:
                picture = np.empty((*self.thinning.shape, part.shape[2]), np.float32)
            picture[self.thinning.place(window).slices] = part
        assert picture is not None
        facts = facts | {
            "grid": self.grid,
            "image": picture[..., :3],
            "band_numbers": self.bands + 1,
            "wavelengths": self.wavelengths,
        }
        if isinstance(self.output, Values):
            facts |= {"bands": summary["values"], "values": picture[..., 3:]}
            if not self.scores:
                return ValueReport(**facts)
            peaks = [np.zeros((0, 3 + len(self.bands)))] * len(self.scores)
            for _, tile in finished.read("peaks"):
                peaks = [highest_peaks(np.vstack(pair)) for pair in zip(peaks, tile, strict=True)]
            named = {self.output.names[band]: own for band, own in zip(self.scores, peaks, strict=True)}
            mean, spread = mean_and_spread(finished.totals("moments")[0][:, 0])
            return ScoreReport(peaks=named, mean=mean, spread=spread, **facts)
        legend = self.output.final.occurring(tally)
        shown = np.isin(self.output.final.values, legend.values)
        moments = np.zeros((3, len(legend.entries), len(self.bands)))
        for (_, present), (_, part) in zip(finished.read("present"), finished.read("moments"), strict=True):
            moments[:, np.searchsorted(legend.values, present)] += part
        mean, spread = mean_and_spread(moments)
        return ClassReport(
            legend=legend,
            counts=tally[shown],
            labels=picture[..., 3].astype(legend.dtype),
            confidence=picture[..., 4],
            mean=mean,
            spread=spread,
            measure=self.output.measure,
            **facts,
        )


def _moments(x: Tensor, classes: Tensor, count: int) -> np.ndarray:
    """The number, sum and sum of squares (3, class, band) of each class's spectra."""
    moments = torch.zeros(3, count, x.shape[1], dtype=torch.float64)
    moments[0] = classes.bincount(minlength=count)[:, None]
    for part, members in zip(x.split(4096), classes.split(4096), strict=True):
        moments[1].index_add_(0, members, part := part.double().contiguous())
        moments[2].index_add_(0, members, part.square())
    return moments.numpy()

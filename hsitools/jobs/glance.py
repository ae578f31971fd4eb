"""What a report needs from each tile, taken while the tile is being mapped."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from hsitools.engine.pipeline import Pipeline
from hsitools.engine.spectra import to_spectra
from hsitools.grid import Grid, Window
from hsitools.jobs.finished import FinishedTiles
from hsitools.maps.legend import Legend

SIDE = 800
"""The most pixels along a side of the report's pictures."""


@dataclass(frozen=True)
class Glance:
    """Looks at every `step`th row and column of the scene. `view` holds the three bands to show."""

    grid: Grid
    legend: Legend
    view: list[int]

    @property
    def step(self) -> int:
        return -(-max(self.grid.shape) // SIDE)

    def take(
        self, pipeline: Pipeline, window: Window, labels: np.ndarray, confidence: np.ndarray
    ) -> dict[str, Any]:
        """The tile's `picture` (y, x, 5: label, confidence, colours) and `moments` (3, class, band)."""
        picked = tuple(slice(-start % self.step, None, self.step) for start in window[:2])
        labels = labels[picked]
        picture = np.full((*labels.shape, 5), np.nan, np.float32)
        picture[..., 0], picture[..., 1] = labels, confidence[picked]
        moments = torch.zeros(3, len(self.legend.entries), len(pipeline.bands), dtype=torch.float64)
        if (mapped := labels > 0).any():
            stored = pipeline.scene.read(window)[picked][mapped]
            x = to_spectra(pipeline.scene, pipeline.bands, stored, torch.device("cpu"))[0].double()
            picture[mapped, 2:] = x[:, self.view]
            classes = torch.from_numpy(np.searchsorted(self.legend.values, labels[mapped]))
            for moment, values in zip(moments, (torch.ones(()).to(x).expand_as(x), x, x * x), strict=True):
                moment.index_add_(0, classes, values)
        return {"picture": picture, "moments": moments.numpy()}

    def gather(self, finished: FinishedTiles) -> dict[str, Any]:
        """The `Report` fields that come from the pixels."""
        picture = np.empty((*(-(-side // self.step) for side in self.grid.shape), 5), np.float32)
        for window, part in finished.read("picture"):
            picture[Window(*(-(-edge // self.step) for edge in window)).slices] = part
        count, total, squares = sum((part for _, part in finished.read("moments")), np.zeros((3, 1, 1)))
        with np.errstate(invalid="ignore"):
            mean = total / count
            spread = np.sqrt(np.maximum(squares / count - mean**2, 0))
        labels = picture[..., 0].astype(self.legend.dtype)
        return {
            "labels": labels,
            "confidence": picture[..., 1],
            "image": picture[..., 2:],
            "mean": mean,
            "spread": spread,
        }

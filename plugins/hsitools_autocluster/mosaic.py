"""The part of the scenes that the fit works on, and what its neighbouring pixels tell."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from hsitools import FitData, Stage

WINDOWS = 96
SIDE = 48
WHOLE = 256
"""The side of the windows where the scenes are small enough to be read whole."""

SLICE = 8192
"""Stages with no halo get about this many pixels at a time, to bound their memory."""

STRIDES = (1, 2, 4)
"""Pixels this far apart in a row or column count as neighbours."""


class Mosaic(NamedTuple):
    """Windows, one below the other with nodata between: `values` (y, x, channel) and `valid` (y, x).

    Stages treat it as one tile, so that no halo is read.
    """

    values: Tensor
    valid: Tensor

    @classmethod
    def read(cls, data: FitData, after: list[Stage]) -> "Mosaic":
        patches = data.patches(WHOLE if data.pixels <= 2 * WHOLE**2 else SIDE, WINDOWS, after)
        width, gap = max(valid.shape[1] for _, valid in patches) + max(STRIDES), max(STRIDES)
        return cls(
            torch.cat([pad(x.cpu(), (0, 0, 0, width - x.shape[1], 0, gap)) for x, _ in patches]),
            torch.cat([pad(valid.cpu(), (0, width - valid.shape[1], 0, gap)) for _, valid in patches]),
        )

    def through(self, *stages: Stage) -> "Mosaic":
        values = self.values
        for stage in stages:
            rows = len(values) if stage.halo else -(-SLICE // values.shape[1])
            parts = zip(values.split(rows), self.valid.split(rows), strict=True)
            values = torch.cat([stage(x, valid) for x, valid in parts])
        return Mosaic(values, self.valid)

    def at(self, places: Tensor) -> Tensor:
        """The values (..., channel) at `places` (...), which count the pixels row by row."""
        return self.values.flatten(0, 1)[places]

    def neighbours(self, places: Tensor) -> Tensor:
        """The places (stride, 2, n) right of and below the `places` (n). At nodata, the place itself."""
        steps = torch.tensor(STRIDES)[:, None] * torch.tensor([1, self.valid.shape[1]])
        found = places + steps[..., None]
        return found.where(self.valid.flatten()[found], places)

    def likeness(self, places: Tensor) -> float:
        """From 0, where adjacent pixels are no more alike than any two, to 1 from a correlation of ½ on."""
        adjacent, own = self.neighbours(places)[0], self.at(places)
        if not (known := adjacent != places).any():
            return 0
        step = (self.at(adjacent) - own)[known].square().sum(1).mean()
        correlation = 1 - step / (2 * own.var(0, correction=0).sum()).clamp_min(1e-30)
        return float((2 * correlation).clamp(0, 1)) ** 2

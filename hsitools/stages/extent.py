"""The ranges of spectra and of results within which a model of measured numbers may be believed."""

import torch
from torch import Tensor

from hsitools.contract.stage import Stage
from hsitools.stages.linear import affine


class Extent(Stage):
    """Passes values on, but for NaN where the pixel's spectrum s has ‖(W s + b) / side‖ above 1.

    `weight` is (axis, channel) and `bias` (axis). `sides` (2, axis) says how far the range goes below 0
    and above it.
    """

    name = "extent"
    any_order = wants_spectra = True
    memory = 512
    weight: Tensor
    bias: Tensor
    sides: Tensor

    def forward(self, x: Tensor, valid: Tensor, spectra: Tensor) -> Tensor:
        placed = affine(spectra, self.weight, self.bias)
        shares = torch.maximum(placed / -self.sides[0], placed / self.sides[1])
        return torch.where(shares.square_().sum(-1, keepdim=True) <= 1, x, torch.nan)


class Bounds(Stage):
    """Passes values on, but for NaN where the first is not from `low` to `high`."""

    name = "bounds"
    any_order = True
    memory = 32
    low: float
    high: float

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        return torch.where(x[..., :1].clamp(self.low, self.high) == x[..., :1], x, torch.nan)

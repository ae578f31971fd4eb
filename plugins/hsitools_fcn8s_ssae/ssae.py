"""The stacked sparse autoencoder: its layers, its pretraining loss, and the stage that maps with it."""

import math
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from hsitools import Stage
from hsitools.stages import Linear

HIDDEN_LAYERS = 4
GAIN = 4
"""Glorot's initialisation is for a slope of 1, and the sigmoid's is a quarter."""


class Layer(NamedTuple):
    weight: Tensor
    bias: Tensor

    def encode(self, x: Tensor) -> Tensor:
        """σ(x Wᵀ + b) − ½. Centred activations train faster, and the ½ ends up in the next bias."""
        return functional.linear(x, *self).sigmoid() - 0.5


def layer_widths(inputs: int, classes: int) -> list[int]:
    """The hidden and output widths: each hidden one is round(√(previous width × classes))."""
    widths = [inputs]
    for _ in range(HIDDEN_LAYERS):
        widths.append(round(math.sqrt(widths[-1] * classes)))
    return [*widths[1:], classes]


def new_layers(widths: list[int], device: torch.device) -> list[Layer]:
    weights = (GAIN * math.sqrt(2 / (m + n)) * torch.randn(n, m) for m, n in pairwise(widths))
    return [Layer(weight.to(device), torch.zeros(len(weight), device=device)) for weight in weights]


def encode(x: Tensor, layers: list[Layer]) -> Tensor:
    for layer in layers:
        x = layer.encode(x)
    return x


def sparse_loss(x: Tensor, encoder: Layer, decoder: Layer, decay: float, rho: float, beta: float) -> Tensor:
    """½ mean ‖x̂ − x‖² + λ/2 Σ W² + β Σ_j KL(ρ ‖ ρ̂_j), where ρ̂_j is unit j's mean activation over `x`."""
    code = encoder.encode(x)
    error = (functional.linear(code, *decoder) - x).square().sum(1).mean()
    squares = encoder.weight.square().sum() + decoder.weight.square().sum()
    mean = (code.mean(0) + 0.5).clamp(1e-6, 1 - 1e-6)
    divergence = rho * (rho / mean).log() + (1 - rho) * ((1 - rho) / (1 - mean)).log()
    return error / 2 + decay / 2 * squares + beta * divergence.sum()


class Ssae(Stage):
    """Class scores from each pixel's k × k neighbourhood of maps, and its spectrum.

    The first layer is `neighbourhood` (width, k, k, maps), `spectral` (width, bands) and `bias_0`: a
    convolution, so that no neighbourhood is ever copied out. Each later one is `weight_N` and `bias_N`.
    """

    name = "fcn8s-ssae.ssae"
    any_order = True
    wants_spectra = True
    neighbourhood: Tensor
    spectral: Tensor
    bias_0: Tensor

    @classmethod
    def of(cls, layers: list[Layer], window: int, maps: Linear, spectra: Linear) -> "Ssae":
        """The stage for `layers` that were trained on inputs scaled by `maps` and `spectra`."""
        weight, bias = layers[0]
        neighbourhood, spectral = weight.split([window**2 * len(maps.bias), len(spectra.bias)], 1)
        neighbourhood = neighbourhood.unflatten(1, (window, window, -1))
        weights = {
            "neighbourhood": neighbourhood @ maps.weight,
            "spectral": spectral @ spectra.weight,
            "bias_0": bias + neighbourhood.sum((1, 2)) @ maps.bias + spectral @ spectra.bias,
        }
        for index, (weight, bias) in enumerate(layers[1:], 1):
            weights |= {f"weight_{index}": weight, f"bias_{index}": bias - weight.sum(1) / 2}
        return cls(**weights, halo=window // 2, memory=8 * (len(spectral) + spectra.weight.shape[1]) + 256)

    def forward(self, x: Tensor, valid: Tensor, spectra: Tensor) -> Tensor:
        image = x[None].permute(0, 3, 1, 2).contiguous(memory_format=torch.channels_last)
        kernel = self.neighbourhood.permute(0, 3, 1, 2)
        h = functional.conv2d(image, kernel, self.bias_0, padding=self.halo)[0].permute(1, 2, 0).flatten(0, 1)
        h.addmm_(spectra.flatten(0, 1), self.spectral.T)
        for index in range(1, HIDDEN_LAYERS + 1):
            weight, bias = self.get_buffer(f"weight_{index}"), self.get_buffer(f"bias_{index}")
            h = functional.linear(h.sigmoid_(), weight, bias)
        return h.unflatten(0, x.shape[:2])

"""The autoencoder and its loss."""

from itertools import pairwise

import torch
from torch import Tensor

from hsitools import Stage
from hsitools.stages import affine, memberships, power, squared_distances

Layers = list[tuple[Tensor, Tensor]]
"""The weight (out, in) and the bias (out) of each layer."""


def new_layers(widths: list[int], device: torch.device) -> Layers:
    """Layers from `widths[0]` inputs to `widths[-1]` outputs, with Glorot's uniform weights."""
    return [
        (torch.nn.init.xavier_uniform_(torch.empty(out, into)).to(device), torch.zeros(out, device=device))
        for into, out in pairwise(widths)
    ]


def through(layers: Layers, x: Tensor) -> Tensor:
    """h ↦ tanh(W h + b) for each layer in turn, from `x` (..., in) to (..., out).

    tanh(a) = 2σ(2a) − 1, and on a CPU σ takes a quarter of the time. So each layer hands on σ(2a),
    and the next folds the 2 and the −1 into its weights.
    """
    weight, bias = layers[0]
    x = affine(x, 2 * weight, 2 * bias).sigmoid_()
    for weight, bias in layers[1:]:
        x = affine(x, 4 * weight, 2 * (bias - weight.sum(1))).sigmoid_()
    return 2 * x - 1


def losses(
    encoder: Layers, decoder: Layers, x: Tensor, centres: Tensor | None, fuzzifier: float
) -> tuple[Tensor, Tensor]:
    """‖x − x̂‖² and Σ_j u_j^m ‖h − c_j‖², each averaged over the pixels `x` (n, d).

    Memberships u are recomputed from the codes h, and then held fixed like the centres c, so that the
    second term's gradient is the paper's. It is zero while there are no centres.
    """
    codes = through(encoder, x)
    rebuilt = affine(through(decoder[:-1], codes) if decoder[:-1] else codes, *decoder[-1])
    reconstruction = (rebuilt - x).square().sum() / len(x)
    if centres is None:
        return reconstruction, torch.zeros_like(reconstruction)
    distances = squared_distances(centres, codes)
    weights = power(memberships(distances.detach(), fuzzifier), fuzzifier)
    return reconstruction, (weights * distances).sum() / len(x)


class Encoder(Stage):
    """The trained encoder, with its layers as `weight0`, `bias0`, `weight1` and so on, `depth` in all."""

    name = "edfcc.encoder"
    any_order = True
    cache = True
    precision = "float16"
    depth: int

    @classmethod
    def of(cls, layers: Layers) -> "Encoder":
        weights = {f"weight{number}": weight for number, (weight, _) in enumerate(layers)}
        biases = {f"bias{number}": bias for number, (_, bias) in enumerate(layers)}
        return cls(depth=len(layers), **weights, **biases)

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        return through(
            [(getattr(self, f"weight{n}"), getattr(self, f"bias{n}")) for n in range(self.depth)], x
        )

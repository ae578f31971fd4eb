"""The autoencoder and its loss."""

from itertools import pairwise

import torch
from torch import Tensor

from hsitools import Stage
from hsitools.stages import affine, memberships, power, product, squared_distances

Layers = list[tuple[Tensor, Tensor]]
"""The weight (out, in) and the bias (out) of each layer."""


def new_layers(widths: list[int], device: torch.device) -> Layers:
    """Layers from `widths[0]` inputs to `widths[-1]` outputs, with Glorot's uniform weights."""
    return [
        (torch.nn.init.xavier_uniform_(torch.empty(out, into)).to(device), torch.zeros(out, device=device))
        for into, out in pairwise(widths)
    ]


def through(layers: Layers, x: Tensor) -> Tensor:
    """h ↦ tanh(W h + b) for each layer in turn, from the rows of `x` (n, in) to (n, out)."""
    return _through_sigmoids(_for_sigmoids(layers), x)


def _for_sigmoids(layers: Layers) -> Layers:
    """tanh(a) = 2σ(2a) − 1, and on a CPU σ takes a quarter of the time.

    So each layer hands on σ(2a), and the next folds the 2 and the −1 into its weights.
    """
    (weight, bias), *others = layers
    return [(2 * weight, 2 * bias), *((4 * weight, 2 * (bias - weight.sum(1))) for weight, bias in others)]


def _through_sigmoids(layers: Layers, x: Tensor) -> Tensor:
    for weight, bias in layers:
        x = product(weight, x, bias).sigmoid_().T
    return (2 * x).sub_(1)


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

    def __init__(self, **fields: object) -> None:
        super().__init__(**fields)
        layers = [(getattr(self, f"weight{n}"), getattr(self, f"bias{n}")) for n in range(self.depth)]
        self.memory = 4 * max(sum(weight.shape) for weight, _ in layers)
        for number, (weight, bias) in enumerate(_for_sigmoids(layers)):
            self.register_buffer(f"folded_weight{number}", weight, persistent=False)
            self.register_buffer(f"folded_bias{number}", bias, persistent=False)

    @classmethod
    def of(cls, layers: Layers) -> "Encoder":
        weights = {f"weight{number}": weight for number, (weight, _) in enumerate(layers)}
        biases = {f"bias{number}": bias for number, (_, bias) in enumerate(layers)}
        return cls(depth=len(layers), **weights, **biases)

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        layers = [
            (getattr(self, f"folded_weight{n}"), getattr(self, f"folded_bias{n}")) for n in range(self.depth)
        ]
        return _through_sigmoids(layers, x.flatten(0, -2)).unflatten(0, x.shape[:-1])

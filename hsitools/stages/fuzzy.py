"""Fuzzy memberships and fuzzy c-means.

Tables of distances and memberships are (centre, point), as the papers write them. Sums over a handful of
centres then run along whole rows of points, which is several times as fast as the other way round.
"""

import torch
from torch import Tensor
from torch.nn import functional

from hsitools.stage import Stage

_TINY = torch.finfo(torch.float32).tiny


def squared_distances(centres: Tensor, x: Tensor) -> Tensor:
    """‖x_i − c_j‖² (..., k, n), from `centres` (..., k, d) to the rows of `x` (n, d).

    It is computed as ‖x‖² − 2 x·c + ‖c‖², so centre the data first.
    """
    products = (-2 * centres) @ x.T
    return products.add_(centres.square().sum(-1, keepdim=True)).add_(x.square().sum(-1)).clamp_min_(0)


def memberships(distances: Tensor, fuzzifier: float) -> Tensor:
    """u_j ∝ d_j^(−1/(m−1)), summing to 1 over the centres, from squared distances (..., k, n).

    A point on a centre belongs to it alone.
    """
    distances = distances.clamp_min(_TINY)
    # Ratios to the nearest lie in (0, 1], so that no power overflows.
    shares = (distances.amin(-2, keepdim=True) / distances).pow_(1 / (fuzzifier - 1))
    return shares.div_(shares.sum(-2, keepdim=True))


def weighted_means(weights: Tensor, x: Tensor, previous: Tensor) -> Tensor:
    """c_j = Σ_i w_ji x_i / Σ_i w_ji, for `weights` (..., k, n). A centre with no weight stays at `previous`."""
    totals = weights.sum(-1, keepdim=True)
    return torch.where(totals > 0, weights @ x / totals, previous)


def fuzzy_cmeans(
    x: Tensor, centres: Tensor, fuzzifier: float, *, iterations: int = 100, tolerance: float = 1e-3
) -> Tensor:
    """The centres (k, d) that minimise Σ_ji u_ji^m ‖x_i − c_j‖² over the rows of `x`, from the given start.

    It stops once no centre moves by more than `tolerance` times the data's standard deviation.
    """
    mean = x.mean(0)
    x, centres = x - mean, centres - mean
    settled = tolerance * x.norm() / len(x) ** 0.5
    for _ in range(iterations):
        weights = memberships(squared_distances(centres, x), fuzzifier).pow_(fuzzifier)
        previous, centres = centres, weighted_means(weights, x, centres)
        if (centres - previous).norm(dim=-1).max() < settled:
            break
    return centres + mean


class Memberships(Stage):
    """A last stage: the nearest of `centres` (k, d) wins, and shares are memberships under `fuzzifier`."""

    name = "memberships"
    centres: Tensor
    fuzzifier: float

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        # −‖x − c‖²/2, less a term that all centres share, is one matrix product. Measuring the
        # centres from their middle keeps the data's offset from swamping their differences.
        middle = self.centres.mean(0)
        offsets = self.centres - middle
        return functional.linear(x, offsets, -(offsets * (middle + offsets / 2)).sum(1))

    def probabilities(self, scores: Tensor, x: Tensor) -> Tensor:
        middle = self.centres.mean(0)
        distances = squared_distances(self.centres - middle, (x - middle).flatten(0, -2))
        return memberships(distances, self.fuzzifier).T.reshape(scores.shape)

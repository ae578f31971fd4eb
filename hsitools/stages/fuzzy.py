"""Fuzzy memberships and fuzzy c-means.

Tables of distances and memberships are (centre, point). Sums over a handful of centres then run along
whole rows of points, which is several times as fast as the other way round.
"""

import torch
from torch import Tensor

from hsitools.contract.stage import Stage
from hsitools.stages.linear import affine

_TINY = torch.finfo(torch.float32).tiny
_TABLE = 2**17
"""Elements in a table of distances that stays in a CPU's cache."""


def squared_distances(centres: Tensor, x: Tensor) -> Tensor:
    """‖x_i − c_j‖² (k, n), from `centres` (k, d) to the rows of `x` (n, d).

    It is computed as ‖x‖² − 2 x·c + ‖c‖², so centre the data first.
    """
    # `vector_norm` needs no copy of x, but takes 50 times as long if x is stored channel by channel.
    squares = x.square().sum(1) if x.stride(0) == 1 else torch.linalg.vector_norm(x, dim=1).square()
    norms = centres.square().sum(1, keepdim=True) + squares
    return norms.addmm_(centres, x.T, alpha=-2).clamp_min_(0)


def lifted(x: Tensor) -> Tensor:
    """(x, ‖x‖², 1) for the rows of `x` (n, d). Squared distances are linear in these."""
    rows = x.new_empty(x.shape[1] + 2, len(x))
    rows[:-2], rows[-1] = x.T, 1
    torch.sum(rows[:-2].square(), 0, out=rows[-2])
    return rows.T


def distance_terms(centres: Tensor) -> Tensor:
    """The weight (k, d + 2) whose `product` with `lifted` points is their squared distances to `centres`.

    With few channels and many centres, that saves two passes over the table. Rounding may go below zero.
    """
    squares = centres.square().sum(1, keepdim=True)
    return torch.cat([-2 * centres, torch.ones_like(squares), squares], 1)


def memberships(distances: Tensor, fuzzifier: float) -> Tensor:
    """u_j ∝ d_j^(−1/(m−1)), summing to 1 over the centres, from squared distances (k, n).

    A point on a centre belongs to it alone. At m = 1 every point belongs to its nearest centre.
    """
    distances = distances.clamp_min(_TINY)
    nearest = distances.amin(0)
    # Ratios to the nearest lie in (0, 1], so that no power overflows.
    shares = distances.eq_(nearest) if fuzzifier == 1 else power(nearest / distances, 1 / (fuzzifier - 1))
    return shares.div_(shares.sum(0))


def power(x: Tensor, exponent: float) -> Tensor:
    """x^exponent for x ≥ 0. Except for small whole exponents, torch's `pow` takes twice as long."""
    return x.pow(exponent) if exponent in (1, 2, 3) else x.log().mul_(exponent).exp_()


def blocks(x: Tensor, k: int) -> tuple[Tensor, ...]:
    """The rows of `x` in blocks whose distances to k centres take little memory."""
    return x.split(max(_TABLE // k, 512))


def fuzzy_cmeans(
    x: Tensor, centres: Tensor, fuzzifier: float, *, iterations: int = 100, tolerance: float = 1e-3
) -> Tensor:
    """The centres (k, d) that minimise Σ_ji u_ji^m ‖x_i − c_j‖² over the rows of `x`, from the given start.

    Each iteration takes memberships, then c_j = Σ_i u_ji^m x_i / Σ_i u_ji^m. At m = 1 that is Lloyd's
    k-means. It stops once no centre moves by more than `tolerance` times the points' median radius.
    """
    middle = _middle(centres)
    x, centres = x - middle, centres - middle
    settled = tolerance * x.norm(dim=1).median()
    for _ in range(iterations):
        sums, totals = torch.zeros_like(centres), torch.zeros_like(centres[:, :1])
        for block in blocks(x, len(centres)):
            weights = _weights(centres, block, fuzzifier)
            sums.addmm_(weights, block)
            totals += weights.sum(1, keepdim=True)
        previous, centres = centres, torch.where(totals > _TINY, sums / totals, centres)
        if (centres - previous).norm(dim=1).max() <= settled:
            break
    return centres + middle


def _weights(centres: Tensor, x: Tensor, fuzzifier: float) -> Tensor:
    """u^m (k, n). At m = 1 that is 1 for the nearest centres, which takes no whole distances to find."""
    if fuzzifier > 1:
        return power(memberships(squared_distances(centres, x), fuzzifier), fuzzifier)
    distances = torch.addmm(centres.square().sum(1, keepdim=True), centres, x.T, alpha=-2)
    return distances.eq_(distances.amin(0))


def closeness(centres: Tensor) -> tuple[Tensor, Tensor]:
    """The weight and bias that take x to −‖x − c‖²/2 (k), less a term that all centres share."""
    middle = _middle(centres)
    offsets = centres - middle
    return offsets, -(offsets * (middle + offsets / 2)).sum(1)


def nearest_centre(x: Tensor, centres: Tensor) -> Tensor:
    """The index (n) of the centre that is nearest to each row of `x`."""
    weight, bias = closeness(centres)
    return torch.cat([affine(block, weight, bias).max(1).indices for block in blocks(x, len(centres))])


def _middle(centres: Tensor) -> Tensor:
    """An origin from which float32 can tell the centres apart, even if one of them sits on wild values."""
    return centres.median(0).values


class Memberships(Stage):
    """A last stage: the nearest of `centres` (k, d) wins, and shares are memberships under `fuzzifier`."""

    name = "memberships"
    any_order = True
    centres: Tensor
    fuzzifier: float
    weight: Tensor
    bias: Tensor

    def __init__(self, **fields: object) -> None:
        super().__init__(**fields)
        if "memory" not in fields:
            self.memory = 4 * (2 * len(self.centres) + self.centres.shape[1])
        for name, derived in zip(("weight", "bias"), closeness(self.centres), strict=True):
            self.register_buffer(name, derived, persistent=False)

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        return affine(x, self.weight, self.bias)

    def probabilities(self, scores: Tensor, x: Tensor) -> Tensor:
        middle = _middle(self.centres)
        distances = squared_distances(self.centres - middle, (x - middle).flatten(0, -2))
        return memberships(distances, self.fuzzifier).T.reshape(scores.shape)

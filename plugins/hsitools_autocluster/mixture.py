"""A mixture of Gaussians that share one covariance, so that its scores are linear."""

import torch
from torch import Tensor

from hsitools.stages import Linear, affine

ITERATIONS = 15


def refine(x: Tensor, labels: Tensor, k: int) -> Linear | None:
    """The log-posteriors of the mixture that EM finds for the rows of `x` (n, d), starting from `labels`.

    It stops before any cluster would shrink to a tenth, as one does that closes in on a few odd pixels, and
    gives None if that happens at once.
    """
    total = x.double().T @ x.double() / len(x)
    floor = 1e-5 * total.trace() / len(total) * torch.eye(len(total))
    shares, stage = x.new_zeros(len(x), k).scatter_(1, labels[:, None], 1), None
    for _ in range(ITERATIONS):
        priors = shares.double().mean(0)
        means = shares.double().T @ x.double() / len(x) / priors[:, None]
        weight = torch.linalg.solve(total - (means.T * priors) @ means + floor, means.T).T
        weight, bias = weight.float(), (priors.log() - (weight * means).sum(1) / 2).float()
        scores = affine(x, weight, bias)
        best, winners = scores.max(1, keepdim=True)
        if (10 * winners[:, 0].bincount(minlength=k) <= labels.bincount()).any():
            break
        # The bound keeps out subnormal numbers, which are slow.
        shares, stage = (scores - best).clamp_min_(-30).softmax(1), Linear(weight=weight, bias=bias)
    return stage

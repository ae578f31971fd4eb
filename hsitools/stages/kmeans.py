"""k-means."""

import math

import torch
from torch import Tensor

from hsitools.stages.fuzzy import squared_distances, weighted_means


def kmeans(x: Tensor, k: int, *, restarts: int = 4, iterations: int = 100) -> Tensor:
    """The centres (k, d) of the best of `restarts` runs of k-means on the rows of `x` (n, d).

    Starts are drawn from torch's global generator.
    """
    mean = x.mean(0)
    x = x - mean
    runs = [_lloyd(x, _spread_starts(x, k), iterations) for _ in range(restarts)]
    return min(runs, key=lambda centres: float(squared_distances(centres, x).amin(0).sum())) + mean


def _spread_starts(x: Tensor, k: int) -> Tensor:
    """Greedy k-means++."""
    chosen = [x[int(torch.randint(len(x), ()))]]
    nearest = squared_distances(chosen[0][None], x)[0]
    for _ in range(k - 1):
        drawn = torch.multinomial(nearest.cpu() + 1e-30, 2 + int(math.log(k)), replacement=True)
        candidates = x[drawn.to(x.device)]
        after = squared_distances(candidates, x).minimum(nearest)
        best = after.sum(1).argmin()
        chosen.append(candidates[best])
        nearest = after[best]
    return torch.stack(chosen)


def _lloyd(x: Tensor, centres: Tensor, iterations: int) -> Tensor:
    settled = 1e-3 * x.norm() / len(x) ** 0.5
    for _ in range(iterations):
        distances = squared_distances(centres, x)
        previous, centres = centres, weighted_means(distances.eq_(distances.amin(0)), x, centres)
        if (centres - previous).norm(dim=-1).max() <= settled:
            break
    return centres

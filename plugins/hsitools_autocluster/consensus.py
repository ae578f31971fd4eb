"""The clustering that the members of an ensemble agree on.

A pixel is the row of all members' indicators, over √members. The product of two pixels is then the share of
the members that put them together, and the product of two means is the mean of that between two groups.
"""

import numpy as np
import torch
from torch import Tensor

from hsitools.stages import fuzzy_cmeans, nearest_centre
from hsitools_autocluster.mixture import indicators

PIXELS = 2000


def consensus(labels: list[Tensor], k: int) -> Tensor | None:
    """The cluster (n) of each pixel, from the `labels` (n) that each member gives; None if they show no k.

    Small groups are merged by average linkage, which lets clusters differ much in size. A few rounds of
    k-means then settle the boundaries.
    """
    if not labels:
        return None
    x = torch.cat([indicators(own) for own in labels]).T / len(labels) ** 0.5
    some = x[: max(PIXELS, 50 * k)]
    # Pixels that all members treat alike are one start, however many they are.
    kinds = torch.stack(labels, 1)[: len(some)].numpy()
    firsts = np.sort(np.unique(kinds, axis=0, return_index=True)[1])[: 5 * k + 8]
    groups = indicators(nearest_centre(some, fuzzy_cmeans(some, some[firsts], 1, iterations=2)))
    sizes = groups.sum(1)
    weights = indicators(linked(groups @ some / sizes[:, None], sizes, k)) @ groups
    centres = fuzzy_cmeans(some, weights @ some / weights.sum(1)[:, None], 1, iterations=3)
    clusters = nearest_centre(x, centres)
    return clusters if len(clusters.unique()) == k else None


def linked(means: Tensor, sizes: Tensor, k: int) -> Tensor:
    """The cluster (m) of each group: the two whose `means` (m, d) have the largest product merge first."""
    alike, mass = (means @ means.T).numpy(), sizes.numpy().copy()
    np.fill_diagonal(alike, -np.inf)
    clusters = np.arange(len(means))
    for _ in range(len(means) - k):
        kept, gone = divmod(int(alike.argmax()), len(means))
        alike[kept] = alike[:, kept] = mass[[kept, gone]] @ alike[[kept, gone]] / (mass[kept] + mass[gone])
        alike[gone] = alike[:, gone] = -np.inf
        mass[kept] += mass[gone]
        clusters[clusters == gone] = kept
    return torch.from_numpy(clusters)


def agreement(clusters: Tensor, members: Tensor) -> float:
    """The mean share of the pixels that one of the `members` (m, n) maps as the `clusters` (n) do."""
    k = int(max(clusters.max(), members.max())) + 1
    codes = (torch.arange(len(members))[:, None] * k + clusters) * k + members
    counts = codes.flatten().bincount(minlength=len(members) * k * k).view(-1, k, k)
    return float((counts.amax(1) + counts.amax(2)).sum() / (2 * members.numel()))

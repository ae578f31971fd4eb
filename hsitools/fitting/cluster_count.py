"""Choosing the number of clusters, without labels and whatever the method."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn import functional

from hsitools.fitting.data import FitData, seeded
from hsitools.stages import evened_components, kmeans, nearest_centre, without_spikes

MOST = 24
PIXELS = 2048
CLEAR = 0.7
"""The mean silhouette above which groups count as clearly apart."""

PRICE = 0.1
"""Otherwise, the share of the remaining scatter that one more cluster must remove."""


def choose_clusters(data: FitData) -> tuple[int, dict[int, float]]:
    """The number of clusters with the best score, and the score of each number from 2 to `MOST`.

    Each number is tried with k-means on a small sample. If some number gives clearly separate groups, the
    score is the silhouette. But most real scenes are a continuum, where the silhouette always asks for two
    clusters. There the score is ln(total scatter / scatter within clusters) − `PRICE` × k.
    """
    spectra = without_spikes(data.sample(4 * PIXELS), 2).cpu()
    distinct = len(spectra[:PIXELS].unique(dim=0))
    if distinct <= 2:
        return 2, {2: 1.0}
    mean, basis = evened_components(spectra, 16)
    x = (spectra[:PIXELS] - mean) @ basis
    distances = torch.cdist(x.double(), x.double()).float()
    silhouettes, gains = {}, {}
    with seeded(data.seed, data.device):
        for k in range(2, min(MOST, distinct) + 1):
            centres = kmeans(x, k, restarts=3)
            labels = nearest_centre(x, centres)
            silhouettes[k] = silhouette(distances, labels)
            within = (x - centres[labels]).square().sum() / x.square().sum()
            gains[k] = -math.log(max(float(within), 1e-12)) - PRICE * k
    clear = max(silhouettes.values()) > CLEAR
    scores = silhouettes if clear else gains
    data.note(
        "The pixels form clear groups, so each number of clusters is scored by its silhouette."
        if clear
        else f"The pixels form no clear groups, so each cluster must remove about {PRICE:.0%} of the scatter."
    )
    return max(scores, key=scores.__getitem__), scores


def silhouette(distances: Tensor, labels: Tensor) -> float:
    """The mean of (b − a) / max(a, b), from the distances (n, n) between points and their labels (n).

    a is a point's mean distance to the rest of its cluster, and b that to the nearest other cluster.
    A point alone in its cluster scores 0.
    """
    members = functional.one_hot(labels).to(distances.dtype)
    sizes, totals = members.sum(0), distances @ members
    own = (totals * members).sum(1) / (sizes[labels] - 1)
    other = (totals / sizes).masked_fill((members > 0) | (sizes == 0), math.inf).amin(1)
    return float(((other - own) / own.maximum(other)).where(sizes[labels] > 1, 0).nan_to_num().mean())

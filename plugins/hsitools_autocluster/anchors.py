"""Many small clusters, the anchors, merged by how alike they are and how often they touch."""

import numpy as np
import torch
from torch import Tensor

NEAREST = 8
"""An anchor's scale is its distance to this many-th nearest."""

GRAPH_WEIGHT = 0.35
"""How much an anchor's place in the graph counts, where its features count 1."""


def affinities(anchors: Tensor, sizes: Tensor, contacts: Tensor) -> Tensor:
    """A_ij = exp(−‖a_i − a_j‖² / (σ_i σ_j)) × contacts_ij, for `anchors` (m, d) of `sizes` (m) pixels.

    A few contacts are added as if pixels lay at random, for anchors that no patch has shown.
    """
    distances = torch.cdist(anchors, anchors)
    scale = distances.sort(1).values[:, min(NEAREST, len(anchors) - 1)].clamp_min(1e-9)
    shares = sizes / sizes.sum()
    touching = contacts / contacts.sum().clamp_min(1) + 1e-3 * shares * shares[:, None]
    return (-distances.square() / scale / scale[:, None]).exp() * touching


def embedding(graph: Tensor, k: int) -> Tensor:
    """Each anchor's place (m, k) on the unit sphere, from the leading eigenvectors of D^-½ A D^-½."""
    root = graph.sum(1).sqrt()
    vectors = torch.linalg.eigh(graph / root / root[:, None]).eigenvectors[:, -k:]
    return torch.nn.functional.normalize(vectors, dim=1)


def ward(points: Tensor, sizes: Tensor, k: int) -> Tensor:
    """The group (m), from 0 to k − 1, of each of the weighted `points` (m, d).

    The two groups whose union adds least to the sum of squares are merged until k are left.
    """
    centres, mass = points.numpy().copy(), sizes.numpy().copy()
    costs = torch.cdist(points, points).numpy() ** 2 / (1 / mass + 1 / mass[:, None])
    np.fill_diagonal(costs, np.inf)
    groups = own = np.arange(len(points))
    for _ in range(len(points) - k):
        kept, gone = divmod(int(costs.argmin()), len(points))
        mass[kept] += mass[gone]
        centres[kept] += (centres[gone] - centres[kept]) * mass[gone] / mass[kept]
        groups = np.where(groups == gone, kept, groups)
        cost = np.square(centres - centres[kept]).sum(1) / (1 / mass + 1 / mass[kept])
        costs[kept] = costs[:, kept] = np.where((groups == own) & (own != kept), cost, np.inf)
        costs[gone] = costs[:, gone] = np.inf
    return torch.from_numpy(np.unique(groups, return_inverse=True)[1])


def merge(anchors: Tensor, sizes: Tensor, contacts: Tensor, k: int) -> Tensor:
    """The cluster (m) of each anchor: Ward's merging on its features beside its place in the graph.

    `anchors` (m, d) lie in a space where the pixels' total variance is 1.
    """
    anchors, sizes = anchors.double(), sizes.double()
    places = embedding(affinities(anchors, sizes, contacts.double()), k)
    return ward(torch.cat([anchors, GRAPH_WEIGHT * places], 1), sizes, k)

"""The five updates of FCMMS, and its objective.

    J = Σ_i Σ_f y_if^r ‖Wᵀx_i − m_f‖²  +  λ Σ_f w_f Σ_l z_fl^r ‖m_f − v_l‖²,   w_f = Σ_i y_if^r

As everywhere, tables are (centre, point): `weights` is F = (Y^r)ᵀ (q, n), and `shares` is Zᵀ (k, q).
"""

import torch
from torch import Tensor

from hsitools.stages import memberships, power, squared_distances
from hsitools_fcmms.subclasses import subclass_memberships


def update_projection(x: Tensor, weights: Tensor, dimensions: int, ridge: Tensor) -> Tensor:
    """Step 1: W (d, e), the directions in which subclasses are tightest, with WᵀS_tW = I.

    `x` (n, d) is centred, and S_t is its covariance. W holds the generalised eigenvectors of
    (H + diag(ridge), S_t) with the smallest eigenvalues, where H = Xᵀ(P − FᵀQ⁻¹F)X / ΣF.
    """
    sums, masses, pixel_weights, x, ridge = (
        part.cpu().double() for part in (weights @ x, _masses(weights), weights.sum(0), x, ridge)
    )
    within = ((x.T * pixel_weights) @ x - (sums.T / masses) @ sums) / masses.sum()
    whiten = torch.linalg.inv(torch.linalg.cholesky(x.T @ x / len(x))).T
    _, directions = torch.linalg.eigh(whiten.T @ (within + ridge.diag()) @ whiten)
    return (whiten @ directions[:, :dimensions]).float().to(weights.device)


def update_weights(projected: Tensor, means: Tensor, neighbours: int, fuzzifier: float) -> Tensor:
    """Step 2: Y, memberships in the t nearest subclasses and zero in the rest, returned as F = (Y^r)ᵀ."""
    subclasses, shares = subclass_memberships(projected, means, neighbours, fuzzifier)
    return projected.new_zeros(len(means), len(projected)).scatter_(0, subclasses, power(shares, fuzzifier))


def subclass_means(projected: Tensor, weights: Tensor) -> Tensor:
    """Σ_i y_if^r Wᵀx_i / w_f (q, e): where the pixels alone put each subclass."""
    return weights @ projected / _masses(weights)[:, None]


def update_means(
    projected: Tensor, weights: Tensor, shares: Tensor, centres: Tensor, fuzzifier: float, class_weight: float
) -> Tensor:
    """Step 3: m_f = (Σ_i y_if^r Wᵀx_i + λ w_f Σ_l z_fl^r v_l) / (w_f + λ w_f Σ_l z_fl^r)."""
    pulls = class_weight * power(shares, fuzzifier).T
    return (subclass_means(projected, weights) + pulls @ centres) / (1 + pulls.sum(1, keepdim=True))


def update_shares(means: Tensor, centres: Tensor, fuzzifier: float) -> Tensor:
    """Step 4: Zᵀ, the memberships of the subclass means in the classes."""
    return memberships(squared_distances(centres, means), fuzzifier)


def update_centres(means: Tensor, weights: Tensor, shares: Tensor, fuzzifier: float) -> Tensor:
    """Step 5: v_l = Σ_f w_f z_fl^r m_f / Σ_f w_f z_fl^r."""
    return subclass_means(means, power(shares, fuzzifier) * _masses(weights))


def objective(
    projected: Tensor,
    weights: Tensor,
    means: Tensor,
    shares: Tensor,
    centres: Tensor,
    fuzzifier: float,
    class_weight: float,
) -> float:
    """J / n."""
    pixels = (weights * squared_distances(means, projected)).sum()
    classes = (power(shares, fuzzifier) * squared_distances(centres, means)).sum(0) @ _masses(weights)
    return float(pixels + class_weight * classes) / len(projected)


def _masses(weights: Tensor) -> Tensor:
    """w (q), kept above zero so that a subclass that has lost its pixels falls to the origin."""
    return weights.sum(1).clamp_min(1e-30)

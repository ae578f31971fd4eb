"""Mixtures of Gaussians, each with a covariance of its own, and the stage that scores pixels by one.

A pixel x enters only through its products: the upper triangle of z zᵀ, where z = (x, 1). Both the moments
of all clusters and the Mahalanobis distances to all of them are then one matrix product.
"""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from hsitools import Stage
from hsitools.stages import affine, product

SHRINKAGE = 0.1
"""The share of each covariance that is the pooled one."""

FLOOR = 1e-4
"""Added to every variance, where the pixels' own is 1."""

FREEDOM = 8
"""The degrees of freedom of the t distributions that map. A Gaussian is too sure about odd pixels."""


class Gaussians(NamedTuple):
    """`shares` (k) of the pixels, `means` (k, d) and `covariances` (k, d, d), in float64."""

    shares: Tensor
    means: Tensor
    covariances: Tensor

    @classmethod
    def of(cls, terms: Tensor, weights: Tensor) -> "Gaussians":
        """The moments of pixels with the products `terms` (term, n) and the memberships `weights` (k, n)."""
        size = int((2 * len(terms)) ** 0.5)
        sums = (weights @ terms.T).double()
        counts = sums[:, -1].clamp_min(1e-9)
        sums = (sums / counts[:, None]).index_select(1, term_numbers(size)).view(-1, size, size)
        means = sums[:, -1, :-1]
        return cls(counts / counts.sum(), means, sums[:, :-1, :-1] - outer(means))

    def pooled(self) -> Tensor:
        return (self.shares[:, None, None] * self.covariances).sum(0)

    def shrunk(self, share: float) -> "Gaussians":
        floor = FLOOR * torch.eye(self.means.shape[1])
        return self._replace(covariances=(1 - share) * self.covariances + share * self.pooled() + floor)

    def forms(self) -> tuple[Tensor, Tensor]:
        """The weights (k, term) that take products to squared distances, and log π − log |Σ| / 2 (k, 1)."""
        k, d = self.means.shape
        centring = torch.cat([torch.eye(d).double().expand(k, d, d), -self.means[:, :, None]], 2)
        factors, pivots = torch.linalg.lu_factor(self.covariances)
        squares = (centring.mT @ torch.linalg.lu_solve(factors, pivots, centring)).flatten(1)
        forms = squares.new_zeros(k, (d + 1) * (d + 2) // 2).index_add_(1, term_numbers(d + 1), squares)
        heights = self.shares.log() - factors.diagonal(0, 1, 2).abs().log().sum(1) / 2
        return forms.float(), heights.float()[:, None]

    def scores(self, terms: Tensor) -> Tensor:
        """The log-posteriors (k, n), but for a term that all share, of pixels with the products `terms`."""
        forms, heights = self.forms()
        return torch.addmm(heights, forms, terms, alpha=-0.5)


@cache
def term_numbers(size: int) -> Tensor:
    """For each element of z zᵀ (size × size), row by row, which of the products it is."""
    rows, columns = torch.triu_indices(size, size)
    numbers = torch.empty(size, size, dtype=torch.int64)
    numbers[rows, columns] = numbers[columns, rows] = torch.arange(len(rows))
    return numbers.flatten()


def deviations(variances: Tensor) -> Tensor:
    """The roots of the `variances` of principal axes, kept large enough to divide by."""
    return variances.clamp_min(1e-6 * variances[0] + 1e-20).sqrt()


def outer(x: Tensor) -> Tensor:
    return x[..., :, None] * x[..., None, :]


def products(x: Tensor) -> Tensor:
    """The products (term, n) of the pixels `x` (n, d)."""
    z = torch.cat([x.T, x.new_ones(1, len(x))])
    terms = x.new_empty(len(z) * (len(z) + 1) // 2, len(x))
    for first, part in enumerate(terms.split(list(range(len(z), 0, -1)))):
        torch.mul(z[first:], z[first], out=part)
    return terms


def posteriors(scores: Tensor) -> Tensor:
    """The softmax of `scores` (k, ...). The bound keeps out subnormal numbers, which are slow."""
    odds = (scores - scores.amax(0)).clamp_min_(-30).exp_()
    return odds.div_(odds.sum(0))


def indicators(labels: Tensor) -> Tensor:
    """Memberships (k, n) of 0 or 1, in each of the k `labels` (n) that occur."""
    return (labels == labels.unique()[:, None]).float()


def refined(terms: Tensor, weights: Tensor, rounds: int, shrinkage: float = SHRINKAGE) -> Tensor:
    """The memberships (k, n) after `rounds` of EM from `weights`. At `shrinkage` 1, all share a covariance.

    It stops before any cluster would shrink to a tenth, as one does that closes in on a few odd pixels.
    """
    least = weights.sum(1) / 10
    for _ in range(rounds):
        found = posteriors(Gaussians.of(terms, weights).shrunk(shrinkage).scores(terms))
        if not (found.sum(1) > least).all():
            break
        weights = found
    return weights


def merged(parts: Gaussians, k: int) -> Tensor:
    """The group (m), from 0 to k − 1, of each of m Gaussians.

    The two whose union loses least likelihood are merged until k are left. A Gaussian with the share π costs
    π (log |Σ| / 2 − log π).
    """
    ridge = SHRINKAGE * parts.pooled() + FLOOR * torch.eye(parts.means.shape[1])
    shares, means, covariances = parts.shares.clone(), parts.means.clone(), parts.covariances + ridge

    def cost(share: Tensor, covariance: Tensor) -> Tensor:
        return share * (torch.linalg.slogdet(covariance).logabsdet / 2 - share.log())

    def unions(one: int) -> Gaussians:
        total, gaps = shares + shares[one], means - means[one]
        other = (shares / total)[:, None, None]
        spread = covariances[one].lerp(covariances, other) + other * (1 - other) * outer(gaps)
        return Gaussians(total, means[one] + other[:, 0] * gaps, spread)

    def losses(one: int) -> Tensor:
        both = unions(one)
        loss = cost(both.shares, both.covariances) - costs - costs[one]
        return loss.where((groups == own) & (own != one), torch.inf)

    costs, groups = cost(shares, covariances), torch.arange(len(shares))
    own = groups.clone()
    table = torch.stack([losses(one) for one in range(len(own))])
    for _ in range(len(own) - k):
        kept, gone = divmod(int(table.argmin()), len(own))
        shares[kept], means[kept], covariances[kept] = (part[gone] for part in unions(kept))
        costs[kept], groups[groups == gone] = cost(shares[kept], covariances[kept]), kept
        table[kept] = table[:, kept] = losses(kept)
        table[gone] = table[:, gone] = torch.inf
    return groups.unique(return_inverse=True)[1]


class Tempered(Stage):
    """A last stage whose scores are divided by `temperature` before they become probabilities."""

    any_order = True
    temperature: float = 1.0

    def probabilities(self, scores: Tensor, x: Tensor) -> Tensor:
        return (scores / self.temperature).softmax(-1)

    def tempered(self, scores: Tensor, confidence: float) -> "Tempered":
        """This stage at the temperature, from 1 up, that gives its `scores` (n, k) that mean `confidence`."""
        temperature = 1.0
        while temperature < 100 and (scores / (1.1 * temperature)).softmax(1).amax(1).mean() > confidence:
            temperature *= 1.1
        weights = {name: getattr(self, name) for name in self.weight_names()}
        return type(self)(**self.config(), **weights, temperature=temperature)


class Mixture(Tempered):
    """The log-posteriors, but for a term that all share, under a mixture of t distributions.

    They lie in the space x Wᵀ + b of `weight` and `bias`, and have the `forms` and `heights` of `Gaussians`.
    """

    name = "autocluster.mixture"
    weight: Tensor
    bias: Tensor
    forms: Tensor
    heights: Tensor

    def __init__(self, **fields: object) -> None:
        super().__init__(**fields)
        self.memory = 4 * sum(self.forms.shape) + 16 * len(self.bias)

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        terms = products(affine(x, self.weight, self.bias).flatten(0, -2))
        tails = product(self.forms, terms.T).clamp_(0, 1e30).add_(FREEDOM).log_()
        scores = torch.add(self.heights, tails, alpha=-(FREEDOM + len(self.bias)) / 2, out=tails)
        return scores.T.reshape(*x.shape[:-1], len(scores))

"""A support vector machine with a Gaussian kernel: scikit-learn fits it, and torch maps it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional

from hsitools import Stage
from hsitools.stages import Linear, affine, distance_terms, lifted, product, signal_components, without_spikes
from hsitools_baselines.damping import damping
from hsitools_baselines.thinning import thinned, training_pixels

if TYPE_CHECKING:
    from hsitools import FitData
    from hsitools_baselines import SvmOptions

FOLDS = 3
CALIBRATION_PIXELS = 1500
MOST_PRECOMPUTED = 3000
"""Up to this many pixels, a whole kernel matrix from torch is quicker than libsvm's own."""
MOST_PAIRED_CLASSES = 32
"""Pairs grow as the square of the classes, so beyond this each class gets a single score."""


class KernelMachine(Stage):
    """Class scores from d(x) = Σ_i weight_i exp(−‖x − centre_i‖²) + bias.

    `centres` is (m, channels), `weight` (decisions, m) and `bias` (decisions). `sides` (decisions, classes)
    is 1 where a decision speaks for a class, −1 where against it, else 0. A class scores minus the sum of
    the margins by which it loses, so one that wins every vote comes first. `offset` (classes) is added.
    """

    name = "baselines.kernel-machine"
    any_order = True
    centres: Tensor
    weight: Tensor
    bias: Tensor
    sides: Tensor
    offset: Tensor
    sharpness: float = 2.0

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        decisions = affine(kernel(x.flatten(0, -2), self.centres), self.weight, self.bias)
        # min(s d, 0) = (s d − |s| |d|) / 2 turns the vote into two products.
        scores = product(self.sides.T / 2, decisions, self.offset)
        scores -= product(self.sides.T.abs() / 2, decisions.abs_())
        return scores.T.unflatten(0, x.shape[:-1])

    def probabilities(self, scores: Tensor, x: Tensor) -> Tensor:
        return (self.sharpness * scores).softmax(-1)


class RestMachine(KernelMachine):
    """The same with one decision for each class, which is its score."""

    name = "baselines.rest-machine"

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        gram = kernel(x.flatten(0, -2), self.centres)
        return affine(gram, self.weight, self.bias + self.offset).unflatten(0, x.shape[:-1])


def kernel(x: Tensor, centres: Tensor) -> Tensor:
    """exp(−‖x − c‖²), (n, m)."""
    # The lower bound keeps out subnormal numbers, which are slow; the upper, rounding far from the origin.
    return product(-math.log2(math.e) * distance_terms(centres), lifted(x)).clamp_(-60, 0).exp2_().T


def projection(x: Tensor, components: int, gamma: float) -> Linear:
    """The map into the space where the kernel measures distance; there `x` (n, bands) has variance γ.

    Its axes are the leading noise-adjusted components, half whitened: a variance v becomes √v.
    """
    mean, basis, variances = signal_components(x, components)
    spreads = variances.sqrt()
    return Linear.centred(mean, basis * (gamma * spreads / spreads.sum()).sqrt())


def reduced_set(vectors: Tensor, decisions: Tensor, count: int) -> Tensor:
    """The `count` of `vectors` (n, d) whose kernels best span the `decisions` (n, p) taken at them.

    A Cholesky factorisation of the kernel matrix, pivoting on the vector that explains most of what is left.
    """
    residual, novelty = decisions.clone(), torch.ones(len(vectors))
    factor = torch.zeros(min(count, len(vectors)), len(vectors))
    chosen = []
    for step in range(len(factor)):
        pivot = int(torch.where(novelty > 1e-4, residual.square().sum(1) / novelty, -1).argmax())
        if novelty[pivot] <= 1e-4:
            break
        column = (vectors - vectors[pivot]).square_().sum(1).clamp_max_(40).neg_().exp_()
        column = (column - factor[:step, pivot] @ factor[:step]) / novelty[pivot].sqrt()
        residual.addr_(column, residual[pivot] / -novelty[pivot].sqrt())
        novelty -= column.square()
        factor[step] = column
        chosen.append(pivot)
    return vectors[chosen]


def roughness(centres: Tensor) -> Tensor:
    """The matrix P (m, m) for which wᵀ P w is the squared norm of the kernel expansion with weights w."""
    return kernel(centres, centres).double() + 1e-3 * torch.eye(len(centres))


def regress(x: Tensor, centres: Tensor, targets: Tensor, cost: float) -> tuple[Tensor, Tensor]:
    """Weight and bias of the kernel expansion that minimises C Σ‖d(x) − target‖² + ‖d‖²."""
    gram = kernel(x, centres).double()
    mean = gram.mean(0)
    gram -= mean
    weight = torch.linalg.solve(gram.T @ gram + roughness(centres) / cost, gram.T @ targets.double())
    return weight.T, targets.mean(0) - mean @ weight


def one_against_one(x: Tensor, y: Tensor, classes: int, cost: float, most: int | None) -> dict[str, Tensor]:
    """The weights of a `KernelMachine` with at most `most` centres: libsvm's machine for each pair."""
    from sklearn.svm import SVC

    if len(x) <= MOST_PRECOMPUTED:
        machine = SVC(C=cost, kernel="precomputed").fit(kernel(x, x).double().numpy(), y.numpy())
    else:
        machine = SVC(C=cost, gamma=1.0).fit(x.numpy(), y.numpy())
    present, support = y.unique(), torch.from_numpy(machine.support_).long()
    first, second = torch.triu_indices(len(present), len(present), 1)
    sides = functional.one_hot(present[first], classes) - functional.one_hot(present[second], classes)
    # A support vector has one coefficient for each class but its own. With two classes the signs are turned.
    sign = -1 if len(present) == 2 else 1
    dual, bias = (sign * torch.tensor(part).float() for part in (machine.dual_coef_, machine.intercept_))
    owner = y[support]
    weight = dual[second - 1] * (owner == present[first, None]) + dual[first] * (
        owner == present[second, None]
    )
    centres = x[support]
    if most is not None and len(centres) > most:
        decisions = torch.cat([kernel(part, centres) @ weight.T for part in x.split(1024)])
        centres = reduced_set(centres, decisions[support], most)
        weight, bias = regress(x, centres, decisions + bias, 1e4)
    return {"centres": centres, "weight": weight, "bias": bias, "sides": sides.float()}


def discriminant(x: Tensor, y: Tensor, classes: int, cost: float, most: int | None) -> dict[str, Tensor]:
    """The weights of a `RestMachine`: Fisher's kernel discriminant, which fits all classes in one solve.

    Classes are Gaussians of one covariance in the space of kernel values, and each is as likely as any
    other. Least squares on class indicators would be as quick, but lets large classes mask small ones.
    """
    centres = x[thinned(y, most)] if most else x
    gram, sizes = kernel(x, centres).double(), y.bincount(minlength=classes)
    means = gram.new_zeros(classes, len(centres)).index_add_(0, y, gram) / sizes.clamp_min(1)[:, None]
    middle = means[sizes > 0].mean(0)
    gram -= means[y]
    spread = gram.T @ gram / len(x) + 1e-3 / cost * roughness(centres)
    # A tenth of the log-likelihoods is on the scale of a paired machine's margins.
    weight = torch.linalg.solve(spread, (means - middle).T).T * (sizes > 0)[:, None] / 10
    return {"centres": centres, "weight": weight, "bias": -(weight * (means + middle)).sum(1) / 2}


def train(x: Tensor, y: Tensor, classes: int, cost: float, most: int | None = None, **fields: float) -> Stage:
    """A machine for the projected pixels `x` (n, d) of the classes `y` (n)."""
    paired = 1 < len(y.unique()) <= MOST_PAIRED_CLASSES
    weights = (one_against_one if paired else discriminant)(x, y, classes, cost, most)
    offset = torch.where(y.bincount(minlength=classes) > 0, 0.0, -1e6)
    memory = 4 * (sum(weights["weight"].shape) + 2 * classes + 2 * x.shape[1])
    return (KernelMachine if paired else RestMachine)(**weights, offset=offset, memory=memory, **fields)


def calibrate(x: Tensor, y: Tensor, classes: int, cost: float) -> float:
    """The s that gives softmax(s × scores) the least log-loss on held-out pixels. `y` must be sorted.

    Each class is cut into consecutive parts, so that neighbours are held out together. As in Platt's
    scaling, the truth is trusted as n + 1 to 1, which keeps s finite when nothing is wrong.
    """
    rank, size = torch.arange(len(y)) - torch.searchsorted(y, y), y.bincount()[y]
    fold = torch.where(size > 1, rank * FOLDS // size, -1)
    if not (parts := [fold == index for index in range(FOLDS) if index in fold]):
        return KernelMachine.sharpness
    scores = torch.cat([train(x[~part], y[~part], classes, cost)(x[part], part[part]) for part in parts])
    truth = torch.cat([y[part] for part in parts])
    rival = scores.scatter(1, truth[:, None], -math.inf).argmax(1)

    def loss(sharpness: float) -> float:
        logs = (sharpness * scores).log_softmax(1)
        right, wrong = functional.nll_loss(logs, truth), functional.nll_loss(logs, rival)
        return float(right.lerp(wrong, 1 / (len(truth) + 2)))

    return min(torch.logspace(-1, 2, 31).tolist(), key=loss)


def fit(data: FitData, options: SvmOptions) -> list[Stage]:
    spectra, y = training_pixels(data, options.most_pixels, "SVM")
    # The labelled pixels join the sample, which may have missed a rare class.
    sample = without_spikes(data.sample(8192).cpu(), data.classes)
    project = projection(torch.cat([sample, spectra]), options.components, options.gamma)
    x = project(spectra, y >= 0)
    damp = damping(project(sample, torch.ones(len(sample), dtype=torch.bool)), x, y)
    x = damp(x, y >= 0)

    few = thinned(y, CALIBRATION_PIXELS)
    sharpness = calibrate(x[few], y[few], data.classes, options.cost)
    machine = train(x, y, data.classes, options.cost, options.centres, sharpness=sharpness)
    return [stage.to(data.device) for stage in (project, damp, machine)]

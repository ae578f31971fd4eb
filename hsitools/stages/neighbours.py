"""What neighbouring pixels tell about a scene: its components, and how much smoothing it bears."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from hsitools.stages.linear import Linear
from hsitools.stages.signal import band_noise, without_spikes
from hsitools.stages.smoothing import GUIDE, Smoothing

if TYPE_CHECKING:
    from hsitools.fitting.data import FitData

PIXELS = 16_384
WIDEST = 8
RADIUS_PER_NOISE = 48
"""The radius in pixels for each unit of the share of a typical step that is sensor noise."""


class Components(Linear):
    """A narrow feature layer: an affine map of the spectra or, with `root`, of their square roots."""

    name = "components"
    cache = True
    precision = "float16"
    root: bool = False

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        # A faulty pixel must stay finite in float16, or smoothing would spread its infinity.
        return super().forward(_roots(x) if self.root else x, valid).clamp_(-6e4, 6e4)


class Context(NamedTuple):
    """A scene's `components`, the median `step` between neighbours in them, and a `radius` to suit."""

    components: Components
    step: float
    radius: int

    def smoothing(self, radius: int, **fields: object) -> Smoothing:
        """The stage that smooths the components."""
        memory = 12 * len(self.components.bias) + 16 * radius.bit_length() + 64
        return Smoothing(radius, self.step, memory=memory, **fields)


def neighbour_pairs(patches: Iterable[tuple[Tensor, Tensor]], stride: int = 1) -> tuple[Tensor, Tensor]:
    """The values at both ends of all pairs of valid pixels that lie `stride` apart in a row or column."""
    firsts, seconds = [], []
    for values, valid in patches:
        for x, known in ((values, valid), (values.transpose(0, 1), valid.T)):
            both = known[:-stride] & known[stride:]
            firsts.append(x[:-stride][both])
            seconds.append(x[stride:][both])
    return torch.cat(firsts), torch.cat(seconds)


def fit_context(data: FitData, count: int, ridge: float, root: bool = False) -> Context:
    """Up to `count` components that vary much over the scene and little from a pixel to the next.

    They solve S v = λ (N + `ridge` × D) v. S is the covariance of pixels, N that of the steps between
    neighbours, with edges weighted down, and D the sensor's noise in each band, scaled to the size of N.
    At `ridge` 0 they are minimum noise fractions; as it grows, noise-adjusted principal components.
    With `root`, spectra that are not signed are replaced by their square roots, which evens out photon noise.
    """
    x = data.sample(PIXELS).cpu()
    first, second = _some_neighbours(data, x)
    root = root and bool(x.clamp_max(0).sum() >= -0.05 * x.clamp_min(0).sum())
    if root:
        x, first, second = _roots(x), _roots(first), _roots(second)
    x = without_spikes(x, max(data.clusters, 2))
    mean, deviation = x.mean(0), x.std(0, correction=0)
    deviation = torch.where(deviation > 0, deviation, torch.inf)
    noise = deviation * band_noise((x - mean) / deviation)
    # In units of the noise from here on, where a step of nothing else has a variance of 1 in each band.
    x, steps = (x - mean) / noise, (second - first) / noise / 2**0.5

    total, energy = _scatter(x, torch.ones(len(x))), steps.square().mean(1)
    rough = _scatter(steps, (energy <= 2 * energy.quantile(0.999)).float())
    lengths = (steps @ _axes(total, rough, 1e-4)[:, :GUIDE]).norm(dim=1)
    basis = _axes(total, _scatter(steps, (-lengths / _typical(lengths) / 2**0.5).exp()), ridge)[:, :count]
    basis /= (x @ basis).square().mean().sqrt().clamp_min(1e-30)

    # Neighbours that are no more alike than any two pixels have nothing to tell each other.
    coherence = 1 - (steps @ basis[:, 0]).abs().mean() ** 2 / _apart(x @ basis[:, 0])
    radius = min(RADIUS_PER_NOISE / max(float(energy.median()), 1e-9), WIDEST) * float(coherence.clamp_min(0))
    step = 2**0.5 * _typical((steps @ basis[:, :GUIDE]).norm(dim=1))
    components = Components.centred(mean, basis / noise[:, None], root=root)
    assert isinstance(components, Components)
    return Context(components.to(data.device), step, round(radius))


def _roots(x: Tensor) -> Tensor:
    return x.clamp_min(0).sqrt_()


def _some_neighbours(data: FitData, sample: Tensor) -> tuple[Tensor, Tensor]:
    """Spectra of adjacent pixels. Where a mask leaves hardly any, unrelated pixels stand in."""
    first, second = neighbour_pairs(data.patches(16, 128))
    if len(first) < 16:
        return sample, sample.roll(1, 0)
    chosen = torch.randperm(len(first))[:PIXELS]
    return first[chosen].cpu(), second[chosen].cpu()


def _apart(values: Tensor) -> Tensor:
    """Half the squared mean distance between two of the shuffled `values`."""
    return ((values - values.roll(1)).abs().mean() ** 2 / 2).clamp_min(1e-30)


def _typical(lengths: Tensor) -> float:
    """The median, kept above zero for scenes in which most neighbours are equal."""
    return max(float(lengths.median()), 1e-3 * float(lengths.mean()), 1e-12)


def _scatter(x: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean of x xᵀ over the rows of `x`, in float64."""
    scaled = x.double() * (weights / weights.sum()).sqrt()[:, None]
    return scaled.T @ scaled


def _axes(total: Tensor, rough: Tensor, ridge: float) -> Tensor:
    """The solutions v (band, axis) of total v = λ (rough + ridge) v by falling λ, less those with none."""
    floor = ridge * rough.diagonal().mean() + 1e-9 * total.diagonal().mean() + 1e-30
    whiten = torch.linalg.inv(torch.linalg.cholesky(rough + floor * torch.eye(len(rough)).double())).T
    ratios, axes = torch.linalg.eigh(whiten.T @ total @ whiten)
    axes = (whiten @ axes[:, ratios >= 1e-8 * ratios[-1]]).flip(1)
    return (axes * axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()).float()

"""What neighbouring pixels tell about a scene: its components, and the radius to smooth it with."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from hsitools.stages.linear import Linear
from hsitools.stages.pca import WIDE
from hsitools.stages.signal import band_noise, unsigned, without_spikes
from hsitools.stages.smoothing import GUIDE, Smoothing

if TYPE_CHECKING:
    from hsitools.fitting.data import FitData

PIXELS = 16_384
WIDEST = 8
BLIND = 1
RADIUS_PER_NOISE = 48
RADIUS_PER_DRIFT = 10

Patches = list[tuple[Tensor, Tensor]]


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


def clustering_context(data: FitData, count: int | None = None) -> Context:
    """Components for work without labels, with a strong ridge: by default one for each cluster, at most 20.

    Minimum noise fractions weigh faint, smooth components like strong ones, which only labels can undo.
    """
    return fit_context(data, count or min(data.clusters or 20, 20), ridge=2.0, root=True, blind=BLIND)


def fit_context(data: FitData, count: int, ridge: float, root: bool = False, blind: int = 0) -> Context:
    """Up to `count` components that vary much over the scene and little from a pixel to the next.

    They solve S v = λ (N + `ridge` × D) v. S is the covariance of pixels, N that of the steps between
    neighbours, with edges weighted down, and D the sensor's noise in each band, scaled to the size of N.
    At `ridge` 0 they are minimum noise fractions; as it grows, noise-adjusted principal components.
    With `root`, spectra that are not signed are replaced by their square roots, which evens out photon noise.
    Where the noise cannot be measured, as with few bands, the radius `blind` is taken to be harmless.
    """
    x, steps, patches, root = _read(data, root)
    x = without_spikes(x, max(data.clusters, 2))
    mean, deviation = x.mean(0), x.std(0, correction=0)
    deviation = torch.where(deviation > 0, deviation, torch.inf)
    relative = band_noise((x - mean) / deviation)
    noise, measured = deviation * relative, bool((relative != 1).any())
    # In units of the noise from here on, where a step of nothing else has a variance of 1 in each band.
    x, steps = (x - mean).div_(noise), steps.div_(noise).div_(2**0.5)

    total, energy = _scatter(x, torch.ones(len(x))), steps.square().mean(1)
    # A first pass, without the steps to faulty pixels, finds the edges that the second weights down.
    rough = _scatter(steps, (energy <= 2 * energy.quantile(0.999)).float())
    lengths = (steps @ _axes(total, rough, 1e-4)[:, :GUIDE]).norm(dim=1)
    basis = _axes(total, _scatter(steps, (-lengths / _typical(lengths) / 2**0.5).exp()), ridge)[:, :count]
    basis /= (x @ basis).square().mean().sqrt().clamp_min(1e-30)

    # Each band takes its share of the weights of the broad band that it is part of.
    runs = torch.arange(data.channels) // _run_length(data.channels)
    weights = (basis / noise[:, None] / runs.bincount()[:, None])[runs]
    components = Components.centred(mean[runs], weights, root=root)
    assert isinstance(components, Components)

    guides = [(components(values, valid)[..., :GUIDE], valid) for values, valid in patches]
    shuffled = x @ basis[:, :GUIDE]
    near, far = (torch.sub(*_some_neighbours(guides, shuffled, stride)) for stride in (1, 2))
    unrelated = shuffled - shuffled.roll(1, 0)
    radius = _radius(_typical(energy) if measured else None, near, far, unrelated, blind)
    return Context(components.to(data.device), _typical(near.norm(dim=1)), radius)


def _read(data: FitData, root: bool) -> tuple[Tensor, Tensor, Patches, bool]:
    """A sample, steps between neighbours, the patches that these are from, and whether roots were taken.

    Very many bands come in fewer pixels, and in the sample and the steps as the means of adjacent ones.
    """
    fewer = -(-data.channels // 512)
    x = data.sample(PIXELS // fewer).cpu()
    patches = [(values.cpu(), valid.cpu()) for values, valid in data.patches(16, max(128 // fewer, 8))]
    root = root and unsigned(x)
    spectra = (x, *_some_neighbours(patches, x, most=PIXELS // fewer))
    x, first, second = (_broadened(_roots(part) if root else part) for part in spectra)
    return x, second - first, patches, root


def _run_length(bands: int) -> int:
    """How many adjacent bands make a broad one. Covariances grow as the square of the bands."""
    return 1 if bands <= WIDE else -(-bands // 256)


def _broadened(x: Tensor) -> Tensor:
    length = _run_length(x.shape[1])
    return x if length == 1 else torch.stack([run.mean(1) for run in x.split(length, 1)], 1)


def _radius(energy: float | None, near: Tensor, far: Tensor, unrelated: Tensor, blind: int) -> int:
    """The radius that suits a scene whose typical step has `energy` times that of the sensor's noise.

    `energy` is None where the noise cannot be measured, and the radius `blind` is then borne at least.
    The tensors are differences (n, component) between pixels 1 apart, 2 apart, and anywhere.
    """
    # White noise is gone at a radius of 2. Only a drift within fields, which grows with distance, needs more.
    drift = (_typical(far.norm(dim=1)) / _typical(near.norm(dim=1))) ** 2 - 1
    needed = min(max(RADIUS_PER_DRIFT * drift, 2), WIDEST)
    # What neighbours differ by beyond the noise is signal, as in a city, and smoothing would wipe it out.
    borne = max(2 * (1 - drift), blind) if energy is None else RADIUS_PER_NOISE / energy
    # Neighbours that are no more alike than any two pixels have nothing to tell each other.
    correlation = 1 - (near[:, 0].abs().mean() / unrelated[:, 0].abs().mean().clamp_min(1e-15)) ** 2
    return round(min(borne, needed) * float((2 * correlation).clamp(0, 1)) ** 2)


def _roots(x: Tensor) -> Tensor:
    return x.clamp_min(0).sqrt_()


def _some_neighbours(
    patches: Patches, sample: Tensor, stride: int = 1, most: int = PIXELS
) -> tuple[Tensor, Tensor]:
    """Up to `most` pairs. Where a mask leaves hardly any, unrelated pixels of the `sample` stand in."""
    # Patch by patch, twice: all the pairs at once would take eight times the patches' memory.
    differing = [torch.ne(*neighbour_pairs([patch], stride)).any(1) for patch in patches]
    if sum(map(len, differing)) < 16:
        return sample, sample.roll(1, 0)
    # Nearest-neighbour resampling repeats pixels, and a pixel says nothing about its own copy. Where
    # hardly any pairs differ, though, the scene is truly flat and those few are its edges.
    differ = torch.cat(differing)
    usable = differ.nonzero()[:, 0] if differ.float().mean() > 0.25 else torch.arange(len(differ))
    chosen = usable[torch.randperm(len(usable))[:most]]
    places = torch.full(differ.shape, -1).index_copy_(0, chosen, torch.arange(len(chosen)))
    ends = sample.new_empty(2, len(chosen), patches[0][0].shape[-1])
    for patch, place in zip(patches, places.split([len(part) for part in differing]), strict=True):
        kept = (place >= 0).nonzero()[:, 0]
        for end, values in zip(ends, neighbour_pairs([patch], stride), strict=True):
            end[place[kept]] = values[kept]
    return ends[0], ends[1]


def _typical(lengths: Tensor) -> float:
    """The median, kept above zero for scenes in which most neighbours are equal."""
    return max(float(lengths.median()), 1e-3 * float(lengths.mean()), 1e-12)


def _scatter(x: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean of x xᵀ over the rows of `x`, in float64."""
    scaled = x.double().mul_((weights / weights.sum()).sqrt()[:, None])
    return scaled.T @ scaled


def _axes(total: Tensor, rough: Tensor, ridge: float) -> Tensor:
    """The solutions v (band, axis) of total v = λ (rough + ridge) v by falling λ, less those with none."""
    floor = ridge * rough.diagonal().mean() + 1e-9 * total.diagonal().mean() + 1e-30
    whiten = torch.linalg.inv(torch.linalg.cholesky(rough + floor * torch.eye(len(rough)).double())).T
    ratios, axes = torch.linalg.eigh(whiten.T @ total @ whiten)
    axes = (whiten @ axes[:, ratios >= 1e-8 * ratios[-1]]).flip(1)
    return (axes * axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()).float()

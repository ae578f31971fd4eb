"""Finds a scene's endmembers: the corners of its pixels, each then averaged with the pixels like it.

Corners are sought among pixels x / (‖x‖ + the median ‖x‖). At their own length, sunlit and shaded grass would
be two corners; at unit length, the noise of water would make several.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from hsitools import FitData, HsiError, OptionError, Stage
from hsitools.stages import band_noise, principal_axes, product
from hsitools_unmixing.fractions import Fractions
from hsitools_unmixing.simplex import by_active_set

PIXELS = 16_384
SKEWERS = 64
KEPT = 16
"""The scan keeps so many pixels at each end of each skewer."""

SUPPORT = 3
"""A material shows in at least so many pixels."""

SPARE = 3
PURE = 0.85
ROUNDS = 25


class WithoutSpikes(Stage):
    """Puts the `usual` spectrum in place of glints and dead pixels.

    Those are darker than `low` or brighter than `high`, and either stand alone in that or are the same in
    every band, as a saturated or stuck pixel is.
    """

    name = "unmixing.without_spikes"
    halo = 1
    any_order = True
    usual: Tensor
    low: float
    high: float

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        length = _length(x)
        odd = torch.stack([length < self.low, length > self.high]) & valid
        if not odd.any():
            return x
        padded = pad(odd.float(), (1, 1, 1, 1))
        alone = (odd & (padded.unfold(1, 3, 1).unfold(2, 3, 1).sum((3, 4)) == 1)).any(0)
        return self.usual.where((alone | (odd.any(0) & (x.amax(2) == x.amin(2))))[..., None], x)


def find_endmembers(data: FitData) -> Tensor:
    """`data.clusters` spectra (k, band) on the CPU, by falling share of the sample."""
    k, x = data.clusters, data.sample(PIXELS).cpu()
    if k > x.shape[1] + 1:
        raise OptionError(f"{x.shape[1]} bands tell at most {x.shape[1] + 1} endmembers apart. Lower -k.")
    length = _length(x)
    dark, median, bright = length.quantile(torch.tensor([0.01, 0.5, 0.99])).tolist()
    median = median or float(length.mean())
    low, high = max(dark / 4, median / 100), 1.5 * bright
    x = x[(length >= low) & (length <= high)]
    spikes = WithoutSpikes(usual=x.mean(0), low=low, high=high, memory=16 * x.shape[1])
    extremes = _extremes(data, x, spikes, median)

    def corners(count: int) -> Tensor:
        return extremes[_corners(_evened(extremes, median).double(), count)]

    noise = band_noise(x)
    variances = principal_axes(x / noise, x.shape[1])[2]
    # Mixing and lighting spread the pixels along k axes. A further one above the noise is the materials' own.
    if len(variances) < k + 3 or variances[k] > 3 * (floor := variances[k:].median()) + 1e-10 * variances[0]:
        # One material may hold several corners. They draw together as they become typical.
        spare = _typical(corners(min(k + SPARE, x.shape[1] + 1)), x, extremes)
        spectra = _typical(spare[_most_distinct(_evened(spare, median), k)], x, extremes)
    else:
        spectra = _denoised(corners(k) / noise, torch.cat([x, extremes]) / noise, float(floor)) * noise
    if (found := int(torch.linalg.matrix_rank((spectra - spectra[0]).double(), rtol=1e-5)) + 1) < k:
        raise HsiError(f"The pixels are mixtures of only {found} spectra, not of {k}. Lower -k.")
    return spectra[_fractions(x, spectra).sum(0).argsort(descending=True, stable=True)]


def _skewers(x: Tensor, k: int) -> Tensor:
    """Random directions (skewer, band): half among the k leading components, and half among the rest.

    The rest hold only noise in the sample, and so a material that it missed stands far out along them.
    """
    _, axes, variances = principal_axes(x, x.shape[1])
    mixes = torch.randn(SKEWERS, len(variances))
    mixes[::2, k:] = 0
    if k < len(variances):
        mixes[1::2, :k] = 0
    return mixes @ (axes / (variances + 1e-6 * variances[0] + 1e-20).sqrt()).T


def _extremes(data: FitData, sample: Tensor, spikes: Stage, median: float) -> Tensor:
    """The pixels at the ends of the skewers, from the whole scene (Boardman's pixel purity index)."""
    skewers, sample = _skewers(_evened(sample, median), data.clusters).to(data.device), sample.to(data.device)

    def along(x: Tensor) -> Tensor:
        return product(skewers, x).div_(_length(x) + median)

    def ends(x: Tensor) -> Tensor:
        places = along(x)
        rows = [places.topk(min(KEPT, len(x)), largest=top, sorted=False).indices for top in (True, False)]
        return x[torch.cat(rows).unique()]

    # Sorting is slow, and only pixels that lie beyond nearly all of the sample have a chance.
    places = along(sample)
    low, high = (places.topk(min(KEPT, len(sample)), largest=top).values[:, -1:] for top in (False, True))
    middle, half = (low + high) / 2, 0.999 * (high - low) / 2

    def beyond(x: Tensor) -> Tensor:
        return x[along(x).sub_(middle).abs_().sub_(half).amax(0) >= 0]

    return data.scan(
        lambda x: ends(torch.cat([beyond(part) for part in x.split(2048)])),
        lambda one, other: ends(torch.cat([one, other])),
        [spikes],
    ).cpu()


def _corners(x: Tensor, k: int) -> list[int]:
    """The rows of `x` that span the largest simplex, as in N-FINDR (Winter 1999), but for lone outliers.

    Each corner in turn is the pixel in whose direction, from the plane of the others, `SUPPORT` pixels reach
    farthest.
    """
    scale = float(x.norm(dim=1).max())

    def farthest(others: Tensor) -> int:
        plane = torch.linalg.qr((others[1:] - others[0]).T).Q
        away = x - others[0]
        away = (away - away @ plane @ plane.T).float()
        reaches, rows = (normalize(away, eps=1e-6 * scale) @ away.T).topk(min(SUPPORT, len(x) // k or 1))
        best = int(reaches[:, -1].argmax())
        # The farthest of those pixels, unless it lies far beyond the last, or to the side.
        near = away[rows[best]].norm(dim=1) <= 1.25 * reaches[best, -1]
        return int(rows[best][near][0]) if near.any() else best

    rows = [farthest(x.mean(0, keepdim=True))]
    for _ in range(2 * k):
        rows = rows[len(rows) == k :]
        rows.append(farthest(x[rows]))
    return rows


def _typical(spectra: Tensor, x: Tensor, extremes: Tensor) -> Tensor:
    """Where materials vary, a corner is an odd pixel of its material. It moves to the mean of the pure ones.

    Purity is judged at unit length, so that it does not favour the sunlit, but among pixels within a factor
    of two of the corner's brightness. A rare material has too few in the sample `x`, and draws on `extremes`.
    """
    pixels, pure = torch.cat([x, extremes]), None
    shapes, as_bright = normalize(pixels), (_length(pixels)[:, None] / _length(spectra)).log2().abs() < 1
    for _ in range(ROUNDS):
        before, pure = pure, (_fractions(shapes, normalize(spectra)) > PURE) & as_bright
        pure[len(x) :] &= pure[: len(x)].sum(0) < 10
        if before is not None and (pure != before).sum() <= pure.sum() // 2000:
            break
        spectra = _means(pure, pixels, spectra)
    return spectra


def _most_distinct(x: Tensor, k: int) -> list[int]:
    """The k rows that are left when the one nearest to a mixture of the others goes, again and again."""
    rows = list(range(len(x)))

    def misfit(row: int) -> float:
        others = x[[other for other in rows if other != row]]
        return float((x[row] - by_active_set(x[row, None], others) @ others).norm())

    while len(rows) > k:
        rows.remove(min(rows, key=misfit))
    return rows


def _denoised(spectra: Tensor, x: Tensor, variance: float) -> Tensor:
    """Where materials do not vary, the mean of the pixels that differ from a corner by noise alone."""
    span = torch.linalg.qr(spectra.T).Q.double()
    distances = torch.cdist(x.double() @ span, spectra.double() @ span)
    return _means(distances.square() < 4 * len(spectra) * variance, x, spectra)


def _means(members: Tensor, x: Tensor, otherwise: Tensor) -> Tensor:
    counts = members.sum(0)[:, None]
    return (members.T.float() @ x / counts).where(counts > 0, otherwise)


def _fractions(x: Tensor, spectra: Tensor) -> Tensor:
    k, bands = spectra.shape
    stage = Fractions(
        spectra=spectra, classes=torch.arange(k), weights=x.new_ones(bands), bands=torch.arange(bands)
    )
    return stage.unmix(x)


def _evened(x: Tensor, median: float) -> Tensor:
    return x / (_length(x)[:, None] + median)


def _length(x: Tensor) -> Tensor:
    return torch.linalg.vector_norm(x, dim=-1) if x.stride(-1) == 1 else x.square().sum(-1).sqrt()

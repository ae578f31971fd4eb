"""Fitting FCMMS: its sizes, its start, and the alternation of its updates."""

import math
from typing import NamedTuple

from torch import Tensor

from hsitools import FitData, OptionError, Stage
from hsitools.stages import (
    distinct_cmeans,
    kmeans,
    nearest_centre,
    noise_floor,
    signal_components,
    without_spikes,
)
from hsitools_fcmms import FcmmsOptions, updates
from hsitools_fcmms.subclasses import Projection, SubclassMemberships

SAMPLE = 16_384
COMPONENTS = 16
"""The projection is sought among this many noise-adjusted components, or e if that is more."""

TOLERANCE = 1e-3


class Sizes(NamedTuple):
    """q, t and e."""

    subclasses: int
    neighbours: int
    dimensions: int


def fit(data: FitData, options: FcmmsOptions) -> list[Stage]:
    spectra = without_spikes(data.sample(SAMPLE), data.clusters)
    mean, basis, variances = signal_components(spectra, max(COMPONENTS, options.dimensions or 0))
    sizes = _sizes(options, data.clusters, data.channels, variances)
    data.note("FCMMS used q = {} subclasses, t = {} neighbours and e = {} dimensions.".format(*sizes))

    x = (spectra - mean) @ basis
    ridge = options.ridge * variances[sizes.dimensions - 1] / variances
    projection, means, centres = _alternate(data, x, ridge, sizes, options)

    # Steps 4 and 5 once more, to the end. Standing each pixel in for its subclass gives the weights w.
    standing = means[nearest_centre(x @ projection, means)]
    centres, fuzzifier = distinct_cmeans(standing, centres, options.fuzzifier)
    classes = updates.update_shares(means, centres, fuzzifier).T
    return [
        Projection.centred(mean, basis @ projection),
        SubclassMemberships(
            means=means,
            classes=classes,
            neighbours=sizes.neighbours,
            fuzzifier=fuzzifier,
            memory=4 * (sizes.subclasses + 2 * data.clusters + 8 * sizes.neighbours),
        ),
    ]


def _sizes(options: FcmmsOptions, k: int, bands: int, variances: Tensor) -> Sizes:
    q = options.subclasses or max(128, 4 * k)
    t = options.neighbours or min(5, q)
    e = options.dimensions or _dimensions(k, variances)
    if q < k:
        raise OptionError(f"--subclasses must be at least the number of clusters, {k}, not {q}.")
    if t > q:
        raise OptionError(f"--neighbours must be at most --subclasses, {q}, not {t}.")
    if e > bands:
        raise OptionError(f"--dimensions must be at most the number of usable bands, {bands}, not {e}.")
    return Sizes(q, t, min(e, len(variances)))


def _dimensions(k: int, variances: Tensor) -> int:
    """The default e, from the variances of the components.

    WᵀS_tW = I gives every direction the same weight, so each one too many drowns the others. Take 1.5√k,
    or up to k − 1 if that many components are strong, but none that is mostly noise.
    """
    strong = int((variances > variances[0] / 20).sum())
    above_noise = int((variances > 2 * noise_floor(variances)).sum())
    wanted = max(int(1.5 * math.sqrt(k)), min(strong, k - 1))
    return min(wanted, above_noise or len(variances))


def _alternate(
    data: FitData, x: Tensor, ridge: Tensor, sizes: Sizes, options: FcmmsOptions
) -> tuple[Tensor, Tensor, Tensor]:
    """W (d, e), M (q, e) and V (k, e), starting from k-means on the leading components of `x` (n, d)."""
    (q, t, e), r, pull = sizes, options.fuzzifier, options.class_weight
    projected = x[:, :e]
    means = kmeans(projected, q, restarts=1, iterations=5)
    weights = updates.update_weights(projected, means, t, r)
    shares = updates.update_shares(means, kmeans(projected, data.clusters, restarts=8), r)
    before = math.inf
    for _ in data.steps(options.iterations, "Fitting FCMMS"):
        projection = updates.update_projection(x, weights, e, ridge)
        projected = x @ projection
        # A new W has any signs and rotation, so M and V are first rebuilt in it.
        means = updates.subclass_means(projected, weights)
        centres = updates.update_centres(means, weights, shares, r)

        weights = updates.update_weights(projected, means, t, r)
        means = updates.update_means(projected, weights, shares, centres, r, pull)
        shares = updates.update_shares(means, centres, r)
        centres = updates.update_centres(means, weights, shares, r)

        objective = updates.objective(projected, weights, means, shares, centres, r, pull)
        data.record("objective", objective)
        if abs(before - objective) <= TOLERANCE * objective:
            break
        before = objective
    return projection, means, centres

"""Fitting autocluster: components, rare materials, an ensemble, and a mixture that maps its consensus."""

from collections.abc import Iterator
from contextlib import suppress

import torch
from torch import Tensor

from hsitools import Classes, FitData, HsiError, Legend, Stage
from hsitools.stages import (
    Context,
    Linear,
    Memberships,
    clustering_context,
    distinct_cmeans,
    kmeans,
    principal_axes,
    without_spikes,
)
from hsitools_autocluster import AutoclusterOptions
from hsitools_autocluster.consensus import agreement, consensus
from hsitools_autocluster.ensemble import ensemble
from hsitools_autocluster.mixture import (
    SHRINKAGE,
    Gaussians,
    Mixture,
    Tempered,
    deviations,
    indicators,
    products,
)
from hsitools_autocluster.mosaic import Mosaic
from hsitools_autocluster.rare import ordinary, rare_materials, whitening
from hsitools_autocluster.vote import STRENGTH, Vote

COMPONENTS = 12
SAMPLE = 6000
SLIGHT = 1
"""Up to this radius, neighbours vote on the map, and members also see every wider one up to `TRIED`."""

TRIED = 2


def fit(data: FitData, options: AutoclusterOptions) -> list[Stage] | tuple[list[Stage], Classes]:
    k = data.clusters
    context = clustering_context(data, COMPONENTS)
    radius = chosen_radius(data, context, options.radius)
    stages: list[Stage] = [context.components, *smoothing(context, radius)]
    unsmoothed = Mosaic.read(data, stages[:1])
    mosaic = unsmoothed.through(*stages[1:])
    count = max(SAMPLE, 100 * k)
    pixels = mosaic.at(drawn(mosaic.valid, count))

    whiten = whitening(pixels)
    white = mosaic.through(whiten)
    rare = rare_materials(data, [*stages, whiten], min((k + 2) // 3, k - 2)) if k > 2 else []
    places, common = drawn(ordinary(white, rare), count), k - len(rare)

    voting = options.radius is None and radius <= SLIGHT
    wider = range(radius + 1, TRIED + 1) if voting and unsmoothed.likeness(places) > 0.5 else ()
    mosaics = [mosaic, *(unsmoothed.through(*smoothing(context, other)) for other in wider)]
    black, metric = context.components.bias.cpu(), spectral_metric(data, context)
    members = ensemble(mosaics, black, metric, common) if len(places) >= 4 * k else []
    labels = [members[step].clusters(places, common) for step in data.steps(len(members), "Clustering")]
    if (clusters := consensus(labels, common)) is None:
        return [*stages, nearest_centres(without_spikes(pixels, k), k)]

    gaussians = Gaussians.of(products(white.at(places)), indicators(clusters)).shrunk(SHRINKAGE)
    forms, heights = Gaussians(*map(torch.cat, zip(gaussians, *rare, strict=True))).forms()
    mixture = Mixture(weight=whiten.weight, bias=whiten.bias, forms=forms, heights=heights)
    for *ahead, last in endings(mixture, mosaic, places, voting):
        scores = mosaic.through(*ahead, last)
        sizes = scores.values.max(-1).indices[mosaic.valid].bincount(minlength=k)
        if sizes[:common].all():
            break
    else:
        return [*stages, nearest_centres(without_spikes(pixels, k), k)]
    if rare:
        data.note(f"Rare materials, unlike the rest of the scene, took {len(rare)} of the {k} clusters.")
    last = last.tempered(scores.at(places), agreement(clusters, torch.stack(labels)))
    order = sizes.argsort(descending=True, stable=True).tolist()
    return [*stages, *ahead, last], Classes(Legend.build(range(1, k + 1), clusters=True), order)


def endings(mixture: Mixture, mosaic: Mosaic, places: Tensor, voting: bool) -> Iterator[list[Tempered]]:
    """The mixture with a vote, if neighbours are alike; then alone, in case the vote empties a cluster."""
    if voting:
        trust = Mosaic(mosaic.through(mixture).values.softmax(-1), mosaic.valid).likeness(places)
        if trust > 0.1:
            yield [mixture, Vote(strength=round(STRENGTH * trust, 1), memory=24 * len(mixture.forms) + 64)]
    yield [mixture]


def chosen_radius(data: FitData, context: Context, radius: int | None) -> int:
    """The user's `radius`, or else the scene's own. The summary is told."""
    if radius is None:
        # Clusters of a pixel or two would be smoothed into each other.
        radius = context.radius if len(data.sample(4 * data.clusters)) == 4 * data.clusters else 0
    data.note(
        f"autocluster used {len(context.components.bias)} components of the "
        f"{'square roots of the ' if context.components.root else ''}spectra, "
        f"{f'smoothed with radius {radius}' if radius else 'not smoothed'}."
    )
    return radius


def smoothing(context: Context, radius: int) -> list[Stage]:
    return [context.smoothing(radius)] if radius else []


def spectral_metric(data: FitData, context: Context) -> Tensor:
    """The linear map (d, d) after which components lie about as far apart as their spectra, but for scale."""
    spectra, x = (data.sample(1024, after).cpu().double() for after in ([], [context.components]))
    usual = x.norm(dim=1) <= x.norm(dim=1).quantile(0.99, interpolation="higher")
    slopes = torch.linalg.pinv(x[usual] - x[usual].mean(0)) @ spectra[usual]
    metric = torch.linalg.qr(slopes.T).R.T
    return (metric / metric.norm().clamp_min(1e-300)).float()


def drawn(mask: Tensor, count: int) -> Tensor:
    """Up to `count` places at which the `mask` (y, x) holds, in random order."""
    places = mask.flatten().nonzero()[:, 0]
    return places[torch.randperm(len(places))[:count]]


def nearest_centres(x: Tensor, k: int) -> Stage:
    """k-means on the pixels `x` (n, d), for clusters of too few pixels to have a covariance."""
    with suppress(HsiError):
        return Memberships(centres=distinct_cmeans(x, kmeans(x, k), 1)[0], fuzzifier=2.0)
    # With more clusters than materials and hardly any noise, float32 tells pixels apart only once whitened.
    mean, axes, variances = principal_axes(x, x.shape[1])
    whiten = axes / deviations(variances)
    white = (x - mean) @ whiten
    centres = distinct_cmeans(white, kmeans(white, k), 1)[0]
    weight = centres @ whiten.T
    return Linear(weight=weight, bias=-weight @ mean - centres.square().sum(1) / 2)

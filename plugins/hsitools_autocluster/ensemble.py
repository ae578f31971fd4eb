"""Many quick clusterings, each with another view of the pixels and another idea of a cluster."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.nn.functional import normalize

from hsitools.stages import fuzzy_cmeans, kmeans, nearest_centre, principal_axes
from hsitools_autocluster.anchors import merge
from hsitools_autocluster.mixture import (
    SHRINKAGE,
    Gaussians,
    deviations,
    indicators,
    merged,
    products,
    refined,
)
from hsitools_autocluster.mosaic import Mosaic

Value = TypeVar("Value")

MEMBERS = 72
FEWEST = 12
EFFORT = 1024
"""Between those counts, members × clusters is this."""

PIXELS = 1500
ROUNDS = 12
TIED = 1.0
"""The shrinkage at which all clusters share a covariance."""


class View(NamedTuple):
    """A member's pixels: `points` (n, d) for k-means, their products, and the points of their neighbours."""

    points: Tensor
    terms: Tensor
    neighbours: Callable[[], Tensor]


def by_distance(view: View, k: int) -> Tensor:
    """Memberships (k, n) from k-means, which suits a continuum of mixtures."""
    centres = kmeans(view.points, k, restarts=1, iterations=10)
    return refined(view.terms, indicators(nearest_centre(view.points, centres)), 6, TIED)


def by_contact(view: View, k: int) -> Tensor:
    """Memberships (k, n) from small clusters that are merged where alike and touching, which suits fields."""
    points = view.points
    anchors = fuzzy_cmeans(points, points[: min(max(96, 8 * k), max(512, 2 * k))], 1, iterations=4)
    used, owners, sizes = nearest_centre(points, anchors).unique(return_inverse=True, return_counts=True)
    if (count := len(used)) <= k:
        return indicators(owners)
    anchors = anchors[used]
    others = nearest_centre(view.neighbours().flatten(0, -2), anchors).view(-1, len(points))
    contacts = (owners * count + others).flatten().bincount(minlength=count**2).view(count, count)
    clusters = merge(anchors / points.var(0).sum().sqrt(), sizes, contacts + contacts.T, k)
    return refined(view.terms, indicators(clusters[owners]), 6, TIED)


def by_likelihood(view: View, k: int) -> Tensor:
    """Memberships (k, n) from Gaussians that are merged where one explains two, which suits cities."""
    centres = fuzzy_cmeans(view.points, view.points[: min(3 * k, k + 16)], 1, iterations=6)
    weights = refined(view.terms, indicators(nearest_centre(view.points, centres)), 6)
    return indicators(merged(Gaussians.of(view.terms, weights), k)) @ weights


BY_SHAPE = [(by_contact, ROUNDS), (by_likelihood, ROUNDS)]
KINDS = [(by_distance, 0), (by_contact, ROUNDS), *BY_SHAPE]
"""A start, and the rounds of EM that follow it."""

WIDTHS = (0.6, 1, 3)
"""How many components a member sees for each cluster."""

WHITENINGS = (0, 0.3, 0.6)
COMPRESSION = 0.5
MANY = 10
"""With fewer components, no member can spare brightness, and a quarter are `Plain`."""


class Member(NamedTuple):
    """One way to cluster.

    Attributes:
        mosaic: The components, smoothed more or less.
        black: The components of a black pixel, if the member sees only directions from it, not brightness.
        width: How many components it sees.
        whitening: For k-means, each principal axis is divided by this power of its standard deviation.
        start: What gives the first memberships.
        rounds: How many rounds of EM follow.
    """

    mosaic: Mosaic
    black: Tensor | None
    width: int
    whitening: float
    start: Callable[[View, int], Tensor]
    rounds: int

    def clusters(self, places: Tensor, k: int) -> Tensor:
        """The cluster (n), below k, of each of the `places`, by a mixture that is fitted to some of them."""
        some = torch.randperm(len(places))[: max(PIXELS, 50 * k)]
        x = self._seen(places)
        mean, axes, variances = principal_axes(x[some], self.width)
        spreads = deviations(variances)
        terms = products((x - mean) @ (axes / spreads))

        def points(at: Tensor) -> Tensor:
            return compressed((self._seen(at) - mean) @ (axes / spreads**self.whitening))

        view = View(
            points(places[some]),
            terms.index_select(1, some),
            lambda: points(self.mosaic.neighbours(places[some])),
        )
        weights = refined(view.terms, self.start(view, k), self.rounds)
        return Gaussians.of(view.terms, weights).shrunk(SHRINKAGE).scores(terms).max(0).indices

    def _seen(self, places: Tensor) -> Tensor:
        x = self.mosaic.at(places)
        return x[..., : self.width] if self.black is None else normalize(x - self.black, dim=-1)


class Plain(NamedTuple):
    """k-means on the spectra, to whose distances `metric` (d, d) takes the components of the `mosaic`.

    With few bands, the components weigh every band alike, however little the ground varies in it.
    """

    mosaic: Mosaic
    metric: Tensor

    def clusters(self, places: Tensor, k: int) -> Tensor:
        x = self.mosaic.at(places) @ self.metric
        x = compressed(x - x.mean(0))
        some = torch.randperm(len(places))[: max(PIXELS, 50 * k)]
        return nearest_centre(x, kmeans(x[some], k, restarts=1, iterations=15))


def compressed(x: Tensor) -> Tensor:
    """Far from the origin, differences count for less: else an odd material takes several clusters."""
    return x / x.norm(dim=-1, keepdim=True).clamp_min(1e-9) ** COMPRESSION


def ensemble(mosaics: list[Mosaic], black: Tensor, metric: Tensor, k: int) -> list[Member | Plain]:
    """Members among which each choice has its share, and meets the others at random."""
    count, few = min(max(EFFORT // k, FEWEST), MEMBERS), len(black) < MANY
    plain = [Plain(mosaic, metric) for mosaic in dealt(mosaics, count // 4 if few else 0)]
    count -= len(plain)
    choices = zip(
        dealt(mosaics, count),
        dealt([None] if few else [None, None, None, None, black], count),
        dealt([max(round(share * k), 3) for share in WIDTHS], count),
        dealt(WHITENINGS, count),
        strict=True,
    )
    kinds = dealt(BY_SHAPE if few else KINDS, count)
    return [*plain, *(Member(*view, *kind) for view, kind in zip(choices, kinds, strict=True))]


def dealt(choices: Sequence[Value], count: int) -> list[Value]:
    return [choices[index % len(choices)] for index in torch.randperm(count).tolist()]

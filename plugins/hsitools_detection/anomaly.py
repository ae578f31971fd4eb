"""Anomalies: pixels that are unlike the scene and unlike their surroundings, in patches that are compact.

1. Three distances: from the scene's mean (RX), and from the most similar pixel on a near and on a far ring.
2. Each is put on one scale, and the three are joined into one score.
3. What the score has in common along a straight line is taken away: roads, shores and edges of fields.
"""

import math
from functools import reduce
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from hsitools import FitData, Stage, Values
from hsitools.stages import eigenvectors, product, whitening
from hsitools_detection.background import SCORE, Mahalanobis, fit_background

BACKGROUND_PIXELS = 2**16
"""A sample serves, since what it misses is rare, and should stand out."""

COMPONENTS = 16
RINGS = (4, 12)
LINE_RADIUS = 8
LINE_SHARE = 0.8
"""How much of a line's score is taken away. The rest keeps a large anomaly above the background."""

DIRECTIONS = 8


def fit(data: FitData, options: object) -> tuple[list[Stage], Values]:
    mean, covariance, white = fit_background(data, BACKGROUND_PIXELS)
    axes = eigenvectors(covariance)[0][:, : min(COMPONENTS, len(white))]
    leading = axes @ whitening(axes.T @ covariance @ axes)
    features = Features(mean=mean, white=white, leading=leading.T)
    patches = data.patches(64, 48, [features, Distances(rings=RINGS)])
    distances = torch.cat([x[valid] for x, valid in patches]).cpu()
    low, middle, high = distances.quantile(torch.tensor([0.1, 0.5, 0.9]), dim=0)
    # In a scene with no noise, such as a simulated one, nearly all pixels may be at one distance.
    spread = (high - low).clamp_min(0.1)
    score = Score(rings=RINGS, middle=middle, spread=spread, radius=LINE_RADIUS, share=LINE_SHARE)
    return [features, score], Values(["anomaly"], [SCORE])


class Features(Mahalanobis):
    """RX, and then the `leading` principal components at unit variance."""

    name = "detection.features"
    cache = True
    leading: Tensor

    def score(self, centred: Tensor) -> Tensor:
        return torch.cat([super().score(centred), product(self.leading, centred.T)])


class Distances(Stage):
    """RX, and the squared distance to the most similar pixel on each of the `rings`, as fourth roots.

    The fourth root of a chi-squared variable is close to normal. Nodata, and what lies beyond the scene,
    counts as the scene's mean.
    """

    name = "detection.distances"
    any_order = True
    memory = 256
    rings: list[int]

    def __init__(self, **fields: Any) -> None:
        super().__init__(**fields)
        self.halo = max(self.rings)

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        planes = x.permute(2, 0, 1)
        squared = [planes[0], *(_nearest_on_ring(planes[1:], radius) for radius in self.rings)]
        return torch.stack(squared).sqrt_().sqrt_().permute(1, 2, 0)


class Score(Distances):
    """One score from the distances, given the `middle` and the `spread` of each over the scene."""

    name = "detection.anomaly"
    middle: Tensor
    spread: Tensor
    radius: int
    share: float

    def __init__(self, **fields: Any) -> None:
        super().__init__(**fields)
        self.halo += 1 + 2 * self.radius

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        odd = ((super().forward(x, valid) - self.middle) / self.spread).unbind(2)
        # The mean is steadier, and the largest keeps what only one of the distances can see.
        score = (reduce(torch.add, odd) / len(odd) + reduce(torch.maximum, odd)) / 2 * valid
        # Half from the 3 × 3 pixels around, for the mixed pixels at an object's rim.
        around = [_moved(pad(score, [1] * 4), 1, dy, dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1)]
        score = (score + reduce(torch.add, around) / 9) / 2 * valid
        return (score - self.share * _opened_by_lines(score, self.radius))[..., None]


def _nearest_on_ring(planes: Tensor, radius: int) -> Tensor:
    """The least squared distance (y, x) from each pixel of `planes` (channel, y, x) to one on its ring."""
    wide, nearest = pad(planes, [2 * radius] * 4), torch.full_like(planes[0], torch.inf)
    here = _moved(wide, radius, 0, 0)
    for dy, dx in _steps(radius):
        squared = torch.zeros_like(here[0])
        for own, other in zip(here, _moved(wide, radius, dy, dx), strict=True):
            squared.addcmul_(difference := own - other, difference)
        # One distance serves the pixels at both of its ends.
        nearest = nearest.minimum(_moved(squared, radius, 0, 0)).minimum(_moved(squared, radius, -dy, -dx))
    return nearest


def _opened_by_lines(score: Tensor, radius: int) -> Tensor:
    """The highest level (y, x) that the score keeps along a whole line through each pixel."""
    wide, opened = pad(score, [2 * radius] * 4), torch.full_like(score, -torch.inf)
    for steps in zip(*map(_steps, range(-radius, radius + 1)), strict=True):
        line = set(steps)
        least = reduce(torch.minimum, (_moved(wide, radius, *step) for step in line))
        opened = reduce(torch.maximum, (_moved(least, radius, *step) for step in line), opened)
    return opened


def _steps(length: int) -> list[tuple[int, int]]:
    """The rows and columns of a step of this length, in directions spread over a half turn."""
    angles = [math.pi * turn / DIRECTIONS for turn in range(DIRECTIONS)]
    return [(round(length * math.sin(angle)), round(length * math.cos(angle))) for angle in angles]


def _moved(planes: Tensor, margin: int, dy: int, dx: int) -> Tensor:
    """The planes (..., y, x) without their margin, as seen from `dy` rows and `dx` columns further on."""
    height, width = planes.shape[-2:]
    return planes[..., margin + dy : height - margin + dy, margin + dx : width - margin + dx]

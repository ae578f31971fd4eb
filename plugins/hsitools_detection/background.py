"""The scene as one Gaussian, against which every detector measures a pixel."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from hsitools import FitData, HsiError, Stage
from hsitools.stages import product, scene_moments, whitening

SCORE = "score"
"""The unit of a band in which larger values mark what is sought."""

BLOCK = 64


class Background(NamedTuple):
    """The `mean` (d), the `covariance` C (d, d), and `white` (rank, d): upper triangular, with W C Wᵀ = I."""

    mean: Tensor
    covariance: Tensor
    white: Tensor


def fit_background(data: FitData, most: int | None = None) -> Background:
    """From the whole scene, or from a sample of at `most` so many pixels, which saves reading it."""
    bands = data.channels
    if (pixels := len(data.sample(bands + 2))) < bands + 2:
        raise HsiError(
            f"A background in {bands} bands takes at least {bands + 2} valid pixels, and there are {pixels}. "
            "Use a larger scene, or fewer bands with --bands."
        )
    if most is None:
        mean, covariance = scene_moments(data)
    else:
        sample = data.sample(most).cpu().double()
        mean, covariance = sample.mean(0), sample.T.cov().reshape(bands, bands)
    white = whitening(covariance)
    if not (rank := white.shape[1]):
        raise HsiError(
            "Every valid pixel has the same spectrum, so none stands out. Check --bands and --mask."
        )
    if rank < bands:
        data.note(f"The covariance is singular: scores use the {rank} of its {bands} directions that vary.")
    return Background(mean, covariance, torch.linalg.qr(white.T).R)


class Mahalanobis(Stage):
    """x ↦ ‖W (x − μ)‖², with the `mean` μ and the `white` W of a `Background`."""

    name = "detection.mahalanobis"
    any_order = True
    mean: Tensor
    white: Tensor

    def __init__(self, **fields: Any) -> None:
        super().__init__(**fields)
        self.memory = 4 * (3 * len(self.mean) + BLOCK + sum(len(fields[key]) for key in self.weight_names()))

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        return self.score((x - self.mean).flatten(0, 1).T).T.unflatten(0, x.shape[:2])

    def score(self, centred: Tensor) -> Tensor:
        """The output (channel, n) for pixels (d, n) less their mean."""
        total = centred.new_zeros(1, centred.shape[1])
        # A few rows at a time, which skips most of the zeros under the diagonal.
        for first in range(0, len(self.white), BLOCK):
            total += product(self.white[first : first + BLOCK, first:], centred[first:].T).square_().sum(0)
        return total

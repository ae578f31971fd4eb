"""Principal components in units of each band's noise, estimated from single pixels."""

import torch
from torch import Tensor

from hsitools.stages.pca import principal_axes

RARE = 500
REDUNDANT = 0.9


def band_noise(x: Tensor) -> Tensor:
    """The standard deviation (d) of the part of each band that the other bands cannot predict.

    That is the noise only if the bands are many and nearly redundant, as a spectrometer's are, and the
    pixels many more. For anything else, such as three colours or components, all bands get the same value.
    """
    _, axes, variances = principal_axes(x, x.shape[1])
    # The residual variance of a regression on the others is 1 / diag(Σ⁻¹).
    residuals = 1 / (axes.square() / (variances + 1e-12 * variances[0])).sum(1)
    totals = axes.square() @ variances
    unexplained = (residuals / totals).nanmedian()
    if x.shape[1] < 10 or len(x) < 4 * x.shape[1] or not unexplained < 1 - REDUNDANT:
        return torch.ones_like(totals)
    # A band that copies or interpolates others has no residual, yet is no cleaner than they are.
    measured = residuals > 1e-7 * totals + 1e-10 * variances[0]
    if measured.float().mean() < 0.5:
        return torch.ones_like(totals)
    return torch.where(measured, residuals, residuals[measured].median()).sqrt()


def signal_components(x: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The mean (d), a basis (d, count) and the variances of the leading noise-adjusted components of `x`.

    The components are (x − mean) @ basis, and have unit variance. Fewer come back if the data spans fewer.
    """
    noise = band_noise(x)
    mean, axes, variances = principal_axes(x / noise, count)
    real = variances > 1e-9 * variances[0]
    return mean * noise, axes[:, real] / noise[:, None] / variances[real].sqrt(), variances[real]


def without_spikes(x: Tensor, count: int) -> Tensor:
    """The rows of `x` less those so odd that they alone make up a component."""
    mean, basis, _ = signal_components(x, count)
    return x[((x - mean) @ basis).square().sum(1) < RARE]

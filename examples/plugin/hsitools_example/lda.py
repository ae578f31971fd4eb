"""Linear discriminant analysis: Gaussian classes that share one covariance Σ."""

import numpy as np

from hsitools import FitData, NumpyStage, Stage
from hsitools_example import Options


class Discriminants(NumpyStage):
    """δ_c(x) = xᵀ Σ⁻¹ μ_c − μ_cᵀ Σ⁻¹ μ_c / 2 + log π_c, whose softmax is the posterior."""

    name = "example.discriminants"

    def compute(self, x: np.ndarray, valid: np.ndarray) -> np.ndarray:
        return (x - self.centre) @ self.slopes + self.intercepts


def fit(data: FitData, options: Options) -> list[Stage]:
    pixels, classes, _ = (tensor.cpu().numpy() for tensor in data.labelled())
    centre = pixels.mean(axis=0, dtype=float)
    x, members = pixels - centre, classes[:, None] == np.arange(data.classes)
    # A validation fold may hold no pixel of a class, which then gets a prior of zero.
    counts = members.sum(axis=0)
    means = members.T @ x / np.maximum(counts, 1)[:, None]
    covariance = np.cov(x - means[classes], rowvar=False)
    sphere = np.eye(data.channels) * covariance.diagonal().mean()
    slopes = np.linalg.solve((1 - options.shrinkage) * covariance + options.shrinkage * sphere, means.T)
    with np.errstate(divide="ignore"):
        intercepts = np.log(counts / counts.sum()) - (means.T * slopes).sum(axis=0) / 2
    return [Discriminants(centre=centre, slopes=slopes, intercepts=intercepts)]

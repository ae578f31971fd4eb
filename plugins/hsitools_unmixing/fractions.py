"""The stage that unmixes."""

from typing import Any

import torch
from torch import Tensor

from hsitools import Stage
from hsitools.stages import product
from hsitools_unmixing.simplex import by_active_set, by_pivoting, face_table

FEW = 12
"""Up to so many endmembers, every face of their simplex is solved beforehand."""


class Fractions(Stage):
    """The fraction of each class, and then the root mean square of what the mixture leaves unexplained.

    Attributes:
        spectra: The endmembers (k, band), on `bands`.
        classes: The class of each (k), from 0.
        weights: What each band's error is multiplied by in the least squares.
        bands: The indexes of the bands in use.
    """

    name = "unmixing.fractions"
    any_order = True
    spectra: Tensor
    classes: Tensor
    weights: Tensor
    bands: Tensor
    projection: Tensor
    offset: Tensor
    vertices: Tensor
    members: Tensor
    table: Tensor | None

    def __init__(self, **fields: Any) -> None:
        super().__init__(**fields)
        spectra, weights = self.spectra.cpu().double(), self.weights.cpu().double()
        k, mean = len(spectra), spectra.mean(0)
        # The fractions depend on a pixel only through its place in the plane of the endmembers.
        centred = (spectra - mean) * weights
        _, lengths, axes = torch.linalg.svd(centred, full_matrices=False)
        projection = axes[: max(k - 1, 1)] * weights / (centred.norm() / k**0.5 or 1)
        vertices = (spectra - mean) @ projection.T
        tabled = 1 < k <= min(FEW, len(lengths) + 1) and lengths[k - 2] > 1e-3 * lengths[0]
        derived = {
            "projection": projection,
            "offset": -projection @ mean,
            "vertices": vertices,
            "members": torch.nn.functional.one_hot(self.classes),
            "table": face_table(vertices) if tabled else None,
        }
        for name, value in derived.items():
            tensor = value if value is None else value.float().to(self.spectra.device).contiguous()
            self.register_buffer(name, tensor, persistent=False)
        self.memory = max(2 * len(mean), 8 * k * k) if tabled else len(mean) + 24 * k

    def unmix(self, x: Tensor) -> Tensor:
        """The fraction of each endmember (n, k) in pixels (n, band) on `bands`."""
        z = product(self.projection, x, self.offset, by_pixel=x.stride(0) != 1).T
        if self.table is None:
            return by_active_set(z, self.vertices)
        return by_pivoting(z, self.vertices, self.table)

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        pixels = x.flatten(0, 1)
        pixels = pixels if len(self.bands) == x.shape[2] else pixels[:, self.bands]
        fractions = self.unmix(pixels)
        parts = zip(
            pixels.split(step := 1024 if x.is_cpu else len(pixels)), fractions.split(step), strict=True
        )
        residual = torch.cat([self._misfit(*part) for part in parts]) / len(self.bands) ** 0.5
        return torch.cat([fractions @ self.members, residual[:, None]], 1).unflatten(0, x.shape[:2])

    def _misfit(self, x: Tensor, fractions: Tensor) -> Tensor:
        """‖x − aE‖, computed as the pixels are stored, since turning them round would take longer."""
        if x.stride(0) == 1:
            return (self.spectra.T @ fractions.T).sub_(x.T).square_().sum(0).sqrt_()
        return torch.linalg.vector_norm(x.addmm(fractions, self.spectra, alpha=-1), dim=1)

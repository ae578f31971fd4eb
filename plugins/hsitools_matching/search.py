"""The spectrum at the smallest angle to each pixel, without computing most of the angles.

Split a pixel x and a spectrum e into their parts along a few leading axes, and the rests r and s. Then
x·e ≤ x_axes·e_axes + ‖r‖‖s‖, which is a narrow product. The spectrum with the highest bound is tried first,
and then only those whose bounds reach its cosine. So the result is exact.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from hsitools import Stage
from hsitools.stages import eigenvectors, product

AXES = 23
FEW = 96
"""So many spectra are simply all compared."""
SINGLE_COST = 16
"""A cosine on its own takes as long as so many in a matrix product."""
ROUNDING = 2e-6
CPU_PRODUCTS, GPU_PRODUCTS = 2**18, 2**25
"""How many cosines are held at once."""


def prepare(spectra: Tensor, pixels: Tensor) -> tuple[Tensor, dict[str, Any]]:
    """Which of `spectra` (n, band) a `Search` for pixels like these holds, and its keywords."""
    unit, pixels = normalize(spectra.double(), dim=1, eps=1e-300), normalize(pixels.double(), dim=1)
    # Of equal spectra only the first is kept. Rounding would share the pixels out among them.
    rows = unit.float().contiguous().numpy().view(f"V{4 * unit.shape[1]}").ravel()
    kept = torch.from_numpy(np.sort(np.unique(rows, return_index=True)[1]))
    unit = unit[kept]
    axes = eigenvectors(unit.T @ unit / len(unit) + pixels.T @ pixels / len(pixels))[0][:, :AXES].T
    return kept, {"spectra": unit, "axes": axes, "outlines": _outlines(unit, 1, axes)}


class Search(Stage):
    """`spectra` have unit length."""

    name = "matching.search"
    spectra: Tensor
    axes: Tensor
    outlines: Tensor
    mean: Tensor
    centred: Tensor

    def __init__(self, **fields: Any) -> None:
        super().__init__(**fields)
        # Sums of the spectra's differences from their mean lose far fewer digits than sums of the spectra.
        self.register_buffer("mean", self.spectra.mean(0), persistent=False)
        self.register_buffer("centred", self.spectra - self.mean, persistent=False)

    def parts(self, rows: Tensor) -> tuple[Tensor, ...]:
        count = (CPU_PRODUCTS if rows.is_cpu else GPU_PRODUCTS) // max(self.spectra.shape)
        return rows.split(max(count // 32, 1) * 32)

    def cosines(self, pixels: Tensor) -> Tensor:
        """Those (n, spectrum) of pixels (n, band), times the pixels' lengths."""
        return product(self.centred, pixels, by_pixel=True).T.add_((pixels @ self.mean)[:, None])

    def nearest(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """For pixels of any length: that times their largest cosine, and the first spectrum that has it."""
        if len(self.spectra) > FEW and pixels.is_cpu:
            return self._pruned(pixels)
        best, index = map(torch.cat, zip(*map(self._among_all, self.parts(pixels)), strict=True))
        return best, index

    def _among_all(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        cosines = self.cosines(pixels)
        # On a CPU, NumPy compares and picks several times as fast as torch.
        index = torch.from_numpy(cosines.numpy().argmax(1)) if cosines.is_cpu else cosines.argmax(1)
        return cosines.gather(1, index[:, None])[:, 0], index

    def _pruned(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        lengths, count = torch.linalg.vector_norm(pixels, dim=1), len(self.spectra)
        x, spectra, slack = pixels.numpy(), self.spectra.numpy(), ROUNDING * lengths.numpy()
        best, index, rivals = np.empty(len(x), np.float32), np.empty(len(x), np.int64), []
        parts = self.parts(_outlines(pixels, lengths, self.axes).T.contiguous())
        outlines, start = self.outlines.T.contiguous(), 0
        for part in parts:
            own, every = slice(start, start := start + len(part)), np.arange(len(part))
            bounds = product(outlines, part, by_pixel=True).T.numpy()
            index[own] = first = bounds.argmax(1)
            best[own] = np.vecdot(x[own], spectra.take(first, 0))
            bounds[every, first] = -np.inf
            found = np.flatnonzero(bounds >= (best[own] - slack[own])[:, None])
            if len(found) * SINGLE_COST > bounds.size:
                best[own], index[own] = self._among_all(pixels[own])
                found = found[:0]
            rows, columns = np.divmod(found + own.start * count, count)
            cosines = np.vecdot(x.take(rows, 0), spectra.take(columns, 0))
            rivals.append((rows, columns, cosines))

        (rows, columns, cosines), tried = map(np.concatenate, zip(*rivals, strict=True)), best.copy()
        np.maximum.at(best, rows, cosines)
        index[best > tried] = count
        np.minimum.at(index, rows[won := cosines == best[rows]], columns[won])
        return torch.from_numpy(best), torch.from_numpy(index)


def _outlines(spectra: Tensor, lengths: Tensor | float, axes: Tensor) -> Tensor:
    """The parts (axis, n) of spectra along the axes, and no less than the length of the rest."""
    along = product(axes, spectra)
    return torch.vstack([along, ((1 + ROUNDING) * lengths**2 - along.square().sum(0)).clamp_min(0).sqrt()])

"""Materials that are unlike everything else, and too rare for a sample: found by a pass over every pixel."""

from typing import NamedTuple

import torch
from torch import Tensor

from hsitools import FitData, Stage
from hsitools.stages import Linear, principal_axes
from hsitools_autocluster.mixture import Gaussians, deviations, outer
from hsitools_autocluster.mosaic import Mosaic
from hsitools_autocluster.vote import box_sums

FAR = 15.0
"""How many standard deviations of the ordinary pixels lie between them and a rare material."""

CELL = FAR / 5
CELLS = 2048
LEAST_SHARE = 2e-4
LEAST_PIXELS = 16
FAULTY = 0.01
"""Odd pixels that form no area are faults if they are fewer than this share, and else a material."""


def whitening(x: Tensor) -> Linear:
    """The map after which the ordinary pixels of `x` (n, d), all but the oddest 3%, have the covariance I."""
    usual = x
    for _ in range(4):
        mean, axes, variances = principal_axes(usual, x.shape[1])
        whiten = Linear.centred(mean, axes / deviations(variances))
        distances = whiten(x, None).norm(dim=1)
        usual = x[distances <= distances.quantile(0.97).clamp_min(FAR / 2)]
    return whiten


class OddAreas(Stage):
    """Keeps the whitened pixels that are `FAR` out, as all eight neighbours are. The others become zero."""

    name = "autocluster.odd-areas"
    halo = 1
    any_order = True
    memory = 256

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        odd = (x.square().sum(-1) > FAR**2) & valid
        return x * (box_sums(odd.float(), 1) == 9)[..., None]


class Cells(NamedTuple):
    """Occupied cubes of a grid in the whitened space: `places` (m, d), and `sums` (m, d + 1) of (x, 1)."""

    places: Tensor
    sums: Tensor
    seen: int
    """How many pixels were looked at, odd or not."""

    @classmethod
    def of(cls, x: Tensor) -> "Cells":
        odd = x[x[:, 0] != 0].cpu().double()
        return cls((odd / CELL).round(), torch.nn.functional.pad(odd, (0, 1), value=1), len(x)).gathered()

    def joined(self, other: "Cells") -> "Cells":
        places, sums = torch.cat([self.places, other.places]), torch.cat([self.sums, other.sums])
        both = Cells(places, sums, self.seen + other.seen)
        return both.gathered() if len(other.sums) else both

    def gathered(self, most: int = 16 * CELLS) -> "Cells":
        """Each cube once, and only the fullest."""
        if not len(self.places):
            return self
        places, owners = self.places.unique(dim=0, return_inverse=True)
        sums = self.sums.new_zeros(len(places), self.sums.shape[1]).index_add_(0, owners, self.sums)
        fullest = sums[:, -1].argsort(descending=True, stable=True)[:most]
        return Cells(places[fullest], sums[fullest], self.seen)


def rare_materials(data: FitData, whitened: list[Stage], most: int) -> list[Gaussians]:
    """A Gaussian for each of up to `most` rare materials, oddest first, in the output of `whitened`.

    A material is a chain of cells, each within `FAR` / 2 of the next. Glints, dead pixels and dead lines are
    none, however many they are, since they have ordinary neighbours.
    """
    _, sums, seen = data.scan(Cells.of, Cells.joined, [*whitened, OddAreas()]).gathered(CELLS)
    counts, centres = sums[:, -1], sums[:, :-1] / sums[:, -1:]
    linked, left, found = torch.cdist(centres, centres) < FAR / 2, counts > 0, []
    while left.any():
        chain = linked[left.int().argmax()]
        while not (longer := linked[chain].any(0)).equal(chain):
            chain = longer
        left &= ~chain
        if (pixels := counts[chain].sum()) >= max(LEAST_PIXELS, LEAST_SHARE * seen):
            weights = counts[chain] / pixels
            mean = weights @ centres[chain]
            spread = (weights[:, None, None] * outer(centres[chain] - mean)).sum(0) + torch.eye(len(mean))
            found.append(Gaussians(pixels[None] / seen, mean[None], spread[None]))
    return sorted(found, key=lambda material: -float(material.means.norm()))[:most]


def ordinary(white: Mosaic, rare: list[Gaussians]) -> Tensor:
    """Where (y, x) the whitened pixels are neither of a `rare` material, nor glints or faults."""
    usual = white.valid.clone()
    for material in rare:
        usual &= (white.values - material.means).norm(dim=-1) > max(FAR, material.means.norm()) / 2
    odd = usual & (white.values.square().sum(-1) > FAR**2)
    lone = odd & (box_sums(odd.float(), 1) < 9)
    return usual & ~lone if lone.sum() < FAULTY * usual.sum() else usual

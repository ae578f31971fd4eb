"""Keeps a kernel from being led by the weak components of a pixel that another sensor measured.

The SVM's projection magnifies weak components, which tell similar materials apart. A band that is shifted,
wider or noisier than in training puts far more into them than any material did. The pixel is then distant
from every support vector, and gets whichever class the bias favours.
"""

import torch
from torch import Tensor

from hsitools import Stage

USUAL = 0.99
"""The share of the training scene whose pixels are left as they are."""
FEWEST = 6
"""With fewer components than this, all are signal, and no pixel is damped."""
CAUTION = 3.0
"""Errors of calibration are not white: the strong components hold more of them than the weak ones show."""


class Damping(Stage):
    """A Wiener filter for each pixel: z_i ↦ z_i / (1 + e / v_i), with e = max(Σ_j weight_j z_j² − limit, 0).

    j runs over the last channels, one for each `weight`, so e is the pixel's noise beyond the usual.
    `variances` holds v, the signal of each channel.
    """

    name = "baselines.damping"
    any_order = True
    weight: Tensor
    variances: Tensor
    limit: float

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        # Channel by channel, as the projection stores them.
        z = x.flatten(0, -2).T
        excess = (self.weight @ z[-len(self.weight) :].square()).sub_(self.limit).clamp_min_(0)
        divisors = (excess * (1 / self.variances[:, None])).add_(1)
        return torch.div(z, divisors, out=divisors).T.unflatten(0, x.shape[:-1])


def damping(sample: Tensor, labelled: Tensor, classes: Tensor) -> Damping:
    """For a scene's `sample` (m, d) and `labelled` pixels (n, d), in half-whitened components, largest first.

    Noise is measured in the weaker half of them. A class that is rare may be unusual there by nature, so the
    limit is no lower than any class's median.
    """
    both = torch.cat([sample, labelled])
    # Half whitened, a component of variance v has the variance √v, and z² √v is its square as it was.
    roots = both.var(0)
    weak = len(roots) // 2
    weight = CAUTION * roots[weak:] / len(roots[weak:]) * (len(roots) >= FEWEST)
    noise = both[:, weak:].square() @ weight
    medians = [noise[len(sample) :][classes == value].median() for value in classes.unique()]
    limit = float(max(noise.quantile(USUAL), *medians))
    return Damping(
        weight=weight, variances=roots.square().clamp_min(1e-30), limit=limit, memory=16 * len(roots)
    )

"""From projected pixels to their subclasses, and on to classes."""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from hsitools import Stage
from hsitools.stages import Linear, distance_terms, lifted, memberships, product

LARGEST = torch.iinfo(torch.int32).max


def subclass_memberships(
    x: Tensor, means: Tensor, neighbours: int, fuzzifier: float
) -> tuple[Tensor, Tensor]:
    """Y in sparse form: the t nearest of `means` (q, e) to each row of `x` (n, e), and its memberships.

    Both are (t, n), nearest first.
    """
    # `topk` would take several times as long. Floats that are not negative sort as their bits do, so with
    # the subclass's index written over a distance's last bits, one minimum finds both. The sign goes too.
    last_bits = 2 ** (len(means) - 1).bit_length() - 1
    keys = product(distance_terms(means), lifted(x)).view(torch.int32).bitwise_and_(LARGEST & ~last_bits)
    keys |= torch.arange(len(means), dtype=torch.int32, device=x.device)[:, None]
    found = [_least(keys)]
    for _ in range(neighbours - 1):
        keys.scatter_(0, (found[-1] & last_bits).long(), LARGEST)
        found.append(_least(keys))
    nearest = torch.cat(found)
    return (nearest & last_bits).long(), memberships((nearest & ~last_bits).view(torch.float32), fuzzifier)


def _least(keys: Tensor) -> Tensor:
    """The least (1, n) of each column. On a CPU, NumPy finds that of integers twice as fast."""
    return torch.from_numpy(keys.numpy().min(0, keepdims=True)) if keys.is_cpu else keys.amin(0, keepdim=True)


class Projection(Linear):
    """x ↦ Wᵀ(x − mean), kept within the range of float16 even for a wild pixel."""

    name = "fcmms.projection"
    cache = True
    precision = "float16"

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        return super().forward(x, valid).clamp_(-60_000, 60_000)


class SubclassMemberships(Stage):
    """L = YZ: memberships in the nearest `neighbours` of `means` (q, e), times theirs in `classes` (q, k)."""

    name = "fcmms.memberships"
    any_order = True
    means: Tensor
    classes: Tensor
    neighbours: int
    fuzzifier: float

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        subclasses, shares = subclass_memberships(
            x.flatten(0, -2), self.means, self.neighbours, self.fuzzifier
        )
        scores = embedding_bag(subclasses.T, self.classes, per_sample_weights=shares.T, mode="sum")
        return scores.reshape(*x.shape[:-1], self.classes.shape[1])

    def probabilities(self, scores: Tensor, x: Tensor) -> Tensor:
        return scores

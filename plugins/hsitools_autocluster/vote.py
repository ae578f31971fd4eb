"""The say that a pixel's neighbours have in its cluster."""

from torch import Tensor

from hsitools_autocluster.mixture import Tempered, posteriors

STRENGTH = 12.0
"""What unanimous neighbours add to a cluster's log-posterior."""


class Vote(Tempered):
    """Adds to each score `strength` times the cluster's mean posterior among the pixels within the halo."""

    name = "autocluster.vote"
    halo = 3
    strength: float

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        scores = x.movedim(-1, 0).contiguous()
        votes = box_sums(posteriors(scores).mul_(valid), self.halo)
        voters = box_sums(valid.float(), self.halo).clamp_min_(1)
        return votes.mul_(self.strength / voters).add_(scores).movedim(0, -1)


def box_sums(planes: Tensor, radius: int) -> Tensor:
    """The sums of `planes` (..., y, x) over the square that reaches `radius` from each pixel."""
    for axis in (-2, -1):
        sums, size = planes.clone(), planes.shape[axis]
        for shift in range(1, min(radius + 1, size)):
            sums.narrow(axis, shift, size - shift).add_(planes.narrow(axis, 0, size - shift))
            sums.narrow(axis, 0, size - shift).add_(planes.narrow(axis, shift, size - shift))
        planes = sums
    return planes

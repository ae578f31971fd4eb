"""How far a pixel lies from everything that a model's labels cover."""

from torch import Tensor

from hsitools.contract.stage import Stage
from hsitools.stages.fuzzy import distance_terms, lifted
from hsitools.stages.linear import product


def summarised(x: Tensor, summary: Tensor, root: bool) -> Tensor:
    """The features (feature, n) of the rows of `x`: their products with `summary`, or the roots of those."""
    features = product(summary, x)
    return features.clamp_min_(0).sqrt_() if root else features


class Coverage(Stage):
    """min_j ‖W f + b − anchor_j‖ / radius_j, in one channel: above 1, no label covers the pixel.

    f is the pixel, `summarised` by `summary` (feature, channel) and `root`. `weight` is (feature, feature),
    `bias` (feature), `anchors` (anchor, feature) and `radii` (anchor).
    """

    name = "coverage"
    any_order = True
    summary: Tensor
    root: bool
    weight: Tensor
    bias: Tensor
    anchors: Tensor
    radii: Tensor
    terms: Tensor

    def __init__(self, **fields: object) -> None:
        super().__init__(**fields)
        if "memory" not in fields:
            self.memory = 4 * len(self.anchors) + 16 * len(self.bias)
        terms = distance_terms(self.anchors) / self.radii[:, None].square()
        self.register_buffer("terms", terms, persistent=False)

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        features = summarised(x.flatten(0, -2), self.summary, self.root)
        # The bound keeps the square of a wild value finite.
        placed = product(self.weight, features.T, self.bias).clamp_(-1e9, 1e9)
        nearest = product(self.terms, lifted(placed.T)).amin(0)
        return nearest.clamp_min_(0).sqrt_().reshape(*x.shape[:-1], 1)

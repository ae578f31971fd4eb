"""Affine maps of single pixels."""

from torch import Tensor
from torch.nn import functional

from hsitools.stage import Stage


class Linear(Stage):
    """x ↦ x Wᵀ + b, with `weight` (out, in) and `bias` (out).

    Fold centring and scaling into the two, as `Linear.centred` does: a pass over the bands costs as
    much as a narrow product.
    """

    name = "linear"
    weight: Tensor
    bias: Tensor

    @classmethod
    def centred(cls, mean: Tensor, basis: Tensor, **fields: object) -> "Linear":
        """x ↦ (x − mean) @ basis, with `basis` (in, out)."""
        return cls(weight=basis.T, bias=-(mean.to(basis.dtype) @ basis), **fields)

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        return functional.linear(x, self.weight, self.bias)

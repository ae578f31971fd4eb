"""Affine maps of single pixels."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from hsitools.contract.stage import Stage
from hsitools.grid import round_up

_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.mkl.is_available()
"""True on x86 processors."""


def product(weight: Tensor, x: Tensor, bias: Tensor | None = None) -> Tensor:
    """W xᵀ + b (out, n), for `weight` (out, in) and pixels `x` (n, in) that are stored in either order.

    On AMD's processors oneDNN is up to three times as fast as MKL, to which torch gives a plain product.
    It also rounds a pixel alike whichever others come with it.
    """
    learning = torch.is_grad_enabled() and (weight.requires_grad or x.requires_grad)
    if learning or not (_HAS_ONEDNN and x.is_cpu and x.dtype == torch.float32 and weight.numel() > 256):
        return weight @ x.T if bias is None else torch.addmm(bias[:, None], weight, x.T)
    # It compiles a kernel for each count of pixels, so those are kept few.
    count, padded = len(x), round_up(max(len(x), 1), 128 if len(x) < 8192 else 1024)
    by_channel = x.stride(0) == 1
    stored = x.T if by_channel else x
    if count < padded:
        stored = pad(stored, (0, padded - count) if by_channel else (0, 0, 0, padded - count))
    # For pixels with gaps between them it has only a plain loop, which is hundreds of times as slow.
    x = stored.contiguous().T if by_channel else stored.contiguous()
    y = torch.ops.mkldnn._linear_pointwise(weight, x, None, "none", [], "")
    y = y if count == padded else y[:, :count].contiguous()
    return y if bias is None else y.add_(bias[:, None])


def affine(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """x Wᵀ + b, for `x` (..., in), `weight` (out, in) and `bias` (out), stored channel by channel.

    `functional.linear` takes up to 25 times as long on band-major pixels when `out` is small.
    """
    return product(weight, x.reshape(-1, x.shape[-1]), bias).T.reshape(*x.shape[:-1], len(weight))


class Linear(Stage):
    """x ↦ x Wᵀ + b, with `weight` (out, in) and `bias` (out).

    Fold centring and scaling into the two, as `Linear.centred` does: a pass over the bands costs as
    much as a narrow product.
    """

    name = "linear"
    any_order = True
    weight: Tensor
    bias: Tensor

    def __init__(self, **fields: object) -> None:
        super().__init__(**fields)
        if "memory" not in fields:
            self.memory = 4 * sum(self.weight.shape)

    @classmethod
    def centred(cls, mean: Tensor, basis: Tensor, **fields: object) -> "Linear":
        """x ↦ (x − mean) @ basis, with `basis` (in, out)."""
        return cls(weight=basis.T, bias=-(mean.to(basis.dtype) @ basis), **fields)

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        return affine(x, self.weight, self.bias)

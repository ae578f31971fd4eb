"""Affine maps of single pixels."""

import torch
from torch import Tensor
from torch.nn.functional import linear

from hsitools.contract.stage import Stage
from hsitools.grid import round_up

_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.mkl.is_available()
"""True on x86 processors."""


def product(weight: Tensor, x: Tensor, bias: Tensor | None = None, by_pixel: bool = False) -> Tensor:
    """W xᵀ + b (out, n), for `weight` (out, in) and pixels `x` (n, in) that are stored in either order.

    The result is stored channel by channel, or `by_pixel`. On AMD's processors oneDNN is up to three times as
    fast as MKL, to which torch gives a plain product. It also rounds a pixel alike whichever come with it.
    """
    learning = torch.is_grad_enabled() and (weight.requires_grad or x.requires_grad)
    small = min(weight.shape) < 4 or weight.numel() < 256
    if learning or small or not (_HAS_ONEDNN and x.is_cpu and x.dtype == torch.float32):
        if by_pixel:
            return linear(x, weight, bias).T
        return weight @ x.T if bias is None else torch.addmm(bias[:, None], weight, x.T)
    # A narrow result is turned round sooner than the pixels are.
    turned = not by_pixel and x.stride(0) != 1 and 12 <= len(weight) <= 32
    rows, columns = (_regular(x), weight.contiguous()) if by_pixel or turned else (weight, _regular(x))
    y = torch.ops.mkldnn._linear_pointwise(rows, columns, None, "none", [], "")
    y = (y.T if by_pixel else transposed(y) if turned else y)[:, : len(x)]
    return y if bias is None else y.add_(bias[:, None])


def transposed(table: Tensor) -> Tensor:
    """`table.T.contiguous()`. For a few columns on a CPU, shuffling channels is three times as fast."""
    if not (table.is_cpu and table.is_contiguous() and table.numel() and 1 < table.shape[1] <= 32):
        return table.T.contiguous()
    channels = table.reshape(1, 1, 1, -1).permute(0, 3, 1, 2)
    return torch.channel_shuffle(channels, len(table)).reshape(table.T.shape)


def _regular(x: Tensor) -> Tensor:
    """`x` (n, in) without gaps, and with rows of zeros up to a round count.

    oneDNN compiles a kernel for each count. For pixels with gaps between them it has only a slow loop.
    """
    count = round_up(max(len(x), 1), 32 if len(x) < 256 else 128 if len(x) < 8192 else 1024)
    by_channel = x.stride(0) == 1
    if count == len(x) and (x.T if by_channel else x).is_contiguous():
        return x
    rows = x.new_empty(x.shape[1], count).T if by_channel else x.new_empty(count, x.shape[1])
    rows[: len(x)], rows[len(x) :] = x, 0
    return rows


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

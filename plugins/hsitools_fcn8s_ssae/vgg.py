"""VGG-16 as a fully convolutional network, run in strips of rows to keep its memory small."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from hsitools_fcn8s_ssae.weights import BLOCKS

STRIP_VALUES = 12_000_000
"""About how many numbers one layer's output holds at a time."""

Weights = dict[str, Tensor]


def layer(weights: Weights, name: str) -> tuple[Tensor, Tensor]:
    return weights[f"{name}.weight"], weights[f"{name}.bias"]


def strips(height: int, row_values: int) -> Iterator[tuple[int, int]]:
    """First and past-the-last rows of equal strips, each starting on an even row as pooling needs."""
    count = -(-height * row_values // STRIP_VALUES)
    rows = 2 * -(-height // (2 * count))
    return ((top, min(top + rows, height)) for top in range(0, height, rows))


def assemble(x: Tensor, shape: tuple[int, ...], parts: Iterator[Tensor]) -> Tensor:
    """`torch.cat(parts, 2)` that holds one part at a time."""
    whole, top = torch.empty(shape, device=x.device, memory_format=torch.channels_last), 0
    for part in parts:
        whole[:, :, top : top + part.shape[2]] = part
        top += part.shape[2]
    return whole


def block(x: Tensor, weights: Weights, names: list[str], margin: int = 0) -> Tensor:
    """3 × 3 convolutions with ReLU, then 2 × 2 pooling. `x` first gains `margin` zeros on each side."""
    x = functional.pad(x, [margin] * 4) if margin else x
    channels, (height, width) = len(weights[f"{names[0]}.bias"]), x.shape[2:]

    def pooled(top: int, bottom: int) -> Tensor:
        start = max(top - len(names), 0)
        part = x[:, :, start : bottom + len(names)].contiguous(memory_format=torch.channels_last)
        for name in names:
            part = functional.conv2d(part, *layer(weights, name), padding=1).relu_()
        return functional.max_pool2d(part[:, :, top - start : bottom - start], 2, ceil_mode=True)

    parts = (pooled(*rows) for rows in strips(height, width * channels))
    return assemble(x, (1, channels, -(-height // 2), -(-width // 2)), parts)


def fully_connected(pool5: Tensor, weights: Weights, padding: int) -> Tensor:
    """fc6 (7 × 7) and fc7 (1 × 1), as matrix products: a convolution would copy fc6's 411 MB on each call."""
    windows = functional.pad(pool5[0], [padding] * 4).unfold(1, 7, 1).unfold(2, 7, 1).permute(1, 2, 0, 3, 4)
    height, width = windows.shape[:2]

    def fc7(top: int, bottom: int) -> Tensor:
        part = windows[top:bottom].flatten(2)
        for name in ("fc6", "fc7"):
            weight, bias = layer(weights, name)
            part = functional.linear(part, weight.flatten(1), bias).relu_()
        return part.permute(2, 0, 1)[None]

    parts = (fc7(*rows) for rows in strips(height, windows[0].numel()))
    return assemble(pool5, (1, len(weights["fc7.bias"]), height, width), parts)


def features(image: Tensor, weights: Weights, margin: int, padding: int) -> tuple[Tensor, Tensor, Tensor]:
    """fc7, pool4 and pool3 of `image` (1, 3, y, x), with `margin` zeros around it and `padding` for fc6."""
    pool3 = block(block(block(image, weights, BLOCKS[0], margin), weights, BLOCKS[1]), weights, BLOCKS[2])
    pool4 = block(pool3, weights, BLOCKS[3])
    return fully_connected(block(pool4, weights, BLOCKS[4]), weights, padding), pool4, pool3

"""Principal components."""

import torch
from torch import Tensor


def principal_axes(x: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The mean (d), the leading `count` axes (d, count) and their variances, of the rows of `x` (n, d).

    Fewer axes come back if d < `count`. Each axis has its largest element positive, so that its sign
    does not depend on the linear algebra library. The results are float32, on the device of `x`.
    """
    mean = x.mean(0)
    # In float64 on the CPU, which Apple's GPUs lack; in parts, to bound the memory.
    parts = ((part - mean).cpu().double() for part in x.split(4096))
    scatter = sum((part.T @ part for part in parts), torch.zeros(()))
    variances, axes = torch.linalg.eigh(scatter / max(len(x) - 1, 1))
    variances, axes = variances.flip(0)[:count].clamp_min(0), axes.flip(1)[:, :count]
    axes = axes * axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()
    return mean, axes.float().to(x.device), variances.float().to(x.device)

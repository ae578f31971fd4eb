"""Gradient descent."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """Adam on `parameters`, in place. `weight_decay` times a parameter is added to its gradient.

    It calls torch's functional form, since the class `torch.optim.Adam` takes a second to import.
    """

    def __init__(self, parameters: Iterable[Tensor], beta2: float = 0.999, weight_decay: float = 0) -> None:
        self.parameters = [tensor.requires_grad_() for tensor in parameters]
        self.beta2, self.weight_decay = beta2, weight_decay
        self._means, self._squares = ([torch.zeros_like(p) for p in self.parameters] for _ in range(2))
        self._counts = [tensor.new_zeros(()) for tensor in self.parameters]

    def step(self, loss: Tensor, rate: float, shrinkage: float = 0) -> None:
        """Go down the gradient of `loss`. `shrinkage` is AdamW's decay, which bypasses the gradient."""
        # The fused step reads each gradient in its parameter's memory order.
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, self.parameters)]
        with torch.no_grad():
            if shrinkage:
                torch._foreach_mul_(self.parameters, 1 - rate * shrinkage)
            adam(
                *(self.parameters, gradients, self._means, self._squares, [], self._counts),
                lr=rate,
                weight_decay=self.weight_decay,
                beta1=0.9,
                beta2=self.beta2,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
                fused=True,
            )

"""Muon (Jordan 2024): momentum, made orthogonal before each step.

PyTorch's own works in bfloat16, which is a hundred times slower on processors without it.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


class Muon(torch.optim.Optimizer):
    """For convolution kernels, each taken as a matrix with a row per output channel."""

    def __init__(self, kernels: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            for kernel in group["params"]:
                momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
                momentum.lerp_(kernel.grad, 1 - _MOMENTUM)
                direction = _orthogonalise(kernel.grad.lerp(momentum, _MOMENTUM).flatten(1))
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(direction.view(kernel.shape), alpha=group["lr"])


def split_parameters(network: nn.Module) -> tuple[list[Tensor], list[Tensor]]:
    """Give the kernels of the inner convolutions, which Muon moves, and all other parameters."""
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)]
    kernels = [layer.weight for layer in layers[1:] if layer.bias is None]
    others = [item for item in network.parameters() if all(item is not own for own in kernels)]
    return kernels, others


def _orthogonalise(matrix: Tensor) -> Tensor:
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix

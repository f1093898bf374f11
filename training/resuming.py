"""Starting from an exported network, in which each normalisation is folded into its convolution."""

from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from training.model import CellNetwork

# About where Muon's steps and its weight decay balance, so that the learning rate means the same.
_KERNEL_NORM = 1.5


@torch.no_grad()
def load_exported(network: CellNetwork, path: Path, images: Tensor) -> None:
    """Make the network give for ``images`` what the exported one does."""
    graph = onnx.load(path).graph
    stored = {
        item.name: torch.tensor(onnx.numpy_helper.to_array(item)) for item in graph.initializer
    }
    folded = {
        node.name.removesuffix("/Conv"): (stored[node.input[1]], stored[node.input[2]])
        for node in graph.node
        if node.op_type == "Conv"
    }
    inner = iter(value for name, value in folded.items() if name not in ("/head", "/organism"))
    pending: list[tuple[Tensor, Tensor]] = []

    def load_kernel(layer: nn.Conv2d, _: tuple[Tensor]) -> None:
        kernel, bias = next(inner)
        gain = kernel.flatten(1).norm(dim=1).clamp(min=1e-8) / _KERNEL_NORM
        layer.weight.copy_(kernel / gain.view(-1, 1, 1, 1))
        pending.append((gain, bias))

    def undo_normalisation(layer: nn.BatchNorm2d, inputs: tuple[Tensor]) -> None:
        gain, bias = pending.pop()
        variance, mean = torch.var_mean(inputs[0], dim=(0, 2, 3))
        layer.weight.copy_(gain * (variance + layer.eps).sqrt())
        layer.bias.copy_(gain * mean + bias)

    # The graph lists its convolutions in the order in which they run, and hooks meet them so.
    hooks = []
    for name, layer in network.named_modules():
        if f"/{name}" in folded:
            for own, value in zip((layer.weight, layer.bias), folded[f"/{name}"], strict=True):
                own.copy_(value)
        elif isinstance(layer, nn.BatchNorm2d):
            hooks.append(layer.register_forward_pre_hook(undo_normalisation))
        elif isinstance(layer, nn.Conv2d) and layer.bias is None:
            hooks.append(layer.register_forward_pre_hook(load_kernel))
    network.train()(images)
    for hook in hooks:
        hook.remove()

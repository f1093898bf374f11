"""Writing a network as ONNX."""

import warnings
from copy import deepcopy
from pathlib import Path

import torch
from torch import Tensor, nn


def export_onnx(
    network: nn.Module, example: Tensor, axes: dict[str, dict[int, str]], path: Path
) -> None:
    """``axes`` names the input, then the outputs, each with its axes of free length."""
    first, *outputs = axes
    # The newer exporter would write the paths of this code into the file.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            deepcopy(network).eval().to(memory_format=torch.contiguous_format),
            (example,),
            path,
            input_names=[first],
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )

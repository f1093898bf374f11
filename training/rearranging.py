"""Rewriting an 8-bit `CellNetwork` so that onnxruntime gives the same maps in two thirds the time.

Its convolutions pay for each pixel however few channels that has, and it enlarges and shuffles a
value at a time. With channels last, though, a run of pixels can be read as one pixel at no cost.
onnxruntime convolves in that order, so it drops the transpositions around the steps added here.
"""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from napari_plast.imaging.segmentation.network_input import STRIDE

_CHANNELS_LAST, _CHANNELS_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)
# The inputs of QLinearConv.
_INPUT_ZERO, _KERNEL, _KERNEL_SCALE, _KERNEL_ZERO, _BIAS = 2, 3, 4, 5, 8


class _Graph:
    """A graph whose nodes are written anew, in order."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.values = {item.name: numpy_helper.to_array(item) for item in graph.initializer}
        self.nodes: list[onnx.NodeProto] = []

    def add(self, kind: str, *inputs: str | NDArray[Any] | list[int], **attributes: Any) -> str:
        """Append a node, whose inputs are names or constants, and give its output's name."""
        output, names = f"step{len(self.nodes)}", []
        for place, item in enumerate(inputs):
            names.append(item if isinstance(item, str) else f"{output}_{place}")
            if not isinstance(item, str):
                self.values[names[-1]] = np.asarray(item)
        self.nodes.append(helper.make_node(kind, names, [output], output, **attributes))
        return output

    def convolve(
        self,
        node: onnx.NodeProto,
        image: str,
        kernel: NDArray[np.int8],
        sources: NDArray[np.intp],
        **attributes: list[int],
    ) -> str:
        """Convolve with channels last. Each output stands for ``node``'s channel in ``sources``."""
        inputs: list[Any] = [self.add("Transpose", image, perm=_CHANNELS_FIRST), *node.input[1:]]
        inputs[_KERNEL] = kernel
        for place in (_KERNEL_SCALE, _KERNEL_ZERO, _BIAS):
            inputs[place] = self.values[inputs[place]][sources]
        result = self.add("QLinearConv", *inputs, **attributes)
        return self.add("Transpose", result, perm=_CHANNELS_LAST)

    def finish(self, name: str) -> None:
        """Give the last node's output the name that later nodes know."""
        self.nodes[-1].output[0] = name


def rearrange(model: onnx.ModelProto) -> None:
    """Change a network that was quantised to operators, in place."""
    graph, nodes = _Graph(model.graph), list(model.graph.node)
    makers = {node.output[0]: node for node in nodes}
    first = next(node for node in nodes if node.op_type == "QLinearConv")
    shuffle = next(node for node in nodes if node.op_type == "DepthToSpace")
    to_floats = makers[shuffle.input[0]]
    head = makers[to_floats.input[0]]
    for node in nodes:
        if node is first:
            _read_runs(graph, node)
        elif node.op_type == "Resize":
            _double(graph, node, len(graph.values[makers[node.input[0]].input[_KERNEL]]))
        elif node is shuffle:
            graph.add("DequantizeLinear", _write_squares(graph, head), *to_floats.input[1:])
            graph.finish(node.output[0])
        elif node is not head and node is not to_floats and node.op_type != "Constant":
            graph.nodes.append(node)
    used = dict.fromkeys(name for node in graph.nodes for name in node.input)
    constants = [numpy_helper.from_array(graph.values[n], n) for n in used if n in graph.values]
    ends = model.graph.input, model.graph.output
    model.graph.CopyFrom(helper.make_graph(graph.nodes, model.graph.name, *ends, constants))


def _read_runs(graph: _Graph, node: onnx.NodeProto) -> None:
    """The first layer, 6 × 6 in steps of two, on runs of `STRIDE` pixels."""
    kernel = graph.values[node.input[_KERNEL]][:, 0]
    wide = np.concatenate(
        [np.pad(kernel, [(0, 0), (0, 0), (x, 2 * STRIDE - 6 - x)]) for x in range(0, STRIDE, 2)]
    )
    wide = wide.reshape(-1, 6, 2, STRIDE).transpose(0, 3, 1, 2)
    margins = [0, 0, 2, 2, 0, 0, 2, STRIDE - 2]
    padded = graph.add("Pad", node.input[0], margins, node.input[_INPUT_ZERO])
    rows = graph.add("Reshape", graph.add("Squeeze", padded, [1]), [0, 0, -1, STRIDE])
    runs = graph.convolve(node, rows, wide, np.arange(len(wide)) % len(kernel), strides=[2, 1])
    pixels = graph.add("Reshape", runs, [0, 0, -1, len(kernel)])
    graph.add("Transpose", pixels, perm=_CHANNELS_FIRST)
    graph.finish(node.output[0])


def _double(graph: _Graph, node: onnx.NodeProto, channels: int) -> None:
    """Repeat each pixel, and then each row."""
    pixels = graph.add("Transpose", node.input[0], perm=_CHANNELS_LAST)
    shape = graph.add("Mul", graph.add("Shape", pixels), [1, 2, 2, 1])
    rows = graph.add("Reshape", graph.add("Concat", pixels, pixels, axis=3), [0, 0, -1, channels])
    doubled = graph.add("Reshape", graph.add("Concat", rows, rows, axis=2), shape)
    graph.add("Transpose", doubled, perm=_CHANNELS_FIRST)
    graph.finish(node.output[0])


def _write_squares(graph: _Graph, head: onnx.NodeProto) -> str:
    """Compute the head at four places at once, which is a square of 4 × 4 pixels of each map."""
    kernel = graph.values[head.input[_KERNEL]]
    maps = len(kernel) // 4
    which, y, x = np.indices((maps, 4, 4)).reshape(3, -1)
    sources = 4 * which + 2 * (y % 2) + x % 2
    wide = np.stack(
        [
            np.pad(kernel[source], [(0, 0), (down, 1 - down), (across, 1 - across)])
            for source, down, across in zip(sources, y // 2, x // 2, strict=True)
        ]
    )
    pixels = graph.add("Transpose", head.input[0], perm=_CHANNELS_LAST)
    squares = graph.convolve(head, pixels, wide, sources, strides=[2, 2], pads=[1] * 4)
    # One axis moves at a time, for which onnxruntime copies whole blocks.
    lines = graph.add("Reshape", squares, [0, 0, 0, maps * 4, 4])
    lines = graph.add("Transpose", lines, perm=(0, 1, 3, 2, 4))
    planes = graph.add("Reshape", lines, [0, 0, maps, -1])
    planes = graph.add("Transpose", planes, perm=(0, 2, 1, 3))
    size = graph.add("Shape", graph.nodes[0].input[0], start=2)
    return graph.add("Reshape", planes, graph.add("Concat", [0, 0], size, axis=0))

"""Write the package's networks, which compute in 8 bits: ``python -m training.quantise cells``.

Training writes networks in full precision to ``training/weights``, and can go on from those.
"""

import argparse
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnxruntime.quantization import (
    CalibrationDataReader,
    CalibrationMethod,
    QuantType,
    quantize_static,
)

from napari_plast.imaging.segmentation.network import Network
from napari_plast.patterns.weights import CLASSIFIER
from napari_plast.simulation.organelles.cultures import draw_culture
from training import WEIGHTS, tiles
from training.patterns.cultures import CELLS
from training.patterns.examples import generate_crops
from training.train import COURSES

_EXAMPLES = 300
# onnxruntime's fast 8-bit convolution takes inputs in fours, and outputs in sixteens.
_OUTPUT_BLOCK = 16


class _Examples(CalibrationDataReader):
    def __init__(self, name: str, batches: Iterable[NDArray[np.float32]]) -> None:
        self._feeds = ({name: batch} for batch in batches)

    def get_next(self) -> dict[str, NDArray[np.float32]] | None:
        return next(self._feeds, None)


def quantise(
    model: onnx.ModelProto, batches: Iterable[NDArray[np.float32]], path: Path, *layers: str
) -> None:
    """Give the convolutions, and other kinds of ``layers``, the range that ``batches`` reach."""
    quantize_static(
        model,
        path,
        _Examples(model.graph.input[0].name, batches),
        op_types_to_quantize=["Conv", "Relu", *layers],
        per_channel=True,
        # With weights of 7 bits, no sum overflows on processors that lack VNNI.
        reduce_range=True,
        activation_type=QuantType.QUInt8,
        weight_type=QuantType.QInt8,
        # A few extreme values are cut off, so that they cost the rest no precision.
        calibrate_method=CalibrationMethod.Percentile,
        extra_options={"CalibPercentile": 99.995},
    )


def quantise_segmenter(network: Network) -> None:
    model = onnx.load(WEIGHTS / network.weights.name)
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    _fold_first_stride(model.graph, convolutions[0])
    _widen_head(model.graph, next(node for node in convolutions if node.name == "/head/Conv"))
    examples = islice(tiles.generate_tiles(COURSES[network].shares, seed=0), _EXAMPLES)
    images = np.array([tile[:1] for tile, _ in examples])
    quantise(model, images[:, None], network.weights, "Add", "Resize")


def quantise_classifier() -> None:
    rng = np.random.default_rng(0)
    examples = generate_crops(rng, [draw_culture(rng, CELLS) for _ in range(8)])
    pairs = np.array([pair for pair, _ in islice(examples, _EXAMPLES)])
    quantise(onnx.load(WEIGHTS / CLASSIFIER.name), np.split(pairs[:, 0], 20), CLASSIFIER)


def _fold_first_stride(graph: onnx.GraphProto, node: onnx.NodeProto) -> None:
    """A 6 × 6 kernel in steps of two is a 3 × 3 one on the four pixels of each square."""
    kernel = _read(graph, node.input[1]).reshape(-1, 3, 2, 3, 2)
    _write(graph, node.input[1], kernel.transpose(0, 2, 4, 1, 3).reshape(-1, 4, 3, 3))
    del node.attribute[:]
    node.attribute.append(helper.make_attribute("pads", [1] * 4))
    image, node.input[0] = node.input[0], "squares"
    graph.node.insert(0, helper.make_node("SpaceToDepth", [image], ["squares"], blocksize=2))


def _widen_head(graph: onnx.GraphProto, node: onnx.NodeProto) -> None:
    """Compute the head's maps twice over, to fill a block, and keep the first."""
    maps = node.output[0]
    for name in node.input[1:]:
        values = _read(graph, name)
        _write(graph, name, np.resize(values, (_OUTPUT_BLOCK, *values.shape[1:])))
    node.output[0] = "twice"
    split = helper.make_node("Split", ["twice"], [maps, "spare"], axis=1)
    graph.node.insert(list(graph.node).index(node) + 1, split)


def _read(graph: onnx.GraphProto, name: str) -> NDArray[np.float32]:
    return numpy_helper.to_array(next(item for item in graph.initializer if item.name == name))


def _write(graph: onnx.GraphProto, name: str, values: NDArray[np.float32]) -> None:
    stored = next(item for item in graph.initializer if item.name == name)
    stored.CopyFrom(numpy_helper.from_array(values, name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", choices=[*map(str, Network), CLASSIFIER.stem], nargs="+")
    for name in parser.parse_args().networks:
        if name == CLASSIFIER.stem:
            quantise_classifier()
        else:
            quantise_segmenter(Network(name))


if __name__ == "__main__":
    main()

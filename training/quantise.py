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
from onnxruntime.quantization import (
    CalibrationDataReader,
    CalibrationMethod,
    QuantFormat,
    QuantType,
    quantize_static,
)

from napari_plast.imaging.segmentation.network import Network
from napari_plast.patterns.weights import CLASSIFIER
from training import WEIGHTS, tiles
from training.organelles.cultures import draw_culture
from training.patterns.cultures import CELLS
from training.patterns.examples import generate_crops
from training.rearranging import rearrange
from training.train import COURSES

_EXAMPLES = 300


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
        quant_format=QuantFormat.QOperator,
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
    examples = islice(tiles.generate_tiles(COURSES[network].shares, seed=0), _EXAMPLES)
    images = np.array([tile[:1] for tile, _ in examples])
    quantise(model, images[:, None], network.weights, "Add", "Resize")
    rearrange(model := onnx.load(network.weights))
    onnx.save(model, network.weights)


def quantise_classifier() -> None:
    rng = np.random.default_rng(0)
    examples = generate_crops(rng, [draw_culture(rng, CELLS) for _ in range(8)])
    pairs = np.array([pair for pair, _ in islice(examples, _EXAMPLES)])
    quantise(onnx.load(WEIGHTS / CLASSIFIER.name), np.split(pairs[:, 0], 20), CLASSIFIER)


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

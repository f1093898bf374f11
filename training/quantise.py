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
from training import WEIGHTS, tiles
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


def quantise_segmenter(
    model: onnx.ModelProto, batches: Iterable[NDArray[np.float32]], path: Path
) -> None:
    quantise(model, batches, path, "Add", "Resize")
    rearrange(model := onnx.load(path))
    onnx.save(model, path)


def package_network(network: Network) -> None:
    """Make the package's file of a network in ``training/weights``."""
    examples = islice(tiles.generate_tiles(COURSES[network].shares, seed=0), _EXAMPLES)
    images = np.array([tile[:1] for tile, _ in examples])
    quantise_segmenter(onnx.load(WEIGHTS / network.weights.name), images[:, None], network.weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", type=Network, choices=list(COURSES), nargs="+")
    for network in parser.parse_args().networks:
        package_network(network)


if __name__ == "__main__":
    main()

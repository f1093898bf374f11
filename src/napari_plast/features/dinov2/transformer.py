"""The vision transformer of DINOv2, in numpy, so that it needs no deep-learning framework."""

from collections.abc import Mapping

import cv2
import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[np.float32]

PATCH = 14
_HEAD_WIDTH = 64
_EPSILON = 1e-6
# The colours of ImageNet, by which the network's training images were scaled.
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_SD = np.array([0.229, 0.224, 0.225], np.float32)


class Transformer:
    """A network with these weights, which are named as in the published ``model.safetensors``."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self._weights = weights
        self._layers = sum(name.endswith("norm1.weight") for name in weights)

    def read(self, image: Tensor) -> Tensor:
        """Give the last layer's tokens: that of the whole, and then each patch's, row by row.

        ``image`` is grey, from 0 to 1, and its sides are multiples of `PATCH`.
        """
        weights, tokens = self._weights, self._embed(image)
        for layer in (f"encoder.layer.{number}" for number in range(self._layers)):
            attended = self._attend(self._normalise(tokens, f"{layer}.norm1"), f"{layer}.attention")
            tokens += attended * weights[f"{layer}.layer_scale1.lambda1"]
            hidden = self._project(self._normalise(tokens, f"{layer}.norm2"), f"{layer}.mlp.fc1")
            mixed = self._project(_gelu(hidden), f"{layer}.mlp.fc2")
            tokens += mixed * weights[f"{layer}.layer_scale2.lambda1"]
        return self._normalise(tokens, "layernorm")

    def _embed(self, image: Tensor) -> Tensor:
        rows, columns = (side // PATCH for side in image.shape)
        patches = image.reshape(rows, PATCH, columns, PATCH).swapaxes(1, 2).reshape(-1, 1, PATCH**2)
        coloured = ((patches - _MEAN[:, None]) / _SD[:, None]).reshape(len(patches), -1)
        tokens = self._project(coloured, "embeddings.patch_embeddings.projection")
        places = self._weights["embeddings.position_embeddings"][0]
        side = round((len(places) - 1) ** 0.5)
        grid = places[1:].reshape(side, side, -1)
        across = (_resampling(side, columns) @ grid).reshape(side, -1)
        tokens += (_resampling(side, rows) @ across).reshape(tokens.shape)
        return np.vstack([self._weights["embeddings.cls_token"][0] + places[0], tokens])

    def _attend(self, tokens: Tensor, name: str) -> Tensor:
        query, key, value = (
            self._project(tokens, f"{name}.attention.{part}")
            .reshape(len(tokens), -1, _HEAD_WIDTH)
            .swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = (query / _HEAD_WIDTH**0.5) @ key.swapaxes(1, 2)
        scores -= scores.max(axis=2, keepdims=True)
        # Numbers too small for a float32 make the processor many times slower.
        np.exp(np.maximum(scores, -60, out=scores), out=scores)
        heads = scores @ value / scores.sum(axis=2, keepdims=True)
        return self._project(heads.swapaxes(0, 1).reshape(tokens.shape), f"{name}.output.dense")

    def _project(self, rows: Tensor, name: str) -> Tensor:
        weight = self._weights[f"{name}.weight"]
        return rows @ weight.reshape(len(weight), -1).T + self._weights[f"{name}.bias"]

    def _normalise(self, rows: Tensor, name: str) -> Tensor:
        centred = rows - rows.mean(axis=1, keepdims=True)
        centred /= np.sqrt(np.square(centred).mean(axis=1, keepdims=True) + _EPSILON)
        return np.asarray(centred * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"])


def _resampling(old: int, new: int) -> Tensor:
    """The matrix that resamples a line bicubically. OpenCV's kernel is also PyTorch's."""
    matrix = cv2.resize(np.eye(old, dtype=np.float32), (old, new), interpolation=cv2.INTER_CUBIC)
    return np.asarray(matrix, np.float32)


def _gelu(x: Tensor) -> Tensor:
    """``x`` times the normal distribution function, to within 3e-5; scipy's is ten times slower."""
    square = np.minimum(x * x, 36)
    odd = x * (0.7975078843 + square * (0.0370056460 - 0.000351516789 * square))
    return np.asarray(0.5 * x * (1 + np.tanh(odd)))

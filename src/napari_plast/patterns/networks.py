"""The two networks: the finder marks cells in a field, and the classifier reads each."""

import numpy as np

from napari_plast.arrays import Image, Matrix
from napari_plast.inference import open_network
from napari_plast.patterns.compartments import COMPARTMENTS
from napari_plast.patterns.views import STRIDE, Crops, level_contrast
from napari_plast.patterns.weights import CLASSIFIER, EMBEDDING, FINDER

# A few cells at a time stay in the processor's cache.
_BATCH = 16


def run_finder(image: Image) -> Matrix:
    """Give four maps with a value per square of `STRIDE` pixels of a resampled image.

    They are the probability that a cell of the expected size is there, that cell's x and y, and
    the logarithm of how much larger than expected the cells seem.
    """
    padded = np.pad(level_contrast(image), [(0, -side % STRIDE) for side in image.shape], "edge")
    maps = open_network(FINDER).run(None, {"image": padded[None, None]})[0][0]
    maps[0] = 0.5 + 0.5 * np.tanh(maps[0] / 2)
    maps[1:3] = (maps[1:3] + np.indices(maps.shape[1:])[::-1] + 0.5) * STRIDE - 0.5
    return np.asarray(maps)


def run_classifier(crops: Crops) -> tuple[Matrix, Matrix]:
    """Give probabilities and embeddings of crops: (cell, signal outline nuclei, row, column)."""
    probabilities = np.empty((len(crops), len(COMPARTMENTS) + 1), np.float32)
    embedding = np.empty((len(crops), EMBEDDING), np.float32)
    for start in range(0, len(crops), _BATCH):
        part = slice(start, start + _BATCH)
        answers = open_network(CLASSIFIER).run(None, {"crops": crops[part]})
        probabilities[part], embedding[part] = answers
    return probabilities, embedding

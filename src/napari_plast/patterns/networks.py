"""The two networks: the finder sizes the cells of a field, and the classifier reads each."""

import numpy as np

from napari_plast.arrays import Image, Matrix
from napari_plast.inference import open_network
from napari_plast.patterns.compartments import COMPARTMENTS
from napari_plast.patterns.views import Crops
from napari_plast.patterns.weights import CLASSIFIER, EMBEDDING, FINDER

# A few cells at a time stay in the processor's cache.
_BATCH = 16


def run_finder(view: Image) -> tuple[Image, Image, Matrix]:
    """Judge each square of an image that was prepared for the signal's segmenter.

    Gives the probabilities that something is there, that this is no fluorescent budding yeast,
    and, in a map for each, that the cells are of each of `views.SIZES`.
    """
    logits = open_network(FINDER).run(None, {"image": view[None, None]})[0][0]
    present, foreign = 0.5 + 0.5 * np.tanh(logits[:2] / 2)
    sizes = np.exp(logits[2:] - logits[2:].max(0))
    return present, foreign, sizes / sizes.sum(0)


def run_classifier(crops: Crops) -> tuple[Matrix, Matrix, Matrix]:
    """Give the probabilities, embedding and blur of each crop.

    ``crops`` has the axes (cell, channel, y, x), and its channels are the signal, the outline and
    the nuclei. A blur is the SD of a point's image, as a share of the cells' diameter.
    """
    widths = len(COMPARTMENTS) + 1, EMBEDDING, 1
    probabilities, embedding, blur = (np.empty((len(crops), one), np.float32) for one in widths)
    for start in range(0, len(crops), _BATCH):
        part = slice(start, start + _BATCH)
        answers = open_network(CLASSIFIER).run(None, {"crops": crops[part]})
        probabilities[part], embedding[part], blur[part] = answers
    return probabilities, embedding, blur

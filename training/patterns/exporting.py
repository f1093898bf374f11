"""Writing the package's files, the classifier with its built-in reference."""

from itertools import islice
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from napari_plast.imaging.segmentation.network import Network
from napari_plast.patterns.views import CROP
from napari_plast.patterns.weights import CLASSIFIER, FINDER
from training.chance import Chance
from training.exporting import export_onnx
from training.organelles.cultures import Culture
from training.patterns.examples import generate_crops
from training.patterns.fields import generate_fitting, generate_others
from training.patterns.networks import Classifier, Finder
from training.quantise import quantise, quantise_segmenter
from training.scenes import SHAPE
from training.train import export

_REFERENCE_CELLS = 4000
_REFERENCE_TILES = 200


class _Anchored(nn.Module):
    """Gives probabilities, the embedding as a unit vector about the average cell, and the blur.

    Directions in which two photographs of one cell differ count less.
    """

    def __init__(self, classifier: Classifier, pairs: Tensor) -> None:
        super().__init__()
        self.classifier = classifier
        views = torch.cat([classifier(part)[1] for part in pairs.flatten(0, 1).split(200)])
        variances, axes = torch.linalg.eigh(torch.cov((views[::2] - views[1::2]).T))
        self.register_buffer("origin", views.mean(0))
        self.register_buffer("metric", axes / (variances + variances.max()).sqrt())

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, embedding, blur = self.classifier(crops)
        anchored = nn.functional.normalize((embedding - self.origin) @ self.metric)
        return logits.softmax(1), anchored, blur.exp()


@torch.no_grad()
def export_classifier(network: Classifier, cultures: list[Culture], seed: int, cache: Path) -> None:
    examples = generate_crops(np.random.default_rng([seed, 4]), cultures)
    yeast = (pair for pair, answers in examples if not answers[0, -2])
    pairs = np.array(list(islice(yeast, _REFERENCE_CELLS)))
    axes = {name: {0: "cells"} for name in ("crops", "probabilities", "embedding", "blur")}
    anchored, full = _Anchored(network, torch.from_numpy(pairs)), cache / CLASSIFIER.name
    export_onnx(anchored, torch.zeros(2, 3, CROP, CROP), axes, full)
    quantise(onnx.load(full), np.split(pairs[::5, 0], 20), CLASSIFIER)


def export_finder(network: Finder, cultures: list[Culture], seed: int, cache: Path) -> None:
    """Write two files, so that trying a scale does not cost the drawing of outlines."""
    rng = Chance(seed + 1)
    fitting, others = (
        [tile[None, :1] for tile, _ in islice(generate(rng, cultures), _REFERENCE_TILES)]
        for generate in (generate_fitting, generate_others)
    )
    export(network.outliner, full := cache / Network.SIGNAL.weights.name)
    quantise_segmenter(onnx.load(full), fitting, Network.SIGNAL.weights)
    axes = {"image": {2: "height", 3: "width"}, "answers": {2: "rows", 3: "columns"}}
    export_onnx(network, torch.zeros(1, 1, *SHAPE), axes, full := cache / FINDER.name)
    quantise(onnx.load(full), fitting + others, FINDER, "Add")

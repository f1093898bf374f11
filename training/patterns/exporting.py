"""Writing the networks as ONNX, the classifier with its built-in reference."""

from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from napari_plast.patterns.views import CROP
from training.exporting import export_onnx
from training.organelles.cultures import Culture
from training.patterns.examples import TILE, generate_crops
from training.patterns.networks import Classifier, Finder

_REFERENCE_CELLS = 3000


class _Anchored(nn.Module):
    """Gives probabilities, and the embedding as a unit vector about the average simulated cell.

    Directions in which two photographs of one cell differ count less.
    """

    def __init__(self, classifier: Classifier, pairs: Tensor) -> None:
        super().__init__()
        self.classifier = classifier
        views = torch.cat([classifier(part)[1] for part in pairs.flatten(0, 1).split(200)])
        variances, axes = torch.linalg.eigh(torch.cov((views[::2] - views[1::2]).T))
        self.register_buffer("origin", views.mean(0))
        self.register_buffer("metric", axes / (variances + variances.max()).sqrt())

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        logits, embedding = self.classifier(crops)
        return logits.softmax(1), nn.functional.normalize((embedding - self.origin) @ self.metric)


@torch.no_grad()
def export_classifier(network: Classifier, cultures: list[Culture], seed: int, path: Path) -> None:
    examples = generate_crops(np.random.default_rng([seed, 4]), cultures)
    yeast = (pair for pair, shares in examples if not shares[-1])
    anchored = _Anchored(network, torch.from_numpy(np.array(list(islice(yeast, _REFERENCE_CELLS)))))
    axes = {name: {0: "cells"} for name in ("crops", "probabilities", "embedding")}
    export_onnx(anchored, torch.zeros(2, 3, CROP, CROP), axes, path)


def export_finder(network: Finder, path: Path) -> None:
    axes = {"image": {2: "height", 3: "width"}, "cells": {2: "rows", 3: "columns"}}
    export_onnx(network, torch.zeros(1, 1, TILE, TILE), axes, path)

"""Each network's way from simulated cultures to the package's files."""

from pathlib import Path

import numpy as np
import torch

from napari_plast.imaging.segmentation.network import Network
from napari_plast.patterns.compartments import COMPARTMENTS
from training import WEIGHTS
from training.chance import Chance
from training.descent import Schedule
from training.organelles.cultures import Culture
from training.patterns.examples import generate_crops
from training.patterns.exporting import export_classifier, export_finder
from training.patterns.fields import generate_fitting, generate_others
from training.patterns.fitting import classifier_loss, draw_batches, finder_loss, fit
from training.patterns.networks import Classifier, Finder
from training.resuming import load_exported

CULTURES = 700
FINDER_STEPS = 24_000
CLASSIFIER_STEPS = 24_000

_FINDER_SCHEDULE = Schedule(muon_rate=0.008, adam_rate=0.003, adam_decay=0, warm_up=50, fall=1.2)
_CLASSIFIER_SCHEDULE = Schedule(
    muon_rate=0.012, adam_rate=0.004, adam_decay=0.01, warm_up=40, fall=1.1
)


def train_finder(cultures: list[Culture], steps: int, seed: int, cache: Path) -> None:
    """Train the finder and the outliner that it holds, which starts as the network for cells."""
    torch.manual_seed(seed)
    network, rng, checkpoint = Finder(), Chance(seed), cache / "finder.pt"
    fitting = draw_batches(generate_fitting(rng, cultures), seed, size=11, new=4, kept=8000)
    others = draw_batches(generate_others(rng, cultures), seed, size=9, new=3, kept=8000)
    if checkpoint.exists():
        network.load_state_dict(torch.load(checkpoint))
    else:
        images = torch.cat([next(fitting)[0][:, :1] for _ in range(10)])
        load_exported(network.outliner, WEIGHTS / Network.CELLS.weights.name, images)
    fit(network, zip(fitting, others, strict=True), finder_loss, _FINDER_SCHEDULE, steps)
    torch.save(network.state_dict(), checkpoint)
    export_finder(network, cultures, seed, cache)


def train_classifier(cultures: list[Culture], steps: int, seed: int, cache: Path) -> None:
    torch.manual_seed(seed)
    network, checkpoint = Classifier(len(COMPARTMENTS) + 1), cache / "classifier.pt"
    if checkpoint.exists():
        network.load_state_dict(torch.load(checkpoint))
    crops = generate_crops(np.random.default_rng([seed, 3]), cultures)
    batches = draw_batches(crops, seed, size=48, new=14, kept=40_000)
    fit(network, zip(batches), classifier_loss, _CLASSIFIER_SCHEDULE, steps)
    torch.save(network.state_dict(), checkpoint)
    export_classifier(network, cultures, seed, cache)

"""Train the finder and the classifier on simulated cells, and write them as ONNX.

The classifier reaches the package through ``python -m training.quantise classifier``.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch

from napari_plast.patterns.compartments import COMPARTMENTS
from napari_plast.patterns.weights import CLASSIFIER, FINDER
from training import WEIGHTS
from training.descent import use_one_core
from training.organelles.cultures import Culture
from training.patterns.cultures import load_cultures
from training.patterns.examples import generate_crops, generate_tiles
from training.patterns.exporting import export_classifier, export_finder
from training.patterns.fitting import classifier_loss, draw_batches, finder_loss, fit
from training.patterns.networks import Classifier, Finder

CULTURES = 250
FINDER_STEPS = 4000
CLASSIFIER_STEPS = 7000


def train_finder(cultures: list[Culture], steps: int, seed: int) -> Finder:
    torch.manual_seed(seed)
    network, tiles = Finder(), generate_tiles(np.random.default_rng([seed, 2]), cultures)
    fit(network, draw_batches(tiles, seed, size=20, new=4, kept=6000), finder_loss, steps)
    return network


def train_classifier(cultures: list[Culture], steps: int, seed: int) -> Classifier:
    torch.manual_seed(seed)
    network = Classifier(len(COMPARTMENTS) + 1)
    crops = generate_crops(np.random.default_rng([seed, 3]), cultures)
    fit(network, draw_batches(crops, seed, size=48, new=16, kept=40_000), classifier_loss, steps)
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cultures", type=int, default=CULTURES)
    parser.add_argument("--finder-steps", type=int, default=FINDER_STEPS, help="0 leaves it out")
    parser.add_argument("--classifier-steps", type=int, default=CLASSIFIER_STEPS, help="likewise")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="keeps the simulated cells and checkpoints")
    arguments = parser.parse_args()
    use_one_core()
    with tempfile.TemporaryDirectory() as scratch:
        cache, seed = arguments.cache or Path(scratch), arguments.seed
        cultures = load_cultures(range(arguments.cultures), seed, cache)
        if arguments.classifier_steps:
            classifier = train_classifier(cultures, arguments.classifier_steps, seed)
            torch.save(classifier.state_dict(), cache / "classifier.pt")
            export_classifier(classifier, cultures, seed, WEIGHTS / CLASSIFIER.name)
        if arguments.finder_steps:
            finder = train_finder(cultures, arguments.finder_steps, seed)
            torch.save(finder.state_dict(), cache / "finder.pt")
            export_finder(finder, FINDER)


if __name__ == "__main__":
    main()

"""Train a segmentation network and write it as ONNX: ``python -m training.train cells``."""

import argparse
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits, cross_entropy

from napari_plast.imaging.segmentation.network import Network
from napari_plast.imaging.segmentation.network_input import STRIDE
from napari_plast.settings.imaging import ORGANISMS
from training import WEIGHTS, tiles
from training.descent import Descent, Schedule, use_one_core
from training.exporting import export_onnx
from training.model import CellNetwork
from training.resuming import load_exported
from training.scenes import SHAPE


class Course(NamedTuple):
    """How long a network is trained, and the share of its scenes that each subject has."""

    steps: int
    shares: Mapping[tiles.Subject, float]


COURSES = {
    Network.CELLS: Course(
        36_000,
        {
            tiles.show_yeast: 0.55,
            tiles.show_odd_yeast: 0.25,
            tiles.show_nuclei: 0.13,
            tiles.show_monolayer: 0.04,
            tiles.show_glowing_signal: 0.03,
        },
    ),
    Network.NUCLEI: Course(3_000, {tiles.show_nuclei: 0.8, tiles.show_yeast_nuclei: 0.2}),
    Network.RODS: Course(8_000, {tiles.show_rods: 1}),
}
SCHEDULE = Schedule(muon_rate=0.006, adam_rate=0.002, adam_decay=0, warm_up=50, fall=1.3)
BATCH = 16
# Simulating a tile costs more than learning from it, so each is used several times.
NEW_TILES_PER_STEP = 3
POOL_SIZE = 12_000

Batch = tuple[Tensor, Tensor]
"""Tiles, and the organism of each, by its place in `ORGANISMS`."""


def draw_batches(course: Course, seed: int) -> Iterator[Batch]:
    """Batches from a pool of tiles in which new ones keep replacing the oldest."""
    rng = np.random.default_rng([seed, 1])
    pool = np.empty((POOL_SIZE, tiles.PLANES, *SHAPE), np.float16)
    organisms = np.empty(POOL_SIZE, np.int64)
    for count, (tile, organism) in enumerate(tiles.generate_tiles(course.shares, seed)):
        pool[count % POOL_SIZE], organisms[count % POOL_SIZE] = tile, ORGANISMS.index(organism)
        if count > 60 * BATCH and count % NEW_TILES_PER_STEP == 0:
            chosen = rng.integers(min(count, POOL_SIZE), size=BATCH)
            turned = [_turn(torch.from_numpy(tile), rng) for tile in pool[chosen]]
            yield torch.stack(turned).float(), torch.from_numpy(organisms[chosen])


def _turn(tile: Tensor, rng: np.random.Generator) -> Tensor:
    tile = tile.flip([axis for axis in (1, 2) if rng.random() < 0.5])
    return tile.transpose(1, 2) if rng.random() < 0.5 else tile


def compute_loss(maps: Tensor, organisms: Tensor, batch: Batch) -> Tensor:
    planes, organism = batch
    errors = (
        binary_cross_entropy_with_logits(maps, planes[:, 1:3], reduction="none") * planes[:, 3:]
    )
    truth = organism[:, None, None].expand_as(organisms[:, 0])
    misnamed = cross_entropy(organisms, truth, reduction="none", label_smoothing=0.02)
    misnamed = misnamed * avg_pool2d(planes[:, 1], STRIDE)
    return errors[:, 0].mean() + 2 * errors[:, 1].mean() + 0.2 * misnamed.mean()


def train(course: Course, seed: int, start: Path | None) -> Iterator[CellNetwork]:
    """Yield the network after each step."""
    torch.manual_seed(seed)
    network = CellNetwork().to(memory_format=torch.channels_last)
    batches = draw_batches(course, seed)
    if start:
        load_exported(network, start, torch.cat([next(batches)[0][:, :1] for _ in range(8)]))
    descent = Descent(network, SCHEDULE, course.steps)
    for batch in islice(batches, course.steps):
        with torch.autocast("cpu", torch.bfloat16):
            maps, organisms = network(batch[0][:, :1].contiguous(memory_format=torch.channels_last))
        descent.step(compute_loss(maps.float(), organisms.float(), batch))
        yield network


def export(network: CellNetwork, path: Path) -> None:
    plane = {2: "height", 3: "width"}
    axes = {"image": plane, "maps": plane, "organisms": {2: "rows", 3: "columns"}}
    export_onnx(network, torch.zeros(1, 1, *SHAPE), axes, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", type=Network, choices=list(COURSES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="instead of its file in training/weights")
    parser.add_argument("--start", type=Path, help="an exported network to go on from")
    arguments = parser.parse_args()
    use_one_core()
    course = COURSES[arguments.network]
    for step, network in enumerate(train(course, arguments.seed, arguments.start), start=1):
        if step % 1000 == 0 or step == course.steps:
            export(network, arguments.out or WEIGHTS / arguments.network.weights.name)


if __name__ == "__main__":
    main()

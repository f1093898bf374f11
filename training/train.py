"""Train the segmentation network and write it as ONNX: ``python -m training.train``."""

import argparse
import time
import warnings
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits, cross_entropy

from napari_plast.imaging.segmentation.network import WEIGHTS
from napari_plast.imaging.segmentation.network_input import STRIDE
from training import tiles
from training.model import CellNetwork
from training.muon import Muon
from training.resuming import load_exported
from training.scenes import SHAPE

STEPS = 11_000
SHARES = {
    tiles.show_yeast: 0.43,
    tiles.show_odd_yeast: 0.21,
    tiles.show_nuclei: 0.17,
    tiles.show_signal: 0.16,
    tiles.show_monolayer: 0.03,
}
BATCH = 16
# Simulating a tile costs more than learning from it, so each is used several times.
NEW_TILES_PER_STEP = 3
POOL_SIZE = 12_000

Batch = tuple[Tensor, Tensor]
"""Tiles, and a row with the `tiles.Lesson` of each."""


def draw_batches(seed: int) -> Iterator[Batch]:
    """Batches from a pool of tiles in which new ones keep replacing the oldest."""
    rng = np.random.default_rng([seed, 1])
    pool = np.empty((POOL_SIZE, tiles.PLANES, *SHAPE), np.float16)
    lessons = np.empty((POOL_SIZE, len(tiles.Lesson._fields)), np.int64)
    for count, (tile, lesson) in enumerate(tiles.generate_tiles(SHARES, seed), start=1):
        pool[(count - 1) % POOL_SIZE], lessons[(count - 1) % POOL_SIZE] = tile, lesson
        if count > 60 * BATCH and count % NEW_TILES_PER_STEP == 0:
            chosen = rng.integers(min(count, POOL_SIZE), size=BATCH)
            turned = [_turn(torch.from_numpy(tile), rng) for tile in pool[chosen]]
            yield torch.stack(turned).float(), torch.from_numpy(lessons[chosen])


def _turn(tile: Tensor, rng: np.random.Generator) -> Tensor:
    tile = tile.flip([axis for axis in (1, 2) if rng.random() < 0.5])
    return tile.transpose(1, 2) if rng.random() < 0.5 else tile


def compute_loss(maps: Tensor, organisms: Tensor, batch: Batch) -> Tensor:
    planes, lessons = batch
    answer, weight = planes[:, 1:3].repeat(1, 2, 1, 1), planes[:, 3:]
    errors = binary_cross_entropy_with_logits(maps, answer, reduction="none") * weight
    # Centrality counts twice as much as foreground.
    taught = lessons[:, [0, 0, 1, 1]] * torch.tensor([1, 2, 1, 2])
    truth = lessons[:, 2, None, None].expand_as(organisms[:, 0])
    misnamed = cross_entropy(organisms, truth, reduction="none", label_smoothing=0.02)
    on_cells = avg_pool2d(planes[:, 1], STRIDE)
    return (errors.mean(dim=(2, 3)) * taught).sum(dim=1).mean() + 0.1 * (misnamed * on_cells).mean()


def train(steps: int, seed: int, start: Path | None) -> Iterator[CellNetwork]:
    """Yield the network after each step.

    Muon moves the inner convolutions, in far fewer steps than Adam, which moves the rest.
    """
    torch.manual_seed(seed)
    network = CellNetwork().to(memory_format=torch.channels_last)
    batches = draw_batches(seed)
    if start:
        load_exported(network, start, torch.cat([next(batches)[0][:, :1] for _ in range(8)]))
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)]
    kernels = [layer.weight for layer in layers[1:] if layer.bias is None]
    others = [item for item in network.parameters() if all(item is not own for own in kernels)]
    optimisers = [
        Muon(kernels, lr=0.006, weight_decay=0.03),
        torch.optim.AdamW(others, lr=0.002, weight_decay=0),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / 50, 1, 1.3 * (1 - step / steps))
        )
        for optimiser in optimisers
    ]
    losses = []
    for step, batch in zip(range(1, steps + 1), batches, strict=False):
        with torch.autocast("cpu", torch.bfloat16):
            maps, organisms = network(batch[0][:, :1].contiguous(memory_format=torch.channels_last))
        loss = compute_loss(maps.float(), organisms.float(), batch)
        network.zero_grad()
        loss.backward()
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
        losses.append(loss.item())
        if step % 250 == 0:
            recent, minutes = np.mean(losses[-250:]), time.process_time() / 60
            print(f"step {step} of {steps}: loss {recent:.4f}, {minutes:.1f} min", flush=True)
        yield network


def export(network: CellNetwork, path: Path) -> None:
    axes = {2: "height", 3: "width"}
    # The newer exporter would write the paths of this code into the file.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            deepcopy(network).eval().to(memory_format=torch.contiguous_format),
            (torch.zeros(1, 1, *SHAPE),),
            path,
            input_names=["image"],
            output_names=["maps", "organisms"],
            dynamic_axes={"image": axes, "maps": axes, "organisms": {2: "rows", 3: "columns"}},
            opset_version=17,
            dynamo=False,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    parser.add_argument("--start", type=Path, help="an exported network to go on from")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    for step, network in enumerate(train(arguments.steps, arguments.seed, arguments.start), 1):
        if step % 1000 == 0 or step == arguments.steps:
            export(network, arguments.out)


if __name__ == "__main__":
    main()

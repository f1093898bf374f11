"""Train the segmentation network and write it as ONNX: ``python -m training.train``."""

import argparse
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from napari_plast.imaging.segmentation.network import WEIGHTS
from training.model import CellNetwork
from training.muon import Muon
from training.scenes import SHAPE
from training.tiles import PLANES, generate_tiles

STEPS = 14_000
BATCH = 16
# Simulating a tile costs about as much as learning from it, so each is used several times.
NEW_TILES_PER_STEP = 3
POOL_SIZE = 12_000


def draw_batches(seed: int) -> Iterator[Tensor]:
    """Batches from a pool of tiles in which new ones keep replacing the oldest."""
    rng = np.random.default_rng([seed, 1])
    pool = np.empty((POOL_SIZE, PLANES, *SHAPE), np.float16)
    for count, tile in enumerate(generate_tiles(seed), start=1):
        pool[(count - 1) % POOL_SIZE] = tile
        if count > 20 * BATCH and count % NEW_TILES_PER_STEP == 0:
            chosen = pool[rng.integers(min(count, POOL_SIZE), size=BATCH)]
            yield torch.stack([_turn(torch.from_numpy(tile), rng) for tile in chosen]).float()


def _turn(tile: Tensor, rng: np.random.Generator) -> Tensor:
    tile = tile.flip([axis for axis in (1, 2) if rng.random() < 0.5])
    return tile.transpose(1, 2) if rng.random() < 0.5 else tile


def compute_loss(logits: Tensor, batch: Tensor) -> Tensor:
    answer, weight = batch[:, 1:3], batch[:, 3:]
    errors = binary_cross_entropy_with_logits(logits, answer, reduction="none") * weight
    return errors[:, 0].mean() + 2 * errors[:, 1].mean()


def train(steps: int, seed: int) -> CellNetwork:
    """Muon moves the inner convolutions, in far fewer steps than Adam, which moves the rest."""
    torch.manual_seed(seed)
    network = CellNetwork().to(memory_format=torch.channels_last)
    kernels = [layer.weight for layer in network.modules() if isinstance(layer, nn.Conv2d)][1:-1]
    others = [item for item in network.parameters() if all(item is not own for own in kernels)]
    optimisers = [
        Muon(kernels, lr=0.01, weight_decay=0.03),
        torch.optim.AdamW(others, lr=0.004, weight_decay=0),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / 50, 1, 1.3 * (1 - step / steps))
        )
        for optimiser in optimisers
    ]
    losses = []
    for step, batch in zip(range(1, steps + 1), draw_batches(seed), strict=False):
        logits = network(batch[:, :1].contiguous(memory_format=torch.channels_last))
        loss = compute_loss(logits, batch)
        network.zero_grad()
        loss.backward()
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
        losses.append(loss.item())
        if step % 250 == 0:
            recent, minutes = np.mean(losses[-250:]), time.process_time() / 60
            print(f"step {step} of {steps}: loss {recent:.4f}, {minutes:.1f} min", flush=True)
    return network


def export(network: CellNetwork, path: Path) -> None:
    axes = {2: "height", 3: "width"}
    # The newer exporter would write the paths of this code into the file.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            network.eval().to(memory_format=torch.contiguous_format),
            (torch.zeros(1, 1, *SHAPE),),
            path,
            input_names=["image"],
            output_names=["logits"],
            dynamic_axes={"image": axes, "logits": axes},
            opset_version=17,
            dynamo=False,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    export(train(arguments.steps, arguments.seed), arguments.out)


if __name__ == "__main__":
    main()

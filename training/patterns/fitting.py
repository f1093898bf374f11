"""How the finder and the classifier are fitted: their batches and their losses."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_plast.arrays import Matrix
from training.descent import Descent, Schedule

SCHEDULE = Schedule(muon_rate=0.02, adam_rate=0.005, adam_decay=0.01, warm_up=40, fall=1.25)
Batch = tuple[Tensor, Tensor]


def draw_batches(
    examples: Iterator[tuple[Matrix, Matrix]], seed: int, size: int, new: int, kept: int
) -> Iterator[Batch]:
    """Batches from a pool of `kept` examples, in which `new` ones a step replace the oldest."""
    rng = np.random.default_rng([seed, 1])
    for count, (image, answer) in enumerate(examples):
        if count == 0:
            images = torch.empty((kept, *image.shape), dtype=torch.float16)
            answers = torch.empty((kept, *answer.shape))
        images[count % kept] = torch.from_numpy(image)
        answers[count % kept] = torch.from_numpy(answer)
        if count > 30 * size and count % new == 0:
            chosen = rng.integers(min(count, kept), size=size)
            yield images[chosen].float(), answers[chosen]


def finder_loss(network: nn.Module, batch: Batch) -> Tensor:
    tiles, answer = batch
    for axis, way in ((3, 1), (2, 2)):
        if torch.rand(()) < 0.5:
            tiles, answer = tiles.flip(axis), answer.flip(axis)
            answer[:, way] *= -1
    found, present = network(tiles).float(), answer[:, 0]
    missed = functional.binary_cross_entropy_with_logits(found[:, 0], present, answer[:, 4])
    errors = functional.smooth_l1_loss(found[:, 1:], answer[:, 1:4], reduction="none", beta=0.1)
    return missed + ((errors[:, 0] + errors[:, 1] + 3 * errors[:, 2]) * present).mean() * 0.6


def classifier_loss(network: nn.Module, batch: Batch) -> Tensor:
    """Name the compartment, and embed two photographs of one cell alike."""
    pairs, shares = batch
    pairs = pairs.flip([axis for axis in (3, 4) if torch.rand(()) < 0.5])
    pairs = pairs.transpose(3, 4) if torch.rand(()) < 0.5 else pairs
    logits, embedding = network(pairs.flatten(0, 1))
    wrong = functional.cross_entropy(
        logits.float(), shares.repeat_interleave(2, 0), label_smoothing=0.02
    )
    first, second = embedding.float().unflatten(0, (-1, 2)).unbind(1)
    return wrong + 0.7 * (1 - functional.cosine_similarity(first, second)).mean()


def fit(
    network: nn.Module,
    batches: Iterator[Batch],
    compute_loss: Callable[[nn.Module, Batch], Tensor],
    steps: int,
) -> None:
    """Train in bfloat16, which is slow on a processor that lacks it."""
    network.to(memory_format=torch.channels_last).train()
    descent = Descent(network, SCHEDULE, steps, in_bfloat16=True)
    for batch in islice(batches, steps):
        with torch.autocast("cpu", torch.bfloat16):
            loss = compute_loss(network, batch)
        descent.step(loss)
    network.eval().to(memory_format=torch.contiguous_format)

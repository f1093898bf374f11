"""How the finder and the classifier are fitted: their batches and their losses."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_plast.arrays import Matrix
from napari_plast.imaging.segmentation.network_input import STRIDE
from napari_plast.patterns.views import SIZES
from training.descent import Descent, Schedule
from training.patterns.networks import Finder
from training.train import compute_loss

_LARGEST_SEEN = 1.8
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
        if count > 100 * size and count % new == 0:
            chosen = rng.integers(min(count, kept), size=size)
            yield images[chosen].float(), answers[chosen]


def finder_loss(network: Finder, fitting: Batch, others: Batch) -> Tensor:
    """Outline the cells that are of a `fitting` size, and judge what the `others` show as well."""
    tiles, facts = (torch.cat(parts) for parts in zip(fitting, others, strict=True))
    tiles, count = _turn(tiles), len(fitting[0])
    features = network.outliner.descend(tiles[:, :1].contiguous(memory_format=torch.channels_last))
    maps, organisms = network.outliner.rise(*(level[:count] for level in features))
    outlining = compute_loss(
        maps.float(), organisms.float(), (tiles[:count], torch.zeros(count).long())
    )
    judged = network.judge(features[-1]).float()
    covered = functional.avg_pool2d(tiles[:, 1], STRIDE)
    is_foreign, size = facts[:, :, None, None].unbind(1)
    # Yeast far from its size cannot be told from anything else, and nothing else has a size.
    can_tell = torch.maximum(is_foreign, (size.abs() < 0.9).float())
    bins = torch.tensor(SIZES, dtype=torch.float32)[:, None, None]
    shares = (-0.5 * ((size.clamp(SIZES[0], SIZES[-1])[:, None] - bins) / 0.14) ** 2).softmax(1)
    # A part of a huge cell looks like any smooth glow.
    shown = covered * (size < _LARGEST_SEEN)
    missed = functional.binary_cross_entropy_with_logits(judged[:, 0], shown)
    mistaken = functional.binary_cross_entropy_with_logits(
        judged[:, 1], is_foreign.expand_as(covered), reduction="none"
    )
    # With the sizes' frequencies added here, the network's own answer favours none of them.
    network.sizes_seen.lerp_(shares[is_foreign.ravel() == 0].mean((0, 2, 3)), 0.005)
    sizes = judged[:, 2:] + network.sizes_seen.log()[:, None, None]
    missized = -(sizes.log_softmax(1) * shares).sum(1)
    # A lone cell must be judged as well as a crowd.
    weights = covered / (covered.mean((1, 2), keepdim=True) + 0.06)
    judging = (weights * (mistaken * can_tell + 0.6 * missized * (1 - is_foreign))).mean()
    return outlining + 0.3 * missed + 0.8 * judging


def classifier_loss(network: nn.Module, batch: Batch) -> Tensor:
    """Name the compartment, tell the blur, and embed two photographs of one cell alike."""
    crops, answers = (part.flatten(0, 1) for part in batch)
    logits, embedding, blur = network(_turn(crops))
    wrong = functional.cross_entropy(logits.float(), answers[:, :-1], label_smoothing=0.02)
    misjudged = (blur[:, 0].float() - answers[:, -1]).abs() * (1 - answers[:, -2])
    first, second = embedding.float().unflatten(0, (-1, 2)).unbind(1)
    unlike = 1 - functional.cosine_similarity(first, second)
    return wrong + 0.4 * misjudged.mean() + 0.6 * unlike.mean()


def _turn(images: Tensor) -> Tensor:
    images = images.flip([axis for axis in (2, 3) if torch.rand(()) < 0.5])
    return images.transpose(2, 3) if torch.rand(()) < 0.5 else images


def fit(
    network: nn.Module,
    batches: Iterator[tuple[Batch, ...]],
    find_loss: Callable[..., Tensor],
    schedule: Schedule,
    steps: int,
) -> None:
    """Train in bfloat16, which is slow on a processor that lacks it."""
    network.to(memory_format=torch.channels_last).train()
    descent = Descent(network, schedule, steps, in_bfloat16=True)
    for parts in islice(batches, steps):
        with torch.autocast("cpu", torch.bfloat16):
            loss = find_loss(network, *parts)
        descent.step(loss)
    network.eval().to(memory_format=torch.contiguous_format)

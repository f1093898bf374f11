"""The finder, which marks cells in a field, and the classifier, which reads one cell."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from napari_plast.patterns.views import CROP
from napari_plast.patterns.weights import EMBEDDING


def _layer(before: int, after: int, stride: int = 1, size: int = 3, gap: int = 1) -> nn.Module:
    convolution = nn.Conv2d(before, after, size, stride, (size - 1) // 2 * gap, gap, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True))


def _with_shadows(image: Tensor) -> list[Tensor]:
    """The image, and its logarithm, in which a faint cell shows around a bright organelle."""
    return [image, torch.log(image.clamp(min=0) + 0.03) * 0.4 + 0.7]


class Finder(nn.Module):
    """For each square of a field: the logit of a cell, the way to its centre, and log size."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _layer(2, 16, 2, 4),
            _layer(16, 32, 2, 4),
            _layer(32, 64, 2, 4),
            _layer(64, 64),
            _layer(64, 64, gap=2),
            _layer(64, 64),
            nn.Conv2d(64, 4, 1),
        )

    def forward(self, image: Tensor) -> Tensor:
        planes = torch.cat(_with_shadows(image), 1)
        return self.layers(planes.contiguous(memory_format=torch.channels_last))


class Classifier(nn.Module):
    """From a cell's signal, outline and nuclei (both may be blank): logits and an embedding."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _layer(4, 32, 2, 4),
            _layer(32, 64, 2, 4),
            _layer(64, 64),
            _layer(64, 64),
            _layer(64, 96, 2),
            _layer(96, 96),
            _layer(96, 192, 2),
        )
        self.embed = nn.Sequential(nn.Linear(192, EMBEDDING), nn.BatchNorm1d(EMBEDDING))
        self.name = nn.Linear(EMBEDDING, classes)
        steps = torch.arange(1, CROP - 1) - (CROP - 1) / 2
        self.register_buffer("middle", (torch.hypot(steps, steps[:, None]) < 0.3 * CROP).float())

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        signal = crops[:, :1]
        floor = avg_pool2d(signal, 6, 6).amin((2, 3), keepdim=True)
        peak = ((avg_pool2d(signal, 3, 1) - floor) * self.middle).amax((2, 3), keepdim=True)
        scaled = ((signal - floor) / (peak + 1e-4)).clamp(-1, 3)
        planes = torch.cat([*_with_shadows(scaled), crops[:, 1:]], 1)
        maps = self.layers(planes.contiguous(memory_format=torch.channels_last))
        embedding = self.embed(maps.mean((2, 3)))
        return self.name(embedding), embedding

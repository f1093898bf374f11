"""The finder, which sizes and outlines a field's cells, and the classifier, which reads one."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from napari_plast.patterns.views import CROP, SIZES
from napari_plast.patterns.weights import EMBEDDING
from training.model import CellNetwork

_USUAL_LOG_BLUR = -3.2


def _layer(before: int, after: int, stride: int = 1, size: int = 3, gap: int = 1) -> nn.Module:
    convolution = nn.Conv2d(before, after, size, stride, (size - 1) // 2 * gap, gap, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True))


class Finder(nn.Module):
    """Adds to the network that outlines yeast in a signal what is needed to choose its scale.

    For each square it gives the logits that something is there, that this is no fluorescent
    budding yeast, and that the cells are of each of `SIZES`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.outliner = CellNetwork()
        self.judge = nn.Sequential(_layer(80, 64, gap=2), nn.Conv2d(64, 2 + len(SIZES), 1))
        self.register_buffer("sizes_seen", torch.full((len(SIZES),), 1 / len(SIZES)))

    def forward(self, image: Tensor) -> Tensor:
        return self.judge(self.outliner.descend(image)[-1])


class Classifier(nn.Module):
    """From a cell's signal, outline and nuclei (both may be blank): logits, embedding, log blur."""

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
        self.blur = nn.Linear(192, 1)
        steps = torch.arange(1, CROP - 1) - (CROP - 1) / 2
        self.register_buffer("middle", (torch.hypot(steps, steps[:, None]) < 0.3 * CROP).float())

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        signal = crops[:, :1]
        floor = avg_pool2d(signal, 6, 6).amin((2, 3), keepdim=True)
        peak = ((avg_pool2d(signal, 3, 1) - floor) * self.middle).amax((2, 3), keepdim=True)
        scaled = ((signal - floor) / (peak + 1e-4)).clamp(-1, 3)
        # In the logarithm, a faint cell shows around a bright organelle.
        shadows = torch.log(scaled.clamp(min=0) + 0.03) * 0.4 + 0.7
        planes = torch.cat([scaled, shadows, crops[:, 1:]], 1)
        seen = self.layers(planes.contiguous(memory_format=torch.channels_last)).mean((2, 3))
        embedding = self.embed(seen)
        return self.name(embedding), embedding, self.blur(seen) + _USUAL_LOG_BLUR

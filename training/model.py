"""A U-Net that does no work at full resolution, which is what makes it fast."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_plast.settings.imaging import ORGANISMS


def _convolve(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(_convolve(width, width), *_convolve(width, width)[:2])

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(features + self.layers(features))


class _Rise(nn.Module):
    """Doubles the resolution, and mixes in what the way down saw there."""

    def __init__(self, coarse: int, fine: int) -> None:
        super().__init__()
        self.narrow = _convolve(coarse, fine, size=1)[:2]
        self.mix = _convolve(fine, fine)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.mix(fine + functional.interpolate(self.narrow(coarse), scale_factor=2.0))


class CellNetwork(nn.Module):
    """From a normalised image to the logits of foreground and centrality, and of the organism.

    Widths are multiples of 16, the block in which onnxruntime convolves.
    """

    def __init__(self) -> None:
        super().__init__()
        self.to_half = nn.Sequential(_convolve(1, 16, size=6, stride=2), _convolve(16, 32))
        self.to_quarter = nn.Sequential(_convolve(32, 48, stride=2), _convolve(48, 48))
        self.to_eighth = nn.Sequential(_convolve(48, 80, stride=2), _Residual(80), _Residual(80))
        self.rise_to_quarter = _Rise(80, 48)
        self.rise_to_half = _Rise(48, 32)
        self.head = nn.Conv2d(32, 2 * 4, 3, padding=1)
        self.organism = nn.Conv2d(80, len(ORGANISMS), 1)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        return self.rise(*self.descend(image))

    def descend(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Give the features at a half, a quarter and an eighth of the resolution."""
        half = self.to_half(image)
        quarter = self.to_quarter(half)
        return half, quarter, self.to_eighth(quarter)

    def rise(self, half: Tensor, quarter: Tensor, eighth: Tensor) -> tuple[Tensor, Tensor]:
        half = self.rise_to_half(self.rise_to_quarter(eighth, quarter), half)
        return functional.pixel_shuffle(self.head(half), 2), self.organism(eighth)

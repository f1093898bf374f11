"""Finding how large the yeast in a signal are, and whether they are yeast."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_plast.arrays import Image, Vector
from napari_plast.imaging.segmentation.network import Network
from napari_plast.imaging.segmentation.network_input import STRIDE
from napari_plast.patterns.networks import run_finder
from napari_plast.patterns.views import SIZES, resample

# The image is looked at as if its cells were each of these diameters in turn.
_GUESSES = (24, 48, 96, 192)
_DOUBLINGS = np.arange(np.log2(10), np.log2(280), 1 / 16)
# Cells are usually 20 to 70 px across, so such sizes are preferred where the image is ambiguous.
_PLAUSIBILITY = np.exp(-0.2 * (_DOUBLINGS - np.log2(36)) ** 2)
# A mother is about 4.9 µm wide, with an SD of 0.3 doublings to cover haploids and diploids. The
# last is the weight left for other sizes, since some files state a wrong pixel size.
_MICROMETRES, _SPREAD, _MISSTATED = 4.9, 0.3, 0.05
_CELLS_ACROSS_WINDOW = 12
# This is added to every vote, so that no single magnification can rule a size out.
_DOUBT = 0.05
_SURELY_THERE = 0.6
_NEAR = np.abs(SIZES) <= 0.75


@dataclass(frozen=True)
class Size:
    """What the finder makes of a field.

    Attributes
    ----------
    diameter
        The width of a typical mother cell, in pixels.
    shows
        Whether there is anything but noise and uneven light.
    foreign
        The probability that the field shows something other than fluorescent budding yeast.
    """

    diameter: float
    shows: bool
    foreign: float


@dataclass(frozen=True, eq=False)
class _Look:
    """As `Size`, at one magnification, with the votes for each of `SIZES`."""

    votes: Vector
    shows: bool
    foreign: float


def find_size(image: Image, diameter: float | None = None, pixel_size: float | None = None) -> Size:
    """Find the size at which yeast best explain what shows in one field.

    A `diameter` is taken as it is. The `pixel_size`, in µm, settles what the pixels leave open,
    such as whether a bright disc is a small cell or the nucleus of a large one.
    """
    if diameter is not None:
        look = _look(image, diameter)
        return Size(diameter, look.shows, look.foreign)
    prior = _PLAUSIBILITY
    if pixel_size:
        expected = np.log2(_MICROMETRES / pixel_size)
        prior = _MISSTATED * prior + np.exp(-0.5 * ((_DOUBLINGS - expected) / _SPREAD) ** 2)
    support, consent = np.full(len(_DOUBLINGS), 1e-9), np.ones(len(_DOUBLINGS))
    for guess in _GUESSES:
        if guess == _GUESSES[0] or guess < 1.6 * min(image.shape):
            votes, sizes = _look(image, guess).votes, _DOUBLINGS - np.log2(guess)
            # The first and last of `SIZES` mean "this or beyond". They can agree with a size that
            # another magnification supports, but support none themselves.
            support += np.interp(sizes, SIZES[1:-1], votes[1:-1], left=0, right=0)
            consent *= np.sqrt(np.interp(sizes, SIZES, votes) + _DOUBT)
    rough = 2 ** _DOUBLINGS[np.argmax(support * consent * prior)]
    closer = _look(image, rough)
    weights = closer.votes[_NEAR] ** 2 * np.interp(np.log2(rough) + SIZES[_NEAR], _DOUBLINGS, prior)
    found = rough * 2 ** np.average(SIZES[_NEAR], weights=weights + 1e-30)
    return Size(float(found), closer.shows, closer.foreign)


def _look(image: Image, diameter: float) -> _Look:
    window = _find_busiest_window(image, int(_CELLS_ACROSS_WINDOW * diameter))
    view = Network.SIGNAL.prepare(window, diameter)
    present, foreign, sizes = run_finder(view)
    # A square votes by how much shows in it, so that a wide empty ground does not outvote cells.
    smooth = cv2.GaussianBlur(view, (0, 0), 1.2)
    detail = cv2.blur((smooth - cv2.blur(smooth, (21, 21))) ** 2, (STRIDE + 1,) * 2)
    detail = cv2.resize(detail, present.shape[::-1], interpolation=cv2.INTER_AREA)
    weights = present**2 * detail / (detail.sum() + 1e-12)
    squares = (present**2).sum()
    votes = (sizes * weights).sum((1, 2)) * squares / (squares + 3)
    return _Look(
        votes,
        bool(present.max() > _SURELY_THERE),
        float((foreign * weights).sum() / (weights.sum() + 1e-12)),
    )


def _find_busiest_window(image: Image, side: int) -> Image:
    if max(image.shape) <= side:
        return image
    step = max(side // 16, 1)
    coarse = resample(image, 1 / step) if min(image.shape) >= step else image[::step, ::step]
    detail = np.abs(coarse - cv2.blur(coarse, (5, 5)))
    sums = cv2.blur(np.sqrt(detail), (14, 14), borderType=cv2.BORDER_CONSTANT)
    middle = np.array(np.unravel_index(sums.argmax(), sums.shape)) * step
    top, left = np.clip(middle - side // 2, 0, np.maximum(np.array(image.shape) - side, 0))
    return image[top : top + side, left : left + side]

"""Real images, spoilt as a phone held to an eyepiece spoils them."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from napari_plast.arrays import Image, Labels

Pair = tuple[Image, Labels]
"""An image, with a background near 0.5 and white at 1, and its reference outlines."""
Flaw = Callable[[Image, Labels, float, np.random.Generator], Pair]
"""It is also given the cells' diameter."""


def blur(image: Image, sigma: float) -> Image:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def measure_radius(shape: tuple[int, ...], rng: np.random.Generator) -> Image:
    """The distance from about the middle, as a share of half the shorter side."""
    down, right = (np.arange(side) - side * rng.uniform(0.42, 0.58) for side in shape)
    return (2 * np.hypot(down[:, None], right) / min(shape)).astype(np.float32)


def crop(image: Image, labels: Labels, diameter: float, rng: np.random.Generator) -> Pair:
    height, width = (round(side * rng.uniform(0.4, 0.7)) for side in image.shape)
    top, left = rng.integers(np.subtract(image.shape, (height, width)))
    window = np.s_[top : top + height, left : left + width]
    return image[window], labels[window]


def thin_out(image: Image, labels: Labels, diameter: float, rng: np.random.Generator) -> Pair:
    """Paint over three clumps of cells in four, with the bare medium of another place."""
    near = cv2.distanceTransform((labels == 0).view(np.uint8), cv2.DIST_L2, 3) < 0.45 * diameter
    count, clumps = cv2.connectedComponents(near.view(np.uint8))
    gone = (rng.random(count) < 0.75)[clumps] & near
    if gone[labels > 0].all() or near.mean() > 0.7:
        return image, labels
    bare = (~near).astype(np.float32)
    small = [cv2.resize(plane, None, fx=0.125, fy=0.125) for plane in (image * bare, bare)]
    level = blur(small[0], diameter / 10) / (blur(small[1], diameter / 10) + 1e-9)
    level = cv2.resize(level, image.shape[::-1])
    filled = level + np.roll((image - level) * bare, image.shape[0] // 2, axis=0)
    share = blur(gone.astype(np.float32), diameter / 20)
    return image + share * (filled - image), labels * ~gone


def slant_light(image: Image, labels: Labels, diameter: float, rng: np.random.Generator) -> Pair:
    """A condenser or a phone off the axis lights one side of each cell."""
    cells = blur((labels > 0).astype(np.float32), diameter * rng.uniform(0.08, 0.2))
    down, right = np.gradient(cells)
    angle = rng.uniform(0, 2 * np.pi)
    relief = float(np.sin(angle)) * down + float(np.cos(angle)) * right
    return image + relief * (rng.uniform(0.1, 0.25) / np.abs(relief).max()), labels


def defocus(image: Image, labels: Labels, diameter: float, rng: np.random.Generator) -> Pair:
    """An eyepiece's field is curved, so its rim is out of focus."""
    share = np.clip(measure_radius(image.shape, rng) * rng.uniform(0.8, 2), 0, 1)
    return image + share * (blur(image, diameter * rng.uniform(0.04, 0.09)) - image), labels


def fringe(image: Image, labels: Labels, diameter: float, rng: np.random.Generator) -> Pair:
    """Colours that do not lie on each other, turned grey, give a smeared image."""
    shift = np.rint(rng.normal(0, 0.04 * diameter, 2)).astype(int)
    red, blue = (np.roll(image, sign * shift, (0, 1)) for sign in (1, -1))
    return (red + image + blue) / 3, labels


def stain(image: Image, labels: Labels, diameter: float, rng: np.random.Generator) -> Pair:
    """Methylene blue darkens the dead cells."""
    count = int(labels.max()) + 1
    dye = (rng.random(count) < 0.3) * rng.uniform(0.3, 0.7, count) * (np.arange(count) > 0)
    return image * (1 - blur(dye.astype(np.float32)[labels], diameter / 30)), labels


def soil(image: Image, labels: Labels, diameter: float, rng: np.random.Generator) -> Pair:
    """Dirt on the eyepiece casts faint shadows with fringes."""
    specks = (rng.random(image.shape) < 0.3 / diameter**2) * rng.random(image.shape) ** 2
    size = diameter * rng.uniform(0.06, 0.2)
    shadows = blur(specks.astype(np.float32), size)
    shadows -= rng.uniform(0.5, 1) * blur(shadows, size)
    return image - shadows * (rng.uniform(0.05, 0.15) / shadows.max()), labels


def stop_field(image: Image, labels: Labels, diameter: float, rng: np.random.Generator) -> Pair:
    """The field fades towards a black, round rim. Cells that are mostly hidden are not counted."""
    radius = measure_radius(image.shape, rng) / rng.uniform(0.85, 1.25)
    softness = diameter * rng.uniform(0.05, 0.6) * 2 / min(image.shape)
    shown = np.clip((1 - radius) / softness + 0.5, 0, 1)
    seen = labels * (shown > 0.5)
    areas = np.bincount(labels.ravel())
    is_counted = np.bincount(seen.ravel(), minlength=len(areas)) > 0.3 * areas
    light = shown * (1 - rng.uniform(0.1, 0.6) * radius**2)
    return 0.02 + image * light, seen * is_counted[seen]


def develop(image: Image, labels: Labels, diameter: float, rng: np.random.Generator) -> Pair:
    """A phone sharpens, and bends the grey levels until halos are white."""
    sharp = image + rng.uniform(0.5, 2) * (image - blur(image, diameter * rng.uniform(0.02, 0.08)))
    return np.clip(sharp * rng.uniform(1, 1.5), 0, 1) ** rng.uniform(0.5, 1.3), labels


def shrink(image: Image, labels: Labels, diameter: float, rng: np.random.Generator) -> Pair:
    zoom = rng.uniform(14, 30) / diameter
    size = round(zoom * image.shape[1]), round(zoom * image.shape[0])
    return (
        cv2.resize(image, size, interpolation=cv2.INTER_AREA),
        cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT),
    )


FLAWS: tuple[Flaw, ...] = (
    crop,
    slant_light,
    stain,
    defocus,
    fringe,
    soil,
    stop_field,
    develop,
    shrink,
)
"""In the order in which light meets them."""


def spoil(image: Image, labels: Labels, count: int, is_sparse: bool, seed: int) -> list[Pair]:
    """Give ``count`` photographs of an image, each with a random third of the flaws."""
    rng = np.random.default_rng(seed)
    first = [thin_out] if is_sparse else []
    return [
        photograph(image, labels, first + [flaw for flaw in FLAWS if rng.random() < 1 / 3], rng)
        for _ in range(count)
    ]


def photograph(
    image: Image, labels: Labels, flaws: Sequence[Flaw], rng: np.random.Generator
) -> Pair:
    """Give an image these flaws, a camera's noise and JPEG's blocks."""
    areas = np.bincount(labels.ravel())[1:]
    diameter = float(np.sqrt(4 / np.pi * np.quantile(areas[areas > 0], 0.7)))
    image = image - np.median(image)
    image = (0.55 + 0.45 * image / np.quantile(np.abs(image), 0.999)).astype(np.float32)
    for flaw in flaws:
        image, labels = flaw(image.astype(np.float32), labels, diameter, rng)
    noisy = image + rng.uniform(0.002, 0.015) * rng.standard_normal(image.shape, np.float32)
    grey = np.clip(np.rint(255 * noisy), 0, 255).astype(np.uint8)
    _, file = cv2.imencode(".jpg", grey, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 95))))
    return cv2.imdecode(file, cv2.IMREAD_GRAYSCALE).astype(np.float32), labels.astype(np.int32)

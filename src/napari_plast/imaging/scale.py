"""Lengths and areas that follow the cell diameter."""

import math

PAPER_DIAMETER = 30.0
"""The cell diameter, in pixels, that the papers' pixel values go with."""


def scale_length(paper_pixels: float, diameter: float) -> float:
    """Convert one of the papers' lengths to cells of this diameter."""
    return paper_pixels * diameter / PAPER_DIAMETER


def scale_steps(paper_pixels: float, diameter: float) -> int:
    """Like `scale_length`, in whole pixels and at least one."""
    return max(1, round(scale_length(paper_pixels, diameter)))


def disc_area(diameter: float) -> float:
    return math.pi * diameter**2 / 4

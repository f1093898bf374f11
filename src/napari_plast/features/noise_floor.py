"""Undoing the lift that cutting noise off at zero gives a faint signal."""

import math

import numpy as np

from napari_plast.arrays import Vector

# In SDs of the noise. A weaker signal cannot be told from none, and would make ratios explode.
_LEAST_SIGNAL = 0.05
_LEVELS = np.linspace(_LEAST_SIGNAL, 4, 80)
_TAILS = np.array([math.erfc(level / math.sqrt(2)) / 2 for level in _LEVELS])
_LIFTS = np.exp(-(_LEVELS**2) / 2) / np.sqrt(2 * np.pi) - _LEVELS * _TAILS


def remove_noise_floor(mean: Vector, noise: Vector) -> Vector:
    """Give the mean that a signal had before its noise was cut off at zero.

    That cut lifts an empty region to 0.4 of the noise's SD, which would draw faint ratios to 1.
    """
    level = mean / np.where(noise > 0, noise, np.inf)
    lift = np.interp(level, _LEVELS + _LIFTS, _LIFTS, right=0)
    return np.where(noise > 0, np.maximum(mean - lift * noise, _LEAST_SIGNAL * noise), mean)

"""Random draws that read well in a recipe."""

import math

import numpy as np


class Chance(np.random.Generator):
    """A seeded generator with a few more kinds of draw."""

    def __init__(self, seed: int) -> None:
        super().__init__(np.random.PCG64(seed))

    def happens(self, probability: float) -> bool:
        return self.random() < probability

    def log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def sign(self) -> float:
        return 1.0 if self.happens(0.5) else -1.0

"""The simulated cells that every scene is put together from."""

from pathlib import Path

import numpy as np

from training.organelles.cultures import Culture, draw_culture

CELLS = 14


def load_cultures(numbers: range, seed: int, cache: Path) -> list[Culture]:
    """Simulate cultures, or read them from `cache`. Empty that when the simulator changes."""
    cache.mkdir(parents=True, exist_ok=True)
    cultures = []
    for number in numbers:
        layers, bodies = (cache / f"{seed}-{number}-{part}.npy" for part in ("layers", "bodies"))
        if not bodies.exists():
            culture = draw_culture(np.random.default_rng([seed, number]), CELLS)
            np.save(layers, culture.layers)
            np.save(bodies, culture.bodies)
        cultures.append(Culture(np.load(layers), np.load(bodies)))
    return cultures

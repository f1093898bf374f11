"""The simulated cells that every scene is put together from."""

from pathlib import Path

import numpy as np

from training.organelles.cultures import Culture, View, draw_culture

CELLS = 8


def load_cultures(numbers: range, seed: int, cache: Path) -> list[Culture]:
    """Simulate cultures, or read them from `cache`. Empty that when the simulator changes."""
    cache.mkdir(parents=True, exist_ok=True)
    cultures = []
    for number in numbers:
        layers, about = cache / f"{seed}-{number}.npy", cache / f"{seed}-{number}.npz"
        if not about.exists():
            culture = draw_culture(np.random.default_rng([seed, number]), CELLS)
            np.save(layers, culture.layers)
            np.savez(about, bodies=culture.bodies, view=str(culture.view), blur=culture.blur)
        with np.load(about) as kept:
            facts = kept["bodies"], View(str(kept["view"])), float(kept["blur"])
        cultures.append(Culture(np.asarray(np.load(layers, mmap_mode="r")), *facts))
    return cultures

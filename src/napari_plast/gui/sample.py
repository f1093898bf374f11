"""napari's sample data."""

from typing import Any

from napari_plast.simulation.field import simulate_field


def make_sample() -> list[tuple[Any, dict[str, Any], str]]:
    """Give the three channels of a simulated field with a mitochondrial protein."""
    images = simulate_field("mitochondrion", seed=0).images
    glow = {"blending": "additive"}
    return [
        (images.cell, {"name": "simulated DIC", "opacity": 0.6, **glow}, "image"),
        (images.nucleus, {"name": "simulated DAPI", "colormap": "magenta", **glow}, "image"),
        (images.signal, {"name": "simulated GFP", "colormap": "green", **glow}, "image"),
    ]

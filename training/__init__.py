"""Training of the segmentation network on simulated images: see docs/segmentation.md."""

from pathlib import Path

WEIGHTS = Path(__file__).with_name("weights")
"""The networks in full precision, from which training can go on."""

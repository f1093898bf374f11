"""Training of the networks on simulated images: see docs/evidence/segmentation.md."""

from pathlib import Path

# Before anything else here can import onnxruntime with its telemetry on.
import napari_plast.inference  # noqa: F401

WEIGHTS = Path(__file__).with_name("weights")
"""The networks in full precision, from which training can go on."""

"""Training of the segmentation network on simulated images: see docs/segmentation.md."""

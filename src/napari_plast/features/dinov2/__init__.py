"""DINOv2-small (Oquab et al. 2024) as a feature set: its weights, its arithmetic and its input."""

"""Measurements for the docs. Each module is run as ``python -m benchmarks.NAME``."""

from pathlib import Path

REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

"""Where the trained networks lie, for those who need not load them."""

from pathlib import Path

FOLDER = Path(__file__).parent
FINDER = FOLDER / "finder.onnx"
CLASSIFIER = FOLDER / "classifier.onnx"
EMBEDDING = 48
"""The length of the classifier's embedding."""

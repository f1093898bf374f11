"""The paths of the trained networks. Importing this module does not load them."""

from pathlib import Path

FOLDER = Path(__file__).parent
FINDER = FOLDER / "finder.onnx"
CLASSIFIER = FOLDER / "classifier.onnx"
EMBEDDING = 48
"""The length of the classifier's embedding."""

"""Running the networks that ship in the package."""

from functools import cache
from pathlib import Path

import onnxruntime


@cache
def open_network(path: Path) -> onnxruntime.InferenceSession:
    """Load an ONNX file, once."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Fields are spread over workers, so each keeps to one thread.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # A memory plan is kept for each size of image, which adds up when sizes vary.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

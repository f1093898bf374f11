"""Running the networks that ship in the package."""

import os
from functools import cache
from pathlib import Path

# Or importing it gives the computer an id, and sends reports of its use to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime


@cache
def open_network(path: Path) -> onnxruntime.InferenceSession:
    """Load an ONNX file, once."""
    # On Windows the reports take another way.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Fields are spread over workers, so each keeps to one thread.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # A memory plan is kept for each size of image, which adds up when sizes vary.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

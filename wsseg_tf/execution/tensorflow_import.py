"""Imports TensorFlow on demand. That takes seconds, so callers validate their input first."""

import importlib
import os
import sys

_STDERR_DESCRIPTOR = 2


def import_tensorflow() -> None:
    """Imports TensorFlow silently if TF_CPP_MIN_LOG_LEVEL is 3, which it ignores while loading."""
    if "tensorflow" in sys.modules or os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "3":
        return
    saved_descriptor = os.dup(_STDERR_DESCRIPTOR)
    try:
        with open(os.devnull, "wb") as null_device:
            os.dup2(null_device.fileno(), _STDERR_DESCRIPTOR)
        importlib.import_module("tensorflow")
    finally:
        os.dup2(saved_descriptor, _STDERR_DESCRIPTOR)
        os.close(saved_descriptor)

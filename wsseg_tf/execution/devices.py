"""Which devices compute, and whether a GPU has failed to load."""

import logging
import os
import shutil

_logger = logging.getLogger(__name__)


def has_nvidia_driver() -> bool:
    """Returns whether this machine seems to have an NVIDIA GPU that the user has not hidden."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not is_hidden and shutil.which("nvidia-smi") is not None


def log_devices(arithmetic: str) -> None:
    """Logs the devices in use, and warns of a GPU that TensorFlow could not load.

    Args:
        arithmetic: The number format that the networks compute in.
    """
    import tensorflow as tf

    gpu_count = len(tf.config.get_visible_devices("GPU"))
    devices = {0: "the CPU", 1: "1 GPU"}.get(gpu_count, f"{gpu_count} GPUs")
    _logger.info("Computing on %s in %s", devices, arithmetic)
    if has_nvidia_driver() and not tf.config.list_physical_devices("GPU"):
        _logger.warning(
            "This machine has NVIDIA's driver, but TensorFlow loaded no GPU. Install wsseg's `gpu`"
            " extra. TF_CPP_MIN_LOG_LEVEL=0 shows the cause, and CUDA_VISIBLE_DEVICES=-1 silences"
            " this warning."
        )

"""Process-wide settings. The command line owns its process; the Python API does not."""

import io
import os
import sys

from wsseg_tf.core.parallel import count_threads_per_worker
from wsseg_tf.execution.devices import has_nvidia_driver


def configure_process() -> None:
    """Sets TensorFlow's environment variables, and makes standard output accept any text.

    Call it before TensorFlow is imported. Variables that the user has set are kept.
    """
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    # Stages process one image per core, which is faster than intra-op parallelism.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(count_threads_per_worker()))
    if has_nvidia_driver():
        # Otherwise TensorFlow reserves all GPU memory, and a second process finds none.
        os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
        # Otherwise segment sums use atomic additions, and one seed gives different results.
        os.environ.setdefault("TF_DETERMINISTIC_OPS", "1")
    # The console's encoding may lack the characters of a class name.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")

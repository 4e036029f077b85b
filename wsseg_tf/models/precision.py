"""Selection of the floating-point type that the computing device is fastest in."""

from pathlib import Path

import tensorflow as tf

_CPU_INFO_PATH = Path("/proc/cpuinfo")
_BFLOAT16_CPU_FLAGS = {"avx512_bf16", "amx_bf16"}
# NVIDIA's Ampere added both bfloat16 and TensorFloat-32.
_MIN_COMPUTE_CAPABILITY = (8, 0)

PRECISIONS = ("float32", "bfloat16")


def resolve_precision(requested: str) -> str:
    """Resolves the setting `trunk.precision` to a dtype name.

    Args:
        requested: "auto", or one of `PRECISIONS`.

    Returns:
        `requested`, unless it is "auto". That gives "bfloat16" if every visible GPU, or else the
        CPU, supports it natively, and otherwise "float32", which is faster than emulating it.
    """
    if requested != "auto":
        return requested
    gpus = tf.config.get_visible_devices("GPU")
    has_bfloat16 = all(map(_is_ampere_or_later, gpus)) if gpus else _has_cpu_bfloat16()
    return "bfloat16" if has_bfloat16 else "float32"


def describe_arithmetic(requested: str) -> str:
    """Returns `resolve_precision`, or "tf32" where a GPU rounds float32's matrix products to it."""
    precision = resolve_precision(requested)
    is_tf32_enabled = tf.config.experimental.tensor_float_32_execution_enabled()
    gpus = tf.config.get_visible_devices("GPU")
    if precision == "float32" and is_tf32_enabled and any(map(_is_ampere_or_later, gpus)):
        return "tf32"
    return precision


def _is_ampere_or_later(gpu: tf.config.PhysicalDevice) -> bool:
    details = tf.config.experimental.get_device_details(gpu)
    return bool(details.get("compute_capability", (0, 0)) >= _MIN_COMPUTE_CAPABILITY)


def _has_cpu_bfloat16() -> bool:
    # TensorFlow enables its fast bfloat16 kernels by default only in its x86 Linux builds.
    if not _CPU_INFO_PATH.exists():
        return False
    return not _BFLOAT16_CPU_FLAGS.isdisjoint(_CPU_INFO_PATH.read_text().split())

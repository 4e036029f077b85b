"""The floating-point operations that the trunk needs, and this machine's peak throughput."""

import math
import timeit
from collections.abc import Iterable
from pathlib import Path

import tensorflow as tf
from PIL import Image

from wsseg_tf.models.checkpoints import read_config

_MATRIX_SIZE = 2048
_REPEAT_COUNT = 8


def measure_peak_throughput(dtype: str) -> float:
    """Returns the FLOP/s of the fastest of a few large matmuls in `dtype`, on all cores."""
    matrix = tf.cast(tf.random.normal([_MATRIX_SIZE, _MATRIX_SIZE]), dtype)
    seconds = min(timeit.repeat(lambda: matrix @ matrix, repeat=_REPEAT_COUNT, number=1))
    return 2 * _MATRIX_SIZE**3 / seconds


def count_dinov2_flops(
    checkpoint_directory: Path, long_side: float, image_paths: Iterable[Path]
) -> float:
    """Counts the operations in the matmuls of DINOv2's transformer blocks.

    Args:
        checkpoint_directory: Holds the network's config.
        long_side: The input resolution in pixels.
        image_paths: The images, whose aspect ratios determine the token counts.

    Returns:
        The total for all images.
    """
    config = read_config(checkpoint_directory)
    feature_dim = config["hidden_size"]
    max_grid_size = round(long_side / config["patch_size"])
    extra_token_count = 1 + config.get("num_register_tokens", 0)
    # Four projections in the attention, and two layers in the MLP.
    weights_per_block = (4 + 2 * config["mlp_ratio"]) * feature_dim**2
    total = 0.0
    for path in image_paths:
        with Image.open(path) as image:
            grid_size = [round(side * max_grid_size / max(image.size)) for side in image.size]
        token_count = math.prod(grid_size) + extra_token_count
        multiply_adds = token_count * (weights_per_block + 2 * token_count * feature_dim)
        total += 2 * multiply_adds * config["num_hidden_layers"]
    return total

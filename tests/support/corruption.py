"""Corrupt files, for the tests of input checks."""

import struct
import zlib

import numpy as np

from tests.support.images import encode_image, make_noise_image


def encode_png_with_declared_size(width, height):
    """Returns a small PNG whose valid header declares this size."""
    content = encode_image(make_noise_image(0))
    chunk = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + content[33:]


def corrupt_bytes(content, seed):
    """Returns `content` with one to three bytes replaced by others from it."""
    rng = np.random.default_rng(seed)
    corrupted = np.frombuffer(content, np.uint8).copy()
    indices = rng.integers(len(corrupted), size=rng.integers(1, 4))
    corrupted[indices] = rng.choice(corrupted, len(indices))
    return corrupted.tobytes()

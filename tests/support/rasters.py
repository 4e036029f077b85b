"""Encoders for the images that Pillow cannot write."""

import io

import imagecodecs
import numpy as np
import tifffile


def encode_16_bit_png(samples):
    return bytes(imagecodecs.png_encode(np.ascontiguousarray(np.round(samples), np.uint16)))


def encode_tiff(samples, **options):
    """By default, three bands are RGB, and any other number is gray with extra bands."""
    band_count = np.atleast_3d(samples).shape[2]
    options.setdefault("photometric", "rgb" if band_count == 3 else "minisblack")
    if band_count > 1:
        options.setdefault("planarconfig", "contig")
    if options.get("planarconfig") == "separate":
        samples = np.moveaxis(samples, 2, 0)
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()

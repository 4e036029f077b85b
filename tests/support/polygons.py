"""Polygon rasterizers, as the tools that read wsseg's polygons implement them."""

import cv2
import numpy as np
import pycocotools.mask


def rasterize_by_truncation(vertices, shape):
    """Returns a uint8 mask of `shape`, as Ultralytics computes it from x, y `vertices`."""
    return cv2.fillPoly(np.zeros(shape, np.uint8), [vertices.astype(np.int32)], 1)


def rasterize_with_pycocotools(vertices, shape):
    """Returns a uint8 mask of `shape`, as the COCO API computes it from x, y `vertices`."""
    (rle,) = pycocotools.mask.frPyObjects([vertices.ravel().tolist()], *shape)
    return pycocotools.mask.decode(rle)

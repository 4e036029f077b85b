"""A model of CVAT's "Segmentation mask 1.1" import and export, from reading its source."""

import cv2
import numpy as np

from tests.support.polygons import rasterize_with_pycocotools


def simulate_polygon_round_trip(labels, object_ids, corrections=()):
    """Returns the exported labels after an import with "Convert masks to polygons".

    Every contour of an object becomes a filled polygon. The polygons of one object are grouped if
    there are several, and groups are painted last. `corrections` are the (label, boolean mask)
    shapes that the user adds.
    """
    ungrouped_shapes = []
    grouped_shapes = []
    for object_id in np.unique(object_ids[object_ids > 0]):
        mask = object_ids == object_id
        contours, _ = cv2.findContours(np.uint8(mask), cv2.RETR_TREE, cv2.CHAIN_APPROX_TC89_KCOS)
        polygon_masks = [
            rasterize_with_pycocotools(contour, labels.shape) > 0
            for contour in contours
            if len(contour) > 2
        ]
        shapes = [(labels[mask][0], polygon) for polygon in polygon_masks if polygon.any()]
        (grouped_shapes if len(shapes) > 1 else ungrouped_shapes).extend(shapes)
    exported = np.zeros_like(labels)
    for label, mask in [*ungrouped_shapes, *corrections, *grouped_shapes]:
        exported[mask] = label
    return exported

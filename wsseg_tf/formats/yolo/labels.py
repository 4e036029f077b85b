"""YOLO's label files: one line per object, with coordinates as fractions of the image's size."""

import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.core.limits import TABLE_LIMIT
from wsseg_tf.core.text import read_text
from wsseg_tf.formats.image_annotations import ImageAnnotation
from wsseg_tf.formats.shapes import Polygon, Shape, compute_box_vertices
from wsseg_tf.formats.sidecars import SidecarType

LABEL_FILE = SidecarType(".txt", re.compile(r"\A\s*\d+(\.0*)?([ \t]+-?\d*[.,]?\d[\d.,eE+-]*){4}"))

# Objects may extend past the image by this fraction of its size. Pixel coordinates exceed it.
_COORDINATE_TOLERANCE = 0.5


@dataclasses.dataclass(frozen=True)
class LabelSchema:
    """What the numbers in a label file mean.

    Attributes:
        class_names: The name of each class index.
        has_keypoints: Whether each line is a box followed by keypoints, as in a pose dataset.
    """

    class_names: Mapping[int, str]
    has_keypoints: bool = False

    def read_label_file(self, path: Path) -> ImageAnnotation:
        """Reads the boxes and polygons of one image. An empty file has none.

        Raises:
            DatasetError: If a line is invalid.
            StorageError: If the file is too large, or is not Unicode text.
        """
        shapes = []
        for number, line in enumerate(read_text(path, TABLE_LIMIT).splitlines(), start=1):
            try:
                if fields := line.split():
                    shapes.append(self._parse_line(fields))
            except ValueError as error:
                raise DatasetError(f"{path}, line {number}: {error}.") from error
        return ImageAnnotation((path.name,), shapes=tuple(shapes))

    def _parse_line(self, fields: list[str]) -> Shape:
        class_index, *values = map(float, fields)
        if class_index not in self.class_names:
            raise ValueError(
                f"the class index {fields[0]} is not among the {len(self.class_names)} named ones"
            )
        # A fifth value is the confidence of a predicted box.
        is_box = len(values) in (4, 5) or (self.has_keypoints and len(values) > 4)
        if not is_box and (len(values) < 6 or len(values) % 2):
            raise ValueError(f"{len(values)} coordinates are neither a box nor a polygon")
        coordinates = np.array(values[:4] if is_box else values)
        if not (np.abs(coordinates - 0.5) <= 0.5 + _COORDINATE_TOLERANCE).all():
            raise ValueError("the coordinates must be fractions of the image's size, from 0 to 1")
        vertices = coordinates.reshape(-1, 2)
        if is_box:
            center, extent = vertices
            vertices = compute_box_vertices(*(center - extent / 2), *(center + extent / 2))
        polygon = Polygon(vertices, is_normalized=True)
        return Shape(self.class_names[int(class_index)], polygon, is_box)

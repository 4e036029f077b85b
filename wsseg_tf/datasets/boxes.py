"""Bounding boxes, both predicted and ground truth."""

import dataclasses
import math


@dataclasses.dataclass(frozen=True)
class Box:
    """The bounding box of one object.

    Attributes:
        class_name: The object's class.
        xyxy: Left, top, right and bottom, in pixels from the top left corner of the displayed
            image. The box of the first pixel alone is (0, 0, 1, 1).
        score: The confidence of a predicted box.
        difficult: Whether evaluation ignores this ground-truth box, as in PASCAL VOC.

    Raises:
        ValueError: If `xyxy` is not four finite numbers, or `score` is not finite.
    """

    class_name: str
    xyxy: tuple[float, ...]
    score: float = 1.0
    difficult: bool = False

    def __post_init__(self) -> None:
        if len(self.xyxy) != 4 or not all(map(math.isfinite, (*self.xyxy, self.score))):
            raise ValueError("a box needs four finite coordinates and a finite score")

"""Class-agnostic masks from clicks and boxes."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from wsseg_tf.inference.predictor import check_rgb_image
from wsseg_tf.models.sam.image_encoder import ImageEmbedding
from wsseg_tf.models.sam.model import Sam
from wsseg_tf.models.sam.prompt_encoder import PointLabel

# SAM 2's test of whether the mask for an unambiguous prompt can be used.
_STABILITY_OFFSET = 0.05
_MIN_STABILITY = 0.98

_Point = tuple[float, float]


class SamPrediction(NamedTuple):
    """The masks of one prompt, by descending predicted IoU.

    Attributes:
        masks: bool [masks, height, width], at the size of the image.
        predicted_iou: float32 [masks], SAM's estimate of each mask's quality.
        logits: float32 [masks, size, size] at low resolution. One can be the next `mask_logits`.
    """

    masks: np.ndarray
    predicted_iou: np.ndarray
    logits: np.ndarray


class SamPredictor:
    """Holds one image's embedding, so that each prompt runs only the mask decoder.

        predictor = SamPredictor(Sam.load(checkpoint_directory, input_size=512))
        predictor.set_image(image)
        mask = predictor.predict(positive_points=[(120, 80)], multimask_output=True).masks[0]

    A predictor is cheap to create and is not thread-safe. Threads may share one `Sam`.
    """

    def __init__(self, sam: Sam) -> None:
        """Creates a predictor without an image."""
        self._sam = sam
        self._state: tuple[tuple[int, int], ImageEmbedding] | None = None

    def set_image(self, image: np.ndarray, embedding: ImageEmbedding | None = None) -> None:
        """Computes the embedding of an image, for `predict`.

        Args:
            image: uint8 RGB [height, width, 3], of any size.
            embedding: Its embedding, if that is stored. The image encoder is then not run.

        Raises:
            ValueError: If `image` has another dtype or shape.
        """
        self._state = None
        check_rgb_image(image)
        height, width = image.shape[:2]
        self._state = ((width, height), embedding or self._sam.encode_image(image))

    def predict(
        self,
        positive_points: Sequence[_Point] = (),
        negative_points: Sequence[_Point] = (),
        box: tuple[float, float, float, float] | None = None,
        mask_logits: np.ndarray | None = None,
        multimask_output: bool = False,
    ) -> SamPrediction:
        """Predicts the object that a prompt selects in the current image.

        Args:
            positive_points: Pixels (x, y) on the object.
            negative_points: Pixels (x, y) that are not on it.
            box: Its left, top, right and bottom, in pixels.
            mask_logits: One of the `logits` of an earlier prediction, to refine.
            multimask_output: Return three alternatives instead of one mask. This suits an ambiguous
                prompt, such as a single point.

        Returns:
            The masks, with their scores.

        Raises:
            RuntimeError: If no image is set.
            ValueError: If there is neither a point nor a box.
        """
        image_size, embedding = self._get_state()
        points = [*positive_points, *negative_points]
        labels = [PointLabel.POSITIVE] * len(positive_points)
        labels += [PointLabel.NEGATIVE] * len(negative_points)
        if box is not None:
            points += [box[:2], box[2:]]
            labels += [PointLabel.TOP_LEFT, PointLabel.BOTTOM_RIGHT]
        if not points:
            raise ValueError("A prompt needs positive_points, negative_points or box.")
        outputs = self._sam.decode_prompts(
            embedding,
            np.divide([points], image_size, dtype=np.float32),
            np.array([labels], np.int32),
            None if mask_logits is None else mask_logits[None],
        )
        logits, predicted_iou = (output[0].numpy() for output in outputs)

        indices = 1 + np.argsort(-predicted_iou[1:])
        if not multimask_output:
            indices = np.array([0]) if _is_stable(logits[0]) else indices[:1]
        masks = np.stack([cv2.resize(logits[index], image_size) > 0 for index in indices])
        return SamPrediction(masks, predicted_iou[indices], logits[indices])

    def get_embedding(self) -> ImageEmbedding:
        """Returns the embedding of the current image.

        Raises:
            RuntimeError: If no image is set.
        """
        _, embedding = self._get_state()
        return embedding

    def _get_state(self) -> tuple[tuple[int, int], ImageEmbedding]:
        if self._state is None:
            raise RuntimeError("No image is set. Call set_image first.")
        return self._state


def _is_stable(logits: np.ndarray) -> bool:
    """Returns whether the mask's area hardly depends on the threshold."""
    inner_area = np.count_nonzero(logits > _STABILITY_OFFSET)
    outer_area = np.count_nonzero(logits > -_STABILITY_OFFSET)
    return bool(inner_area >= _MIN_STABILITY * outer_area)

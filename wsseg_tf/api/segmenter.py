"""`Segmenter`: single-image inference with a trained model."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from wsseg_tf.artifacts.mask_file import save_mask
from wsseg_tf.datasets.images import load_rgb_array
from wsseg_tf.pipelines.finished_run import FinishedRun
from wsseg_tf.pipelines.model import Model


@dataclasses.dataclass(frozen=True, eq=False)
class Segmentation:
    """The result for one image, at its size after EXIF orientation.

    Attributes:
        classes: The name of each label, `background` first.
        labels: uint8 [height, width], indices into `classes`.
        confidence: float32 [height, width], the probability of each pixel's label.
        presence: For each class but the background, the probability that it is in the image.
    """

    classes: tuple[str, ...]
    labels: np.ndarray
    confidence: np.ndarray
    presence: dict[str, float]

    def save(self, path: str | Path) -> None:
        """Writes `labels` as a palette PNG.

        Args:
            path: A `.png` path. An existing file is replaced only if it is an unedited wsseg mask.

        Raises:
            ParameterError: If `path` has another extension.
            OutputExistsError: If `path` is any other file, such as an image or an edited mask.
        """
        save_mask(Path(path).expanduser(), self.labels)


class Segmenter:
    """Segments images of any size. Several threads may call it at the same time.

    Attributes:
        classes: The name of each label, `background` first.
    """

    def __init__(self, model: Model) -> None:
        """Use `load` to create one."""
        self.classes = model.classes
        self._model = model

    @classmethod
    def load(cls, run: str | Path, settings: Mapping[str, object] | None = None) -> Self:
        """Loads a model. It needs no other file and no network connection.

        Args:
            run: A directory that `train` wrote.
            settings: Overrides of prediction-time settings, such as `{"crf.passes": 0}`.

        Returns:
            The segmenter.

        Raises:
            ArtifactError: If `run` is not a finished run.
            RecipeError: If a setting is invalid, or is fixed by training.
            CheckpointError: If the run's weights are corrupt.
        """
        return cls(FinishedRun.open(run, settings).load_model())

    def __call__(self, image: str | os.PathLike[str] | Image.Image | np.ndarray) -> Segmentation:
        """Segments one image.

        Args:
            image: A path, a PIL image, or an array of integers or floats: [height, width] in
                grayscale, or [height, width, channels] in grayscale, RGB or RGBA. With the setting
                `images.bands`, it may have any number of channels.

        Returns:
            The mask and its scores.

        Raises:
            DatasetError: If the image is corrupt or too large, or lacks one of `images.bands`.
            ParameterError: If the array has another dtype or shape.
        """
        predictor = self._model.create_predictor()
        predictor.set_image(load_rgb_array(image, self._model.recipe.images.bands))
        prediction = predictor.predict()
        presence = dict(zip(self.classes[1:], prediction.presence.tolist(), strict=True))
        return Segmentation(self.classes, prediction.labels, prediction.confidence, presence)

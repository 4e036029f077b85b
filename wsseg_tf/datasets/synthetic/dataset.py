"""Writes synthetic scenes as datasets, in the layout of a user's own."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from wsseg_tf.core.errors import OutputExistsError
from wsseg_tf.core.files import stage_outputs, write_atomically
from wsseg_tf.datasets.classes import BACKGROUND
from wsseg_tf.datasets.discovery import GROUND_TRUTH_DIRECTORY
from wsseg_tf.datasets.labels import find_present_labels
from wsseg_tf.datasets.masks import encode_mask, write_classes
from wsseg_tf.datasets.synthetic.objects import OBJECT_SAMPLERS
from wsseg_tf.datasets.synthetic.rendering import render_scene

_MARKER_FILE = ".wsseg-scenes"
_CLASSES = (BACKGROUND, *OBJECT_SAMPLERS)
_DEMO_TRAIN_COUNT = 240
_DEMO_VAL_COUNT = 60


def write_demo_datasets(directory: Path) -> tuple[Path, Path]:
    """Writes the demo's training and validation datasets, unless an earlier call has.

    Args:
        directory: Receives the subdirectories `train` and `val`.

    Returns:
        The training directory, which has only tags, and the validation directory, which also has
        ground-truth masks.

    Raises:
        OutputExistsError: If one of them exists and was not written by `write_scenes`.
    """
    train_directory = directory / "train"
    val_directory = directory / "val"
    write_scenes(train_directory, _DEMO_TRAIN_COUNT, seed=0, with_masks=False)
    write_scenes(val_directory, _DEMO_VAL_COUNT, seed=1, with_masks=True)
    return train_directory, val_directory


def write_scenes(directory: Path, count: int, seed: int, with_masks: bool) -> None:
    """Writes a dataset of synthetic scenes atomically, unless an earlier call has.

    Args:
        directory: Receives `images/` and `tags.csv`.
        count: The number of scenes.
        seed: Scene n depends only on this and on n.
        with_masks: Also write ground-truth masks.

    Raises:
        OutputExistsError: If `directory` exists and was not written by this function.
    """
    if (directory / _MARKER_FILE).exists():
        return
    if directory.exists():
        raise OutputExistsError(
            f"{directory} exists, and is not wsseg's.", hint="Choose another `out`."
        )
    with stage_outputs(directory.parent) as staging_directory:
        _write_files(staging_directory / directory.name, count, seed, with_masks)


def _write_files(directory: Path, count: int, seed: int, with_masks: bool) -> None:
    mask_directory = directory / GROUND_TRUTH_DIRECTORY
    rows = ["image,tags"]
    for index in range(count):
        image, labels = render_scene(np.random.default_rng([seed, index]))
        stem = f"scene_{index:03}"
        jpeg = io.BytesIO()
        Image.fromarray(image).save(jpeg, "JPEG", quality=92)
        write_atomically(directory / "images" / f"{stem}.jpg", jpeg.getvalue())
        tags = [_CLASSES[label] for label in find_present_labels(labels) if label != 0]
        rows.append(f"{stem}.jpg,{';'.join(tags)}")
        if with_masks:
            write_atomically(mask_directory / f"{stem}.png", encode_mask(labels))
    if with_masks:
        write_classes(mask_directory, _CLASSES)
    write_atomically(directory / "tags.csv", "\n".join(rows) + "\n")
    write_atomically(directory / _MARKER_FILE, "")

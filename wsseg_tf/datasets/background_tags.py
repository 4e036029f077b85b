"""Tags that mean that none of the classes is in the image, such as `No Finding`."""

import collections
import dataclasses
import functools
import re
from collections.abc import Iterable, Sequence, Set

import numpy as np

from wsseg_tf.core.errors import ParameterError, suggest_match
from wsseg_tf.datasets.boxes import Box
from wsseg_tf.datasets.classes import BACKGROUND, normalize_name
from wsseg_tf.datasets.labels import build_label_table
from wsseg_tf.datasets.records import BoxReader, MaskReader, MaskSet, RawDataset

# Both patterns match words that are separated by single spaces.
_CERTAIN_BACKGROUND = re.compile(
    r"no ?(finding|label|tag|class|object|defect|annotation|detection)s?"
    r"|no (anomal|abnormalit)(y|ies)|defect ?free|none|nothing|null|background"
)
_POSSIBLE_BACKGROUND = re.compile(
    r"good|normal|ok|okay|pass|neg|negatives?|clean|empty|blank|bg|backgrounds|others?|unknown"
    r"|un(labell?ed|tagged|classified|damaged)|intact|absent|free|0|no|false|n a|na|nan"
    r"|(no|non|not|without) .+|no(tumou?r|crack|damage|disease|fire)s?|non(defect|crack).*"
    r"|(.+ )?healthy( .+)?|.+ free|gut|gesund|keine?|sain|aucune?|sano|ninguno"
)


def is_certain_background(tag: str) -> bool:
    """Returns whether `tag` cannot be the name of a class."""
    return _CERTAIN_BACKGROUND.fullmatch(_split_words(tag)) is not None


def remove_background_tags(
    dataset: RawDataset, background_tags: Sequence[str], class_tags: Sequence[str]
) -> tuple[RawDataset, list[str]]:
    """Removes the tags that mean the background, and reports those that may.

    Args:
        dataset: The dataset as it was read.
        background_tags: Tags to remove. They become the background in the ground truth too.
        class_tags: Tags to keep without a warning, whatever their names suggest.

    Returns:
        The dataset without those tags, and a warning for each decision that the user did not make.

    Raises:
        ParameterError: If a tag is in both lists.
    """
    removed_names = set(map(normalize_name, background_tags))
    kept_names = set(map(normalize_name, class_tags))
    for name in sorted(removed_names & kept_names):
        raise ParameterError(
            f"'{name}' cannot be both the background and a class.",
            hint="Remove it from `background_tags` or from `class_tags`.",
        )
    spellings = {normalize_name(tag): tag for tag in _list_distinct_tags(dataset)}
    name_sets = [set(map(normalize_name, image.tags)) for image in dataset.images]
    image_counts = collections.Counter(name for names in name_sets for name in names)
    warnings = [
        f"--background_tags names '{name}', which no image has. {suggest_match(name, spellings)}"
        for name in sorted(removed_names - spellings.keys())
    ]
    for name in sorted(spellings.keys() - removed_names - kept_names - {BACKGROUND}):
        subject = f"The tag '{spellings[name]}', on {image_counts[name]} of the images,"
        argument = _quote_argument(spellings[name])
        if is_certain_background(name):
            removed_names.add(name)
            warnings.append(
                f"{subject} is read as the background. Pass --background_tags={argument} to"
                f" confirm that, or --class_tags={argument} if it is a class."
            )
        elif _may_be_background(name, name_sets):
            warnings.append(
                f"{subject} is read as a class. Pass --background_tags={argument} if it means that"
                f" nothing is there to segment, or --class_tags={argument} to confirm the class."
            )
    return _remove_classes(dataset, removed_names), warnings


def _list_distinct_tags(dataset: RawDataset) -> list[str]:
    return sorted({tag for image in dataset.images for tag in image.tags})


def _split_words(tag: str) -> str:
    return " ".join(re.split(r"[\W_]+", normalize_name(tag))).strip()


def _quote_argument(tag: str) -> str:
    """Double quotes work in POSIX shells and on Windows."""
    return tag if re.fullmatch(r"[\w./-]+", tag) else f'"{tag}"'


def _may_be_background(name: str, name_sets: Iterable[Set[str]]) -> bool:
    """A tag that mostly accompanies other tags is a class, whatever its name."""
    if not _POSSIBLE_BACKGROUND.fullmatch(_split_words(name)):
        return False
    is_only_tag = [len(names) == 1 for names in name_sets if name in names]
    return 2 * sum(is_only_tag) >= len(is_only_tag)


def _remove_classes(dataset: RawDataset, names: Set[str]) -> RawDataset:
    if not names:
        return dataset
    images = tuple(
        dataclasses.replace(
            image, tags=tuple(tag for tag in image.tags if normalize_name(tag) not in names)
        )
        for image in dataset.images
    )
    boxes: dict[str, BoxReader] = {
        name: functools.partial(_read_other_boxes, read, names)
        for name, read in dataset.boxes.items()
    }
    ground_truth = dataset.ground_truth and _remove_mask_classes(dataset.ground_truth, names)
    return dataclasses.replace(dataset, images=images, ground_truth=ground_truth, boxes=boxes)


def _read_other_boxes(read: BoxReader, names: Set[str]) -> list[Box]:
    return [box for box in read() if normalize_name(box.class_name) not in names]


def _remove_mask_classes(masks: MaskSet, names: Set[str]) -> MaskSet:
    foreground = [name for name in masks.classes[1:] if normalize_name(name) not in names]
    classes = (masks.classes[0], *foreground)
    if classes == masks.classes:
        return masks
    table = build_label_table(masks.classes, classes, missing=0)
    readers = {
        name: functools.partial(_read_remapped_mask, read, table)
        for name, read in masks.masks.items()
    }
    return MaskSet(classes, readers)


def _read_remapped_mask(read: MaskReader, table: np.ndarray) -> np.ndarray:
    return np.asarray(table[read()])

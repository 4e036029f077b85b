"""The class list: how names are compared, and how tags become class indices."""

import collections
import re
import unicodedata
from collections.abc import Iterable, Sequence

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.records import ImageFile

BACKGROUND = "background"
# The label of pixels that losses and metrics ignore.
IGNORE_INDEX = 255
# What is left of a uint8 mask's values beside the background and `IGNORE_INDEX`.
MAX_CLASS_COUNT = 254

_INVISIBLE_CHARACTER = re.compile(r"[\x00-\x1f\x7f\u200b\ufeff]")


def normalize_name(text: str) -> str:
    """Returns `text` in NFKC, case-folded and with collapsed whitespace, for comparing names."""
    return _collapse_whitespace(unicodedata.normalize("NFKC", text).casefold())


def check_class_count(count: int) -> None:
    """Raises `DatasetError` if `count` classes and the background do not fit in a uint8 mask."""
    if count > MAX_CLASS_COUNT:
        raise DatasetError(
            f"There are {count} classes, but a mask can hold {MAX_CLASS_COUNT} beside the"
            " background.",
            hint="Merge or drop the rarest.",
        )


def collect_classes(images: Iterable[ImageFile]) -> tuple[str, ...]:
    """Derives the class list from tags.

    Args:
        images: Their tags are one class where `normalize_name` makes them equal.

    Returns:
        `BACKGROUND`, then the other classes in alphabetical order. A class has its normalized
        spelling if some tag does, and otherwise its most frequent one.

    Raises:
        DatasetError: If there are more than `MAX_CLASS_COUNT` classes.
    """
    spellings: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for image in images:
        for tag in image.tags:
            spelling = _collapse_whitespace(unicodedata.normalize("NFC", tag))
            spellings[normalize_name(tag)][spelling] += 1
    spellings.pop(BACKGROUND, None)
    spellings.pop("", None)
    check_class_count(len(spellings))
    return (BACKGROUND, *(_select_spelling(name, spellings[name]) for name in sorted(spellings)))


def deduplicate_classes(names: Iterable[str]) -> tuple[str, ...]:
    """Returns the background, then each class in `names` once, in order, in its last spelling."""
    spellings = {normalize_name(name): name for name in (BACKGROUND, *names)}
    return tuple(spellings.values())


def build_class_index(classes: Sequence[str]) -> dict[str, int]:
    """Returns the index of each of `classes`, by normalized name."""
    return {normalize_name(name): index for index, name in enumerate(classes)}


def compute_tag_indices(images: Iterable[ImageFile], classes: Sequence[str]) -> list[list[int]]:
    """Converts tags from names to indices.

    Args:
        images: The tagged images.
        classes: A class list that has all of their tags, such as that of `collect_classes`.

    Returns:
        For each image, its distinct tags as ascending indices into `classes`. The background and
        blank tags are omitted.
    """
    class_index = {"": 0} | build_class_index(classes)
    tag_indices = []
    for image in images:
        indices = {class_index[normalize_name(tag)] for tag in image.tags}
        tag_indices.append(sorted(indices - {0}))
    return tag_indices


def _collapse_whitespace(text: str) -> str:
    """Control characters and zero-width spaces are invisible, so they count as whitespace."""
    return " ".join(_INVISIBLE_CHARACTER.sub(" ", text).split())


def _select_spelling(normalized_name: str, counts: collections.Counter[str]) -> str:
    if normalized_name in counts:
        return normalized_name
    # Sorted, so that a tie does not depend on the order of the images.
    return max(sorted(counts), key=counts.__getitem__)

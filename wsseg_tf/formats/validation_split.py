"""A deterministic, stratified split of a dataset into training and validation images."""

import collections
from collections.abc import Collection, Mapping, Sequence

TRAIN_SPLIT = "train"
VALIDATION_SPLIT = "val"

_VALIDATION_FRACTION = 0.2
# A class with fewer distinct images is rare: a fifth of them is less than one image.
_MIN_IMAGE_COUNT = 5
_BACKGROUND_LABEL = 0


def assign_splits(digests: Sequence[str], labels: Sequence[Collection[int]]) -> list[str]:
    """Assigns about a fifth of the images of each class to validation.

    Images with the same digest get the same split. Every class keeps at least half of its images
    in training, and a rare class keeps all. If that leaves no object to validate on, one image is
    used whose classes all occur in another. Neither names nor order affect the result.

    Args:
        digests: The hash of each image's pixels.
        labels: The foreground labels of each image.

    Returns:
        `TRAIN_SPLIT` or `VALIDATION_SPLIT` for each image. All are `TRAIN_SPLIT` if any other
        assignment would remove a class from training, or have no object in validation.
    """
    labels_by_digest: dict[str, set[int]] = {digest: set() for digest in sorted(digests)}
    for digest, image_labels in zip(digests, labels, strict=True):
        labels_by_digest[digest].update(image_labels)
    digests_by_label = collections.defaultdict(list)
    for digest, image_labels in labels_by_digest.items():
        for label in image_labels or {_BACKGROUND_LABEL}:
            digests_by_label[label].append(digest)

    selected = _select_stratified(labels_by_digest, digests_by_label)
    if not any(labels_by_digest[digest] for digest in selected):
        selected = _select_one_image(labels_by_digest, digests_by_label)
    return [VALIDATION_SPLIT if digest in selected else TRAIN_SPLIT for digest in digests]


def _select_stratified(
    labels_by_digest: Mapping[str, set[int]], digests_by_label: Mapping[int, list[str]]
) -> set[str]:
    """The rarest class is assigned first, because its images also count for the common ones."""
    image_counts = {label: len(digests) for label, digests in digests_by_label.items()}
    max_counts = {
        label: count // 2 if count >= _MIN_IMAGE_COUNT else 0
        for label, count in image_counts.items()
    }
    selected: set[str] = set()
    selected_counts: collections.Counter[int] = collections.Counter()
    for label in sorted(image_counts, key=lambda label: (image_counts[label], label)):
        for digest in digests_by_label[label]:
            if selected_counts[label] >= round(_VALIDATION_FRACTION * image_counts[label]):
                break
            image_labels = labels_by_digest[digest] or {_BACKGROUND_LABEL}
            is_allowed = all(selected_counts[other] < max_counts[other] for other in image_labels)
            if is_allowed and digest not in selected:
                selected.add(digest)
                selected_counts.update(image_labels)
    return selected


def _select_one_image(
    labels_by_digest: Mapping[str, set[int]], digests_by_label: Mapping[int, list[str]]
) -> set[str]:
    """Selects the image whose rarest class is the most common, unless that class has no other."""
    min_image_counts = {
        digest: min(len(digests_by_label[label]) for label in image_labels)
        for digest, image_labels in labels_by_digest.items()
        if image_labels
    }
    if max(min_image_counts.values(), default=0) < 2:
        return set()
    return {max(min_image_counts, key=min_image_counts.__getitem__)}

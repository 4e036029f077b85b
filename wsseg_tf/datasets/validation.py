"""Checks every image before a long computation starts, and reports all errors at once."""

import collections
import dataclasses
import functools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from wsseg_tf.core.errors import DatasetError, StorageError, UserError, format_error_list
from wsseg_tf.core.fingerprints import compute_digest
from wsseg_tf.core.parallel import parallel_map
from wsseg_tf.core.progress import track_phase, update_progress
from wsseg_tf.datasets.bands import format_unused_bands_note
from wsseg_tf.datasets.classes import collect_classes, compute_tag_indices
from wsseg_tf.datasets.images import inspect_image
from wsseg_tf.datasets.masks import derive_mask_names
from wsseg_tf.datasets.records import ImageFile, RawDataset
from wsseg_tf.datasets.shards import ImageShards, ValidatedImage
from wsseg_tf.datasets.tag_warnings import collect_class_warnings, collect_spelling_notes

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class TaggedDataset:
    """A dataset that is ready for training.

    Attributes:
        classes: The class names, starting with the background.
        images: Images that all decode, with their tags as indices into `classes`.
        notes: Warnings for the user, such as a list of skipped images.
    """

    classes: tuple[str, ...]
    images: ImageShards
    notes: tuple[str, ...]

    @property
    def tag_count(self) -> int:
        """The number of classes without the background."""
        return len(self.classes) - 1

    @functools.cached_property
    def class_warnings(self) -> dict[int, list[str]]:
        """The result of `collect_class_warnings`. These warnings are not in `notes`."""
        return collect_class_warnings(self.classes, [image.tags for image in self.images.images])

    @property
    def tag_counts(self) -> dict[str, int]:
        """The number of images that have each tag, by class name."""
        counts = collections.Counter(tag for image in self.images.images for tag in image.tags)
        return {name: counts[tag] for tag, name in enumerate(self.classes[1:], start=1)}


def validate_dataset(dataset: RawDataset, skip_bad: bool) -> TaggedDataset:
    """Validates a tagged dataset, and logs its classes and every warning that its tags determine.

    Args:
        dataset: The dataset as it was read.
        skip_bad: Omit missing and corrupt images instead of raising.

    Returns:
        The valid images in shards, and the classes that their tags name.

    Raises:
        DatasetError: If `select_valid_images` fails, there are no classes or too many, or two
            images would share a mask file.
    """
    collect_classes(dataset.images)  # Rejects too many classes before any image is read.
    images, skip_notes = select_valid_images(dataset, skip_bad)
    derive_mask_names([image.name for image in images])  # Rejects colliding mask names.
    files = [image.file for image in images]
    classes = collect_classes(files)
    if len(classes) == 1:
        raise DatasetError("No image has a tag, so there is no class to train on.")
    tagged_images = [
        dataclasses.replace(image, tags=tags)
        for image, tags in zip(images, compute_tag_indices(files, classes), strict=True)
    ]
    tagged_dataset = TaggedDataset(
        classes, ImageShards.partition(tagged_images), (*dataset.notes, *skip_notes)
    )
    counts = ", ".join(f"{name} {count}" for name, count in tagged_dataset.tag_counts.items())
    _log.info("%d images, %d classes: %s", len(images), tagged_dataset.tag_count, counts)
    new_notes = collect_spelling_notes(tagged_dataset.tag_counts) + format_unused_bands_note(images)
    for note in (*dataset.notes, *new_notes):
        _log.warning("%s", note)
    _log_class_warnings(tagged_dataset)
    return dataclasses.replace(tagged_dataset, notes=(*tagged_dataset.notes, *new_notes))


def select_valid_images(
    dataset: RawDataset, skip_bad: bool
) -> tuple[list[ValidatedImage], tuple[str, ...]]:
    """Validates a dataset's images, whatever their tags.

    Args:
        dataset: The dataset as it was read.
        skip_bad: Omit missing and corrupt images instead of raising.

    Returns:
        The valid images in order, and the notes of `skip_or_raise`.

    Raises:
        DatasetError: If no image is valid, or one is invalid and `skip_bad` is False.
    """
    images, errors = validate_images(dataset)
    return images, skip_or_raise([*dataset.errors, *errors.values()], skip_bad)


def validate_images(dataset: RawDataset) -> tuple[list[ValidatedImage], dict[str, str]]:
    """Reads, hashes and decodes every image of `dataset`, in parallel.

    Returns:
        The valid images in order and without tag indices, and the others' error messages by name.

    Raises:
        DatasetError: If no image is valid.
    """
    images = []
    errors = {}
    with track_phase("Checking images", len(dataset.images)):
        outcomes = _map_catching_errors(_validate_image, dataset.images)
        for file, outcome in zip(dataset.images, outcomes, strict=True):
            if isinstance(outcome, _Failure):
                errors[file.name] = outcome.message
            else:
                images.append(outcome)
    if not images:
        raise DatasetError("No image can be used:", details=[*dataset.errors, *errors.values()])
    return images, errors


def skip_or_raise(errors: Sequence[str], skip_bad: bool) -> tuple[str, ...]:
    """Applies the `skip_bad` policy.

    Args:
        errors: One message per missing or corrupt image.
        skip_bad: Log a warning instead of raising.

    Returns:
        One note that lists the skipped images, or none if `errors` is empty.

    Raises:
        DatasetError: If there are errors and `skip_bad` is False.
    """
    if not errors:
        return ()
    if not skip_bad:
        raise DatasetError(
            f"{len(errors)} of the images cannot be used.",
            hint="Fix them, or pass `skip_bad=True`:",
            details=errors,
        )
    note = format_error_list(f"{len(errors)} of the images were skipped:", errors)
    _log.warning("%s", note)
    return (note,)


def map_collecting_errors(
    function: Callable[[_Item], _Result], items: Iterable[_Item], heading: str
) -> Iterator[_Result]:
    """Maps in parallel, and defers each item's `UserError` so that all are reported together.

    It calls `update_progress` once per item.

    Args:
        function: Runs on worker threads.
        items: Its arguments.
        heading: What follows the error count in the message: "of the masks cannot be scored:".

    Yields:
        The result of each item that succeeds, in order.

    Raises:
        DatasetError: After the last item, if any failed. It has one detail per failure.
    """
    errors = []
    for outcome in _map_catching_errors(function, items):
        if isinstance(outcome, _Failure):
            errors.append(outcome.message)
        else:
            yield outcome
    if errors:
        raise DatasetError(f"{len(errors)} {heading}", details=errors)


def _log_class_warnings(dataset: TaggedDataset) -> None:
    lines = [
        f"{dataset.classes[tag]}: {' '.join(warnings)}"
        for tag, warnings in dataset.class_warnings.items()
        if warnings
    ]
    if lines:
        heading = f"The tags may not suffice to localize {len(lines)} of the classes:"
        _log.warning("%s", format_error_list(heading, lines))


@dataclasses.dataclass(frozen=True)
class _Failure:
    """The text of a `UserError`. The exception's traceback would keep decoded images alive."""

    message: str


def _map_catching_errors(
    function: Callable[[_Item], _Result], items: Iterable[_Item]
) -> Iterator[_Result | _Failure]:
    for outcome in parallel_map(functools.partial(_call_catching_errors, function), items):
        update_progress()
        yield outcome


def _call_catching_errors(function: Callable[[_Item], _Result], item: _Item) -> _Result | _Failure:
    try:
        return function(item)
    except UserError as error:
        return _Failure(str(error))


def _validate_image(file: ImageFile) -> ValidatedImage:
    try:
        content = file.read()
    except OSError as error:
        raise DatasetError(f"{file.name}: {error.strerror}.") from error
    except StorageError as error:
        # `SizeLimit` starts its message with the file's path, which must not reach the report.
        raise DatasetError(f"{file.name}: {error.message.rpartition(': ')[2]}") from error
    size, has_unused_bands = inspect_image(content, file.name)
    return ValidatedImage(file, compute_digest(content), size, has_unused_bands=has_unused_bands)

"""Label Studio's JSON and JSON-MIN exports of an image project."""

import collections
import re
import urllib.parse
from collections.abc import Mapping, Sequence
from pathlib import Path

from wsseg_tf.core.errors import DatasetError, ParameterError, UserError, suggest_match
from wsseg_tf.datasets.classes import normalize_name
from wsseg_tf.datasets.records import RawDataset
from wsseg_tf.formats.annotated_dataset import read_listed_images
from wsseg_tf.formats.annotation_files import (
    list_visible_entries,
    match_header,
    read_json,
    translate_field_errors,
)
from wsseg_tf.formats.annotation_paths import select_split
from wsseg_tf.formats.image_annotations import AnnotationSet, ImageAnnotation
from wsseg_tf.formats.interface import DatasetFormat, ReadOptions
from wsseg_tf.formats.label_studio_results import (
    is_region,
    parse_choices,
    parse_image_size,
    parse_regions,
)
from wsseg_tf.formats.label_studio_tasks import Submission, parse_tasks

_HEADER = re.compile(
    r'\A\s*\[\s*\{.*("(was_cancelled|annotation_id|annotator|from_name|original_width)"\s*:'
    r'|"(result|rle)"\s*:\s*\[|"data"\s*:\s*\{|/data\\?/(upload|local-files))',
    re.DOTALL,
)
# An upload is stored under its project's id, with eight random hexadecimal digits as a prefix.
_UPLOAD_PATH = re.compile(r".*/upload/(?:\d+/)?((?:[0-9a-f]{8}-)?([^/]+))")
# Detection reads the headers of at most this many JSON files in a directory.
_MAX_HEADER_COUNT = 20


def is_label_studio_export(path: Path) -> bool:
    """Returns whether `path` is an export, or a directory that directly holds one."""
    return bool(_find_exports(path))


def read_label_studio_annotations(path: Path, options: ReadOptions | None = None) -> AnnotationSet:
    """Reads one annotation per task.

    Of several, it is the one that is marked as ground truth, or else the latest of those with the
    most frequent set of classes. A task with only cancelled annotations counts as not annotated.

    Args:
        path: A path that `is_label_studio_export` accepts.
        options: See `parse_tasks`. None selects those of a caller that needs no tags.

    Returns:
        The annotations, and a note if annotators disagree.

    Raises:
        DatasetError: If the export is invalid, or a directory holds several.
        ParameterError: If `options` name an unknown field.
        AmbiguousDatasetError: If they must name a field.
    """
    options = options or ReadOptions(needs_tags=False)
    export_path = _select_export(path)
    with translate_field_errors(export_path):
        tasks = parse_tasks(read_json(export_path), export_path, options)
    _check_control_name(tasks, options.tag_column, export_path)
    annotations = []
    disagreement_count = 0
    for url, submissions in tasks.items():
        try:
            with translate_field_errors(f"{export_path.name}, image '{url}'"):
                candidates = _parse_submissions(url, submissions, options.tag_column)
        except UserError as error:
            candidates = [ImageAnnotation(_derive_image_paths(url), error=str(error))]
        votes = collections.Counter(map(_get_class_set, candidates))
        disagreement_count += len(votes) > 1
        annotations.append(max(candidates, key=lambda item: votes[_get_class_set(item)]))
    note = (
        f"The annotators disagree on the classes of {disagreement_count} of the images. The most"
        " frequent annotation is used, and of equally frequent ones the latest."
    )
    return AnnotationSet(annotations, notes=[note] if disagreement_count else [])


def read_label_studio(path: Path, options: ReadOptions) -> RawDataset:
    """Reads a dataset whose images are in or below the export's directory, or `image_root`.

    It raises as `read_label_studio_annotations` and `read_listed_images` do.
    """
    select_split(path, (), options.split)
    export = read_label_studio_annotations(path, options)
    root = options.image_root or _select_export(path).parent
    return read_listed_images(export, root, options.needs_tags)


FORMAT = DatasetFormat("a Label Studio export", is_label_studio_export, read_label_studio)


def _find_exports(path: Path) -> list[Path]:
    paths = [item for item in list_visible_entries(path) if item.suffix.lower() == ".json"]
    candidates = [path, *paths[:_MAX_HEADER_COUNT]]
    return [candidate for candidate in candidates if match_header(candidate, ".json", _HEADER)]


def _select_export(path: Path) -> Path:
    exports = _find_exports(path)
    if len(exports) > 1:
        names = ", ".join(export.name for export in exports)
        raise DatasetError(
            f"{path} holds several Label Studio exports ({names}). Give the path of one."
        )
    return exports[0]


def _check_control_name(
    tasks: Mapping[str, Sequence[Submission]], control: str | None, path: Path
) -> None:
    submissions = (submission for task in tasks.values() for submission in task)
    controls = {name for submission in submissions for name, _ in submission.results}
    if control is not None and controls and control not in controls:
        raise ParameterError(
            f"{path} has no results of '{control}'. {suggest_match(control, controls)}"
        )


def _parse_submissions(
    url: str, submissions: Sequence[Submission], choice_control: str | None
) -> list[ImageAnnotation]:
    """Returns at least one candidate annotation, the latest first."""
    paths = _derive_image_paths(url)
    submissions = [item for item in submissions if item.is_ground_truth] or submissions
    oldest_first = sorted(submissions, key=lambda item: item.updated_at)
    annotations = []
    for submission in reversed(oldest_first):
        tags = []
        for control, value in submission.results:
            if choice_control in (None, control) and not is_region(value):
                tags += parse_choices(value)
        values = [value for _, value in submission.results]
        shapes = parse_regions(values)
        annotations.append(ImageAnnotation(paths, tuple(tags), shapes, parse_image_size(values)))
    return annotations or [ImageAnnotation(paths, is_annotated=False)]


def _get_class_set(annotation: ImageAnnotation) -> frozenset[str]:
    return frozenset(map(normalize_name, annotation.class_names))


def _derive_image_paths(url: str) -> tuple[str, ...]:
    """Returns the paths that the image of an upload, a local file or a URL may have on disk."""
    if "local-files/?d=" in url:
        path = url.partition("?d=")[2]
    elif "://" in url:
        path = url.partition("://")[2].partition("/")[2].partition("?")[0]
    else:
        path = url
    paths = [urllib.parse.unquote(path), path]
    if upload := _UPLOAD_PATH.fullmatch(paths[0].replace("\\", "/")):
        paths = [upload[1], upload[2]]
    return tuple(dict.fromkeys(paths))

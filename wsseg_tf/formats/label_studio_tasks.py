"""Brings Label Studio's JSON and JSON-MIN exports into one form: tasks with their annotations."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wsseg_tf.core.errors import DatasetError, ParameterError, suggest_match
from wsseg_tf.core.json_format import JsonObject
from wsseg_tf.formats.errors import AmbiguousDatasetError
from wsseg_tf.formats.interface import ReadOptions

_IMAGE_URL = re.compile(
    r"^/data/(upload|local-files)/|\.(jpe?g|jfif|png|bmp|tiff?|webp|gif|avif|hei[cf])(\?|$)", re.I
)
_METADATA_FIELDS = frozenset(
    "id annotator annotation_id created_at updated_at lead_time agreement history was_cancelled"
    " state".split()
)
_CHOICE_FIELD = re.compile(r"choice|label|class|tag|categor", re.I)


@dataclasses.dataclass(frozen=True)
class Submission:
    """One annotator's annotation of a task.

    Attributes:
        results: Each result's control name, and its `value` with the image's original size.
        updated_at: An ISO 8601 time, or the empty string.
        is_ground_truth: Whether a reviewer has marked it as such.
    """

    results: list[tuple[str, JsonObject]]
    updated_at: str
    is_ground_truth: bool = False


def parse_tasks(
    records: Sequence[JsonObject], path: Path, options: ReadOptions
) -> dict[str, list[Submission]]:
    """Groups the annotations of an export by image.

    Args:
        records: The tasks of a JSON export, or the annotations of a JSON-MIN export.
        path: The export, for error messages.
        options: `image_column` names the field with the image. `tag_column` names the only control
            whose choices are tags.

    Returns:
        By image URL, the annotations that are not cancelled. Predictions are not annotations.

    Raises:
        DatasetError: If no field holds images.
        ParameterError: If `options` name an unknown field.
        AmbiguousDatasetError: If they must name a field.
    """
    is_full_export = all(isinstance(record.get("data"), dict) for record in records)
    inputs = [record["data"] for record in records] if is_full_export else records
    image_field = _select_image_field(inputs, path, options.image_column)
    result_fields = [] if is_full_export else _select_result_fields(records, image_field)
    if not is_full_export and options.needs_tags and options.tag_column is None:
        _check_text_fields(records, result_fields, path)
    tasks: dict[str, list[Submission]] = {}
    for record, fields in zip(records, inputs, strict=True):
        submissions = tasks.setdefault(str(fields[image_field]), [])
        if is_full_export:
            submissions += _parse_task(record)
        else:
            submissions += _parse_minimal_record(record, result_fields)
    return tasks


def _select_image_field(inputs: Sequence[JsonObject], path: Path, requested: str | None) -> str:
    if requested is not None:
        if requested not in inputs[0]:
            suggestion = suggest_match(requested, inputs[0])
            raise ParameterError(f"{path} has no field '{requested}'. {suggestion}")
        return requested
    candidates = list(
        dict.fromkeys(
            name
            for fields in inputs
            for name, value in fields.items()
            if isinstance(value, str) and _IMAGE_URL.search(value)
        )
    )
    if len(candidates) == 1:
        return candidates[0]
    if "image" in inputs[0] and (not candidates or "image" in candidates):
        return "image"
    hint = "Name the field of the annotated images in `image_column`."
    if candidates:
        raise AmbiguousDatasetError(
            f"{path} has images under {' and '.join(candidates)}.", hint=hint
        )
    raise DatasetError(f"No field of the tasks in {path} names an image file.", hint=hint)


def _parse_task(task: JsonObject) -> list[Submission]:
    submissions = []
    for annotation in task.get("annotations") or task.get("completions") or []:
        if not _is_cancelled(annotation):
            results = [_parse_result(result) for result in annotation["result"] or []]
            is_ground_truth = annotation.get("ground_truth") is True
            submissions.append(Submission(results, _get_update_time(annotation), is_ground_truth))
    return submissions


def _parse_result(result: JsonObject) -> tuple[str, JsonObject]:
    """A relation between regions has no `value`."""
    size = {key: result.get(key) for key in ("original_width", "original_height")}
    return str(result.get("from_name", "")), size | result.get("value", {})


def _select_result_fields(records: Sequence[JsonObject], image_field: str) -> list[str]:
    """A JSON-MIN record has the task's data, then `id`, then one field per control with results."""
    fields: dict[str, None] = {}
    data_fields = set()
    for record in records:
        names = list(record)
        fields |= dict.fromkeys(names)
        if "id" in record and names.index(image_field) < names.index("id"):
            data_fields.update(names[: names.index("id")])
    candidates = [name for name in fields if name not in _METADATA_FIELDS and name != image_field]
    return [name for name in candidates if name not in data_fields] or candidates


def _check_text_fields(records: Sequence[JsonObject], fields: Sequence[str], path: Path) -> None:
    """JSON-MIN writes a single choice and a comment alike, as a plain string."""
    for name in fields:
        values = [record[name] for record in records if record.get(name)]
        is_text = bool(values) and all(isinstance(item, str) for item in _flatten(values))
        if is_text and len(fields) > 1 and not _CHOICE_FIELD.search(name):
            raise AmbiguousDatasetError(
                f"{path}: the field '{name}' could hold choices or free text.",
                hint=f"Name one of {', '.join(fields)} in `tag_column`, or export as JSON.",
            )


def _parse_minimal_record(record: JsonObject, result_fields: Sequence[str]) -> list[Submission]:
    results = [
        (name, {"choices": [item]} if isinstance(item, str) else item)
        for name in result_fields
        for item in _flatten([record.get(name)])
        if item and isinstance(item, str | dict)
    ]
    has_annotator = any(record.get(key) not in (None, "") for key in ("annotation_id", "annotator"))
    if _is_cancelled(record) or not (results or has_annotator):
        return []
    return [Submission(results, _get_update_time(record))]


def _flatten(values: Sequence[Any]) -> list[Any]:
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def _is_cancelled(annotation: JsonObject) -> bool:
    flags = [annotation.get("was_cancelled"), annotation.get("skipped")]
    if any(flag not in (True, False, None) for flag in flags):
        raise ValueError("was_cancelled is not true or false")
    return any(flags)


def _get_update_time(annotation: JsonObject) -> str:
    return str(annotation.get("updated_at") or annotation.get("created_at") or "")

"""Standard output: the result of a command, as text or as JSON."""

import dataclasses
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

    from wsseg_tf.api.training import Run
    from wsseg_tf.metrics.average_precision import BoxScores
    from wsseg_tf.metrics.iou import Scores

_COLUMN_WIDTH = 10


def print_result(result: "DataclassInstance", lines: Iterable[str], as_json: bool) -> None:
    """Prints the fields of `result` as one line of JSON if `as_json`, and otherwise `lines`."""
    if as_json:
        print(json.dumps(dataclasses.asdict(result), default=str))
    else:
        print("\n".join(lines))


def format_run(run: "Run") -> Iterator[str]:
    """Yields the lines for a training run: unreliable classes, validation scores and paths."""
    for class_name, reasons in run.unreliable.items():
        yield f"'{class_name}' is unreliable. {' '.join(reasons)}"
    if run.scores:
        yield from format_mask_scores(run.scores)
    yield f"Model:  {run.path}"
    yield f"Masks:  {run.masks}"
    yield f"Report: {run.report}"


def format_mask_scores(scores: "Scores") -> Iterator[str]:
    """Yields the lines for mask scores: notes, the IoU of each class, and the means."""
    yield from scores.notes
    yield from _format_class_table({"IoU": scores.iou, "Boundary": scores.boundary_iou_by_class})
    if scores.absent_class_percent:
        yield f"Pixels of classes absent from the ground truth: {scores.absent_class_percent:.3g}%"
    if scores.boundary_iou is not None:
        yield f"Boundary IoU: {scores.boundary_iou:.2f}"
    yield f"mIoU on {scores.photos} images: {scores.miou:.2f}"


def format_box_scores(scores: "BoxScores") -> Iterator[str]:
    """Yields the lines for box scores: the AP of each class, and the mean."""
    yield from _format_class_table({"AP": scores.ap})
    yield f"Box mAP on {scores.photos} images: {scores.map:.2f}"


def _format_class_table(columns: Mapping[str, Mapping[str, float]]) -> Iterator[str]:
    """Yields a header, and one row for each class in the first column."""
    class_names = next(iter(columns.values()))
    name_width = max(map(len, class_names))
    yield " " * name_width + "".join(heading.rjust(_COLUMN_WIDTH) for heading in columns)
    for class_name in class_names:
        row = class_name.ljust(name_width)
        for column in columns.values():
            cell = f"{column[class_name]:.2f}" if class_name in column else "-"
            row += cell.rjust(_COLUMN_WIDTH)
        yield row

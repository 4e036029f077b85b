"""Scores a model, or a directory of masks, against ground-truth masks or boxes."""

from collections.abc import Mapping
from pathlib import Path

from wsseg_tf.core.errors import ParameterError
from wsseg_tf.core.progress import ProgressCallback, report_progress
from wsseg_tf.formats.data_source import DataSource, to_data_source
from wsseg_tf.metrics.average_precision import BoxScores
from wsseg_tf.metrics.iou import Scores
from wsseg_tf.pipelines import evaluation
from wsseg_tf.pipelines.finished_run import FinishedRun


def evaluate(
    data: str | Path | DataSource,
    *,
    model: str | Path | None = None,
    masks: str | Path | None = None,
    settings: Mapping[str, object] | None = None,
    progress: ProgressCallback | None = None,
) -> Scores:
    """Computes mIoU as PASCAL VOC defines it, and Boundary IoU.

    Classes are matched by name, and tags are not used.

    Args:
        data: Images with ground-truth masks.
        model: A run directory, whose model predicts the masks to score.
        masks: Instead of `model`, a mask directory with its `classes.txt`.
        settings: Overrides of prediction-time settings of `model`, such as `{"crf.passes": 0}`.
        progress: Is called with each `Progress`, and cancels the call by returning False. By
            default, progress bars are drawn on standard error.

    Returns:
        The scores in percent, overall and per class.

    Raises:
        ParameterError: Unless exactly one of `model` and `masks` is given.
        DatasetError: If there is no ground truth, or an image or a mask cannot be used.
        ArtifactError: If `model` is not a finished run.
    """
    predictions = _open_predictions(model, masks, settings)
    with report_progress(progress):
        if isinstance(predictions, FinishedRun):
            return evaluation.evaluate_run(predictions, to_data_source(data))
        return evaluation.evaluate_mask_directory(predictions, to_data_source(data))


def evaluate_boxes(
    data: str | Path | DataSource,
    *,
    model: str | Path | None = None,
    masks: str | Path | None = None,
    settings: Mapping[str, object] | None = None,
    progress: ProgressCallback | None = None,
) -> BoxScores:
    """Computes the boxes' mAP at an IoU of 0.5, as PASCAL VOC defines it.

    Args:
        data: Images with ground-truth boxes, such as a VOC root or COCO JSON.
        model: A run of the `feedback` method, whose localizer detects the boxes to score.
        masks: Instead of `model`, a directory to which `predict` has written boxes.
        settings: See `evaluate`.
        progress: See `evaluate`.

    Returns:
        The scores in percent, overall and per class.

    Raises:
        ParameterError: Unless exactly one of `model` and `masks` is given, or if the model has no
            localizer.
        DatasetError: If there are no ground-truth boxes.
        ArtifactError: If `model` is not a finished run.
    """
    predictions = _open_predictions(model, masks, settings)
    with report_progress(progress):
        if isinstance(predictions, FinishedRun):
            return evaluation.evaluate_run_boxes(predictions, to_data_source(data))
        return evaluation.evaluate_box_file(predictions, to_data_source(data))


def _open_predictions(
    model: str | Path | None, masks: str | Path | None, settings: Mapping[str, object] | None
) -> FinishedRun | Path:
    if model is not None and masks is None:
        return FinishedRun.open(model, settings)
    if masks is None or model is not None:
        raise ParameterError(hint="Give either `model` or `masks`.")
    if settings:
        raise ParameterError(hint="`settings` goes with `model`.")
    directory = Path(masks).expanduser()
    if not directory.is_dir():
        raise ParameterError(f"There is no directory {directory}.")
    return directory

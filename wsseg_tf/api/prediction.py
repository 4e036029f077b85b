"""Masks for a directory or a dataset of images."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

from wsseg_tf.core.locations import parse_location
from wsseg_tf.core.progress import ProgressCallback, report_progress
from wsseg_tf.execution.cluster import Cluster
from wsseg_tf.formats.data_source import DataSource
from wsseg_tf.pipelines.finished_run import FinishedRun
from wsseg_tf.pipelines.prediction import predict_dataset


@dataclasses.dataclass(frozen=True)
class Prediction:
    """The result of `predict`.

    Attributes:
        masks: The mask directory.
        photos: The number of images that have a mask.
        failed: One error message per image that has no mask.
    """

    masks: Path
    photos: int
    failed: list[str]


def predict(
    model: str | Path,
    images: str | Path | DataSource,
    out: str | Path,
    *,
    settings: Mapping[str, object] | None = None,
    boxes: bool = False,
    submission: bool = False,
    work: str | Path | None = None,
    beam: Sequence[str] | None = None,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
) -> Prediction:
    """Writes a palette PNG for each image, as soon as it is computed. Current masks are kept.

    Args:
        model: A run directory.
        images: An image, a directory of images, or a dataset, whose tags are not used.
        out: The mask directory.
        settings: Overrides of prediction-time settings, such as `{"crf.passes": 0}`.
        boxes: Also write these images' scored boxes, as `boxes.json`.
        submission: Also pack these images' masks for the VOC server, as `submission.tar.gz`.
        work: A directory or URL that also keeps the masks as shards. Beam's workers write there.
        beam: Apache Beam's options, to compute the masks on it.
        overwrite: Delete the masks that wsseg wrote there before, whichever model made them.
        progress: Is called with each `Progress`, and cancels the call by returning False. By
            default, progress bars are drawn on standard error.

    Returns:
        Where the masks are, and which images failed.

    Raises:
        ArtifactError: If `model` is not a finished run.
        DatasetError: If no image can be read.
        OutputExistsError: If `out` holds another model's masks, the mask of another image with the
            same name, or a file to replace that wsseg did not write or that has been edited.
        ParameterError: If `boxes` is set, and the model has no localizer.
    """
    run = FinishedRun.open(model, settings)
    directory = Path(out).expanduser()
    with report_progress(progress):
        outputs = predict_dataset(
            run,
            images,
            directory,
            cluster=Cluster(beam_options=beam),
            work_directory=None if work is None else parse_location(work),
            with_boxes=boxes,
            with_submission=submission,
            overwrite=overwrite,
        )
    return Prediction(directory, len(outputs.images), outputs.errors)

"""Explanation sheets: one figure per image, with its mask and intermediate heatmaps."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from wsseg_tf.core.progress import ProgressCallback, report_progress
from wsseg_tf.pipelines.explanation import explain_dataset
from wsseg_tf.pipelines.finished_run import FinishedRun


@dataclasses.dataclass(frozen=True)
class Explanation:
    """The result of `explain`.

    Attributes:
        pictures: The directory of sheets.
        photos: The number of images that have a sheet.
        failed: One error message per image that has no sheet.
    """

    pictures: Path
    photos: int
    failed: list[str]


def explain(
    model: str | Path,
    images: str | Path,
    out: str | Path,
    *,
    settings: Mapping[str, object] | None = None,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
) -> Explanation:
    """Writes a PNG for each image, with its mask and its intermediate maps, such as CAMs.

    Args:
        model: A run directory.
        images: An image, or a directory of images.
        out: The directory of sheets. Those that are already there and current are kept.
        settings: Overrides of prediction-time settings, such as `{"crf.passes": 0}`.
        overwrite: Delete what wsseg wrote there before, whichever model made it.
        progress: Is called with each `Progress`, and cancels the call by returning False. By
            default, progress bars are drawn on standard error.

    Returns:
        Where the sheets are, and which images failed.

    Raises:
        ArtifactError: If `model` is not a finished run.
        DatasetError: If no image can be read.
        OutputExistsError: If `out` holds another model's output, or a file to replace that wsseg
            did not write or that has been edited.
    """
    run = FinishedRun.open(model, settings)
    directory = Path(out).expanduser()
    with report_progress(progress):
        outputs = explain_dataset(run, images, directory, overwrite)
    return Explanation(directory, len(outputs.images), outputs.errors)

"""From tagged images to a run directory."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

from wsseg_tf.artifacts.run_directory import RunDirectory
from wsseg_tf.config.loading import DEFAULT_RECIPE, load_recipe
from wsseg_tf.core.errors import ParameterError
from wsseg_tf.core.locations import parse_location
from wsseg_tf.core.progress import ProgressCallback, report_progress
from wsseg_tf.execution.cluster import Cluster
from wsseg_tf.execution.tensorflow_import import import_tensorflow
from wsseg_tf.execution.workers import join_workers
from wsseg_tf.formats.data_source import DataSource, to_data_source
from wsseg_tf.metrics.iou import Scores
from wsseg_tf.pipelines.training_inputs import read_training_inputs


@dataclasses.dataclass(frozen=True)
class Run:
    """A finished run.

    Attributes:
        path: The run directory, for `Segmenter.load`.
        masks: The directory of the training images' pseudo-masks.
        report: The HTML report.
        photos: The number of training images.
        classes: The number of those with each tag.
        unreliable: For each class whose masks should not be trusted, the reasons.
        rounds: The metrics of each round, for the `feedback` method.
        scores: The metrics on `val_data`, or None without it.
    """

    path: Path
    masks: Path
    report: Path
    photos: int
    classes: dict[str, int]
    unreliable: dict[str, list[str]]
    rounds: list[dict[str, float]]
    scores: Scores | None


def train(
    data: str | Path | DataSource | Sequence[str | Path | DataSource],
    out: str | Path,
    *,
    masks: str | Path | None = None,
    recipe: str | Path = DEFAULT_RECIPE,
    settings: Mapping[str, object] | None = None,
    val_data: str | Path | DataSource | None = None,
    score_rounds: bool = False,
    work: str | Path | None = None,
    beam: Sequence[str] | None = None,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
) -> Run:
    """Trains a segmentation model on tags, and writes it with pseudo-masks and a report.

    If it is interrupted, the same call resumes it. It uses all GPUs, and all the workers that
    `TF_CONFIG` names, each of which must make the same call.

    Args:
        data: The tagged images, in any form that `DataSource` lists, or a list of such datasets.
        out: The run directory.
        masks: Annotated masks to train on too, for any of the images, fully or partly labeled: a
            mask directory, or an annotation tool's export.
        recipe: A recipe's name, or a TOML file.
        settings: Changes to the recipe, such as `{"feedback.rounds": 1}`.
        val_data: Images with ground-truth masks, to score the model on. Any that are also in
            `data` are not scored.
        score_rounds: Also score each round on `val_data`: with and without the CRF, and its boxes.
        work: A directory or URL that keeps every stage's result, so that a run with other settings
            repeats only the stages that those change.
        beam: Apache Beam's options, such as `["--runner=FlinkRunner"]`, to compute features,
            proposals and masks on it.
        overwrite: Replace a finished run.
        progress: Is called with each `Progress`, and cancels the call by returning False. By
            default, progress bars are drawn on standard error.

    Returns:
        The run's paths and results.

    Raises:
        RecipeError: If the recipe or a setting is invalid.
        ParameterError: If `masks` or `score_rounds` is incompatible with the other arguments.
        DatasetError: If an image, a mask or a tag file cannot be used.
        OutputExistsError: If `out` holds another run, or a file to replace that wsseg did not
            write or that has been edited.
        CheckpointError: If the trunk's weights cannot be downloaded or read.
        ExecutionError: If training diverges, or a worker fails.
    """
    if score_rounds and val_data is None:
        raise ParameterError(hint="`score_rounds` needs `val_data`.")
    loaded_recipe = load_recipe(recipe, settings)
    if loaded_recipe.method != "feedback":
        method = loaded_recipe.method
        if score_rounds:
            raise ParameterError(f"The method {method} has no rounds.", hint="Omit `score_rounds`.")
        if masks is not None:
            raise ParameterError(
                f"The method {method} cannot train on annotated masks; feedback can.",
                hint="Omit `masks`, or choose another `recipe`.",
            )
    datasets = [data] if isinstance(data, str | Path | DataSource) else data
    directory = RunDirectory(Path(out).expanduser())
    work_directory = directory.work_directory if work is None else parse_location(work)

    with report_progress(progress), join_workers() as workers, contextlib.ExitStack() as stack:
        cluster = Cluster(workers, beam)
        if workers.is_chief:
            stack.enter_context(directory.lock())
        inputs = read_training_inputs(
            [to_data_source(dataset) for dataset in datasets],
            annotation_path=None if masks is None else Path(masks).expanduser(),
            validation_source=None if val_data is None else to_data_source(val_data),
            with_validation_boxes=score_rounds,
            bands=loaded_recipe.images.bands,
        )
        import_tensorflow()
        from wsseg_tf.pipelines.training import train_run

        train_run(
            inputs,
            loaded_recipe,
            directory,
            cluster=cluster,
            work_directory=work_directory,
            score_rounds=score_rounds,
            overwrite=overwrite,
        )
        workers.wait_for_all()
        summary = directory.read_manifest().summary
    return Run(directory.path, directory.mask_directory, directory.report_path, **vars(summary))

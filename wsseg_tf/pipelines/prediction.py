"""Writes masks, boxes and submissions for new images."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from wsseg_tf.core.files import WORK_DIRECTORY_NAME
from wsseg_tf.core.progress import track_phase
from wsseg_tf.core.records import Record
from wsseg_tf.datasets.boxes import Box
from wsseg_tf.datasets.shards import ImageShards, MaskRecord, ValidatedImage
from wsseg_tf.execution.cluster import Cluster
from wsseg_tf.execution.sources import AbsentSource
from wsseg_tf.formats.boxes_json import BOXES_FILE, write_boxes
from wsseg_tf.formats.data_source import DataSource
from wsseg_tf.formats.voc_submission import SUBMISSION_FILE, Submission
from wsseg_tf.pipelines import mask_stages
from wsseg_tf.pipelines.finished_run import FinishedRun
from wsseg_tf.pipelines.image_outputs import ImageOutputs, open_image_outputs, shard_per_image
from wsseg_tf.pipelines.model import Model
from wsseg_tf.pipelines.replicas import create_model_executor


def predict_dataset(
    run: FinishedRun,
    source: str | Path | DataSource,
    output_directory: Path,
    *,
    cluster: Cluster,
    work_directory: Path | None,
    with_boxes: bool,
    with_submission: bool,
    overwrite: bool,
) -> ImageOutputs:
    """Brings a mask directory up to date. `api.prediction.predict` describes the arguments."""
    extra_files = [BOXES_FILE] if with_boxes else []
    if with_submission:
        extra_files.append(SUBMISSION_FILE)
    work_directory = work_directory or output_directory / WORK_DIRECTORY_NAME
    with open_image_outputs(
        output_directory, source, run, run.fingerprint, overwrite, extra_files
    ) as outputs:
        mask_paths = {
            image.name: outputs.store.get_mask_path(image.name) for image in outputs.images
        }
        submission = Submission(run.classes, list(mask_paths)) if with_submission else None
        boxes = None
        if with_boxes:
            boxes = _write_masks_and_detect_boxes(run, outputs, cluster, work_directory)
        elif outputs.outdated_images:
            _write_masks(run, outputs, cluster, work_directory)
        else:
            outputs.write([])
        if extra_files:
            with outputs.store.stage_extra_files() as staging_directory:
                if boxes is not None:
                    write_boxes(staging_directory / BOXES_FILE, boxes)
                if submission:
                    submission.write(staging_directory / SUBMISSION_FILE, mask_paths)
    return outputs


def convert_detections(
    detections: Mapping[str, np.ndarray], images: Sequence[ValidatedImage], classes: Sequence[str]
) -> dict[str, list[Box]]:
    """Converts the result of `apply_nms` for each of `images`, by name, to boxes in pixels."""
    from wsseg_tf.methods.feedback.detection import convert_to_boxes

    return {i.name: convert_to_boxes(detections[i.name], classes, i.size) for i in images}


def _write_masks(
    run: FinishedRun, outputs: ImageOutputs, cluster: Cluster, work_directory: Path
) -> None:
    model = run.load_model()
    images = outputs.outdated_images
    with _stream_stage(mask_stages.MASKS, model, images, cluster, work_directory) as records:
        outputs.write(records)


def _write_masks_and_detect_boxes(
    run: FinishedRun, outputs: ImageOutputs, cluster: Cluster, work_directory: Path
) -> dict[str, list[Box]]:
    """Every image needs boxes, also one whose mask is current."""
    model = run.load_model()
    mask_stages.get_detector(model)  # Raises before any mask is written.
    outdated_names = {image.name for image in outputs.outdated_images}
    detections = {}

    def collect_detections(
        records: Iterable[mask_stages.MaskAndDetectionRecord],
    ) -> Iterator[MaskRecord]:
        for record in records:
            detections[record.name] = record.detections
            if record.name in outdated_names:
                yield MaskRecord(record.name, record.mask)

    stage = mask_stages.MASKS_AND_BOXES
    with _stream_stage(stage, model, outputs.images, cluster, work_directory) as records:
        outputs.write(collect_detections(records))
    return convert_detections(detections, outputs.images, run.classes)


@contextlib.contextmanager
def _stream_stage(
    stage: mask_stages.ModelStage[Record],
    model: Model,
    images: Sequence[ValidatedImage],
    cluster: Cluster,
    work_directory: Path,
) -> Iterator[Iterator[Record]]:
    # Beam finishes a whole stage before it returns, so fewer, larger shards are faster.
    uses_beam = cluster.beam_options is not None
    shards = ImageShards.partition(images) if uses_beam else shard_per_image(images)
    executor = create_model_executor(model, cluster, work_directory)
    records = stage.stream(model, work_directory, executor, shards, AbsentSource(shards.sizes))
    with track_phase("Predicting masks", len(images)), contextlib.closing(records):
        yield records

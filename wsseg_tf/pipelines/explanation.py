"""Writes an explanation sheet for each image."""

import contextlib
import functools
from pathlib import Path

from wsseg_tf.core.files import WORK_DIRECTORY_NAME
from wsseg_tf.core.fingerprints import compute_fingerprint
from wsseg_tf.core.progress import track_phase
from wsseg_tf.datasets.images import decode_image
from wsseg_tf.datasets.shards import ImageRecord, MaskRecord
from wsseg_tf.execution.stage import Stage
from wsseg_tf.pipelines.finished_run import FinishedRun
from wsseg_tf.pipelines.image_outputs import ImageOutputs, open_image_outputs, shard_per_image
from wsseg_tf.pipelines.model import Model
from wsseg_tf.reporting import explanation_sheet


def explain_dataset(
    run: FinishedRun, source: str | Path, output_directory: Path, overwrite: bool
) -> ImageOutputs:
    """Updates a directory of sheets. `api.explanation.explain` describes the arguments."""
    fingerprint = compute_fingerprint(run.fingerprint, "explained")
    with open_image_outputs(output_directory, source, run, fingerprint, overwrite) as outputs:
        if outputs.outdated_images:
            _write_sheets(run.load_model(), outputs, output_directory / WORK_DIRECTORY_NAME)
        else:
            outputs.write([])
    return outputs


def _write_sheets(model: Model, outputs: ImageOutputs, work_directory: Path) -> None:
    images = shard_per_image(outputs.outdated_images)
    settings = (model.compute_fingerprint(), model.method.fingerprint_input_files(images))
    stage = Stage(work_directory, "explain", MaskRecord, settings)
    sheets = stage.stream(functools.partial(_draw_sheet, model), images)
    with track_phase("Drawing explanations", len(images.sizes)), contextlib.closing(sheets):
        outputs.write(sheets)


def _draw_sheet(model: Model, record: ImageRecord) -> MaskRecord:
    """Returns the sheet's PNG in the field `mask`."""
    image = decode_image(record.image, record.name)
    predictor = model.create_predictor()
    predictor.set_image(image)
    prediction = predictor.predict()
    labels = explanation_sheet.select_top_classes(prediction.labels, prediction.presence)
    captions = {
        label: explanation_sheet.format_class_caption(model.classes, label) for label in labels
    }
    maps = model.method.explain(record, predictor.get_features(), captions)
    sheet = explanation_sheet.draw_explanation_sheet(
        image, prediction.labels, prediction.presence, captions, maps
    )
    return MaskRecord(record.name, sheet)

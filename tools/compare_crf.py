"""Scores a model's coarse maps with wsseg's CRF, with pydensecrf at full size, and with no CRF.

Usage: python -m tools.compare_crf --model=RUN --data=VOC_ROOT --split=tune
"""

import time

import numpy as np
from absl import flags

from tools.command_line import run_tool
from tools.markdown import print_header, print_row
from wsseg_tf import DataSource
from wsseg_tf.cli.parsing import define_string
from wsseg_tf.core.progress import track_phase, update_progress
from wsseg_tf.datasets.images import decode_image
from wsseg_tf.metrics.evaluation_dataset import EvaluationDataset
from wsseg_tf.metrics.iou import score_masks
from wsseg_tf.pipelines.finished_run import FinishedRun

# The CRF never enlarges an image, so a long side of 2048 is the full size of VOC's images.
_CRF_VARIANTS: dict[str, dict[str, object]] = {
    "wsseg": {},
    "pydensecrf": {"crf.engine": "pydensecrf", "crf.long_side": 2048},
    "No CRF": {"crf.passes": 0},
}


def define_flags(values: flags.FlagValues) -> None:
    """Adds the tool's flags to `values`."""
    define_string(values, "model", "A run directory.", required=True)
    define_string(values, "data", "A dataset with ground-truth masks.", required=True)
    define_string(values, "split", "The split of a VOC root.")


def main(values: flags.FlagValues) -> None:
    """Prints a table with the mIoU and the refinement time of each variant."""
    crf_settings = {
        title: FinishedRun.open(values.model, overrides).recipe.crf
        for title, overrides in _CRF_VARIANTS.items()
    }
    dataset = EvaluationDataset.read(DataSource(values.data, values.split))
    model = FinishedRun.open(values.model).load_model()
    from wsseg_tf.inference.tensorflow_runtime import TensorFlowRuntime  # Slow for `--help`.

    images = dataset.images.images
    probabilities = []
    with track_phase("Predicting coarse maps", len(images)):
        for image in images:
            features = model.runtime.encode(decode_image(image.read()))
            probabilities.append(model.runtime.classify(features, None)[0])
            update_progress()

    print_header("CRF", "mIoU", "Seconds per image")
    for title, settings in crf_settings.items():
        runtime = TensorFlowRuntime(model.method.encoder, model.method.head, settings)
        runtime.refine(probabilities[0], decode_image(images[0].read()))  # Traces the graph.
        masks: dict[str, np.ndarray] = {}
        total_seconds = 0.0
        for image, coarse_maps in zip(images, probabilities, strict=True):
            pixels = decode_image(image.read())
            start_time = time.perf_counter()
            masks[image.name], _ = runtime.refine(coarse_maps, pixels)
            total_seconds += time.perf_counter() - start_time
        scores = score_masks(dataset.ground_truth, model.classes, masks.__getitem__)
        print_row(title, f"{scores.miou:.2f}", f"{total_seconds / len(images):.3f}")


if __name__ == "__main__":
    run_tool(__doc__, define_flags, main)

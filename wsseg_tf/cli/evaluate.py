"""Evaluate a model, or a directory of masks, against the ground truth.

Usage: wsseg evaluate (--model=RUN | --masks=DIR) --data=PATH
"""

from absl import flags

import wsseg_tf
from wsseg_tf.cli import options, results
from wsseg_tf.cli.parsing import define_boolean, define_string


def define_flags(values: flags.FlagValues) -> None:
    """Adds the command's flags to `values`."""
    define_string(values, "model", "A run directory.")
    define_string(values, "masks", "A mask directory with its classes.txt.")
    options.define_data_flags(values)
    options.define_settings_flag(values)
    define_boolean(values, "boxes", "Evaluate boxes by mAP, instead of masks by mIoU.")
    options.define_json_flag(values)


def run_command(values: flags.FlagValues) -> None:
    """Calls `wsseg_tf.evaluate` or `evaluate_boxes` with the flags, and prints the scores."""
    data = options.parse_data_source(values)
    settings = options.parse_settings(values)
    if values.boxes:
        box_scores = wsseg_tf.evaluate_boxes(
            data, model=values.model, masks=values.masks, settings=settings
        )
        results.print_result(box_scores, results.format_box_scores(box_scores), values.json)
    else:
        scores = wsseg_tf.evaluate(data, model=values.model, masks=values.masks, settings=settings)
        results.print_result(scores, results.format_mask_scores(scores), values.json)

"""Predict a mask for each image.

Usage: wsseg predict --model=RUN (--images=FILE|DIR | --data=PATH) --out=DIR
"""

from absl import flags

import wsseg_tf
from wsseg_tf.cli import options, results
from wsseg_tf.cli.parsing import define_boolean, define_string
from wsseg_tf.core.errors import DatasetError


def define_flags(values: flags.FlagValues) -> None:
    """Adds the command's flags to `values`."""
    define_string(values, "model", "A run directory.", required=True)
    options.define_image_flags(values)
    define_string(values, "out", "The output directory for the masks.", required=True)
    options.define_settings_flag(values)
    define_boolean(values, "boxes", "Also write scored boxes, as boxes.json.")
    define_boolean(values, "submission", "Also write an archive for the VOC evaluation server.")
    define_string(values, "work", "A work directory or URL that Beam's workers write to.")
    options.define_beam_flag(values)
    define_boolean(values, "overwrite", "Delete wsseg's earlier masks in --out.")
    options.define_json_flag(values)


def run_command(values: flags.FlagValues) -> None:
    """Calls `wsseg_tf.predict` with the parsed flags, and prints the result.

    Raises:
        DatasetError: If an image failed without `--skip_bad`. The other masks are written first.
    """
    images = options.parse_image_source(values)
    result = wsseg_tf.predict(
        values.model,
        images,
        values.out,
        settings=options.parse_settings(values),
        boxes=values.boxes,
        submission=values.submission,
        work=values.work,
        beam=options.parse_beam_options(values),
        overwrite=values.overwrite,
    )
    lines = [f"{result.photos} masks in {result.masks}"]
    if values.skip_bad:
        lines = [*result.failed, *lines]
    results.print_result(result, lines, values.json)
    if result.failed and not values.skip_bad:
        raise DatasetError(f"{len(result.failed)} of the images failed:", details=result.failed)

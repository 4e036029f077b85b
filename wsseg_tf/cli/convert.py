"""Convert masks to COCO JSON, a CVAT archive, YOLO polygons or cutouts.

Usage: wsseg convert --masks=DIR (--images=FILE|DIR | --data=PATH) --to=FORMAT --out=PATH
"""

from absl import flags

import wsseg_tf
from wsseg_tf.cli import options, results
from wsseg_tf.cli.parsing import define_boolean, define_string


def define_flags(values: flags.FlagValues) -> None:
    """Adds the command's flags to `values`."""
    define_string(
        values,
        "masks",
        "A mask directory with its classes.txt, or an annotation tool's export.",
        required=True,
    )
    options.define_image_flags(values)
    define_string(values, "to", "The format: coco, cvat, yolo or cutouts.", required=True)
    define_string(
        values,
        "out",
        "A new file for coco (.json) and cvat (.zip); a new or empty directory for the others.",
        required=True,
    )
    define_boolean(
        values,
        "exact",
        "For coco and yolo: keep tiny regions and holes, and do not simplify the polygons.",
    )
    options.define_json_flag(values)


def run_command(values: flags.FlagValues) -> None:
    """Calls `wsseg_tf.convert` with the parsed flags, and prints the result."""
    images = options.parse_image_source(values)
    result = wsseg_tf.convert(
        values.masks, images, values.out, to=values.to, exact=values.exact, skip_bad=values.skip_bad
    )
    lines = [*result.notes, f"The masks of {result.photos} images are in {result.path}"]
    results.print_result(result, lines, values.json)

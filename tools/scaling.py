"""Measures how the time, memory and disk usage of `train` grow with images and with classes.

Usage: python -m tools.scaling --tagged=DIR --out=NEW [--sizes=300x20,3000x20] [--set=key=value]

It trains on small, randomly cropped copies of the images in --tagged. For a higher class count,
each class is split at random. The trunk is truncated to a few --blocks, which does not change the
size of the features. Every run starts with an empty cache. It needs Linux.
"""

import random
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from absl import flags
from PIL import Image, ImageOps

from tools.command_line import define_integer, define_list, run_tool
from tools.markdown import print_header, print_row
from tools.processes import WSSEG_COMMAND, ResourceUsage, measure_command
from tools.small_models import format_setting_flags, write_truncated_dinov2
from tools.tag_tables import write_tag_table
from wsseg_tf import DataSource
from wsseg_tf.cli import options
from wsseg_tf.cli.parsing import define_string
from wsseg_tf.cli.process import configure_process
from wsseg_tf.datasets.classes import collect_classes
from wsseg_tf.datasets.images import decode_thumbnail
from wsseg_tf.datasets.records import ImageFile

_MAX_MARGIN_FRACTION = 0.15


def write_copies(images: Sequence[ImageFile], count: int, long_side: int, directory: Path) -> None:
    """Writes augmented copies of images. They all differ, so no features are shared.

    Args:
        images: The originals. The copy `n.jpg` is of the image `n % len(images)`.
        count: The number of copies.
        long_side: Their approximate size in pixels.
        directory: The output directory, which must not exist.
    """
    directory.mkdir(parents=True)
    rng = random.Random(0)
    uncropped_long_side = round(long_side / (1 - _MAX_MARGIN_FRACTION))
    for image_index, image in enumerate(images[:count]):
        thumbnail = Image.fromarray(decode_thumbnail(image.read(), uncropped_long_side))
        for copy_index in range(image_index, count, len(images)):
            left, top, right, bottom = (
                round(rng.uniform(0, _MAX_MARGIN_FRACTION) * side) for side in 2 * thumbnail.size
            )
            copy = ImageOps.crop(thumbnail, (left, top, right, bottom))
            if rng.random() < 0.5:
                copy = ImageOps.mirror(copy)
            copy.save(directory / f"{copy_index}.jpg", quality=rng.randint(80, 95))


def write_copy_tags(images: Sequence[ImageFile], count: int, class_count: int, path: Path) -> None:
    """Writes the tag table of the first copies, with each class split into random subclasses.

    Args:
        images: The originals.
        count: The number of copies to list.
        class_count: The requested total. It is rounded down to a multiple of the original count.
        path: The CSV file, beside the copies' directory `images`.
    """
    subclass_count = max(class_count // (len(collect_classes(images)) - 1), 1)
    rng = random.Random(0)
    tags = []
    for image in images:
        tags.append([f"{tag}{rng.randrange(subclass_count)}" for tag in image.tags])
    write_tag_table(path, {f"images/{n}.jpg": tags[n % len(tags)] for n in range(count)})


def measure_training(
    table_path: Path, settings: Mapping[str, object], directory: Path
) -> tuple[ResourceUsage, float]:
    """Runs `train` with the default recipe in a process of its own.

    Args:
        table_path: The dataset.
        settings: Changes to the recipe.
        directory: Holds the run, the work directory and the cache. It is deleted afterwards.

    Returns:
        The resource usage, and the peak disk usage in gigabytes.
    """
    command = [
        *WSSEG_COMMAND,
        "train",
        f"--data={table_path}",
        f"--out={directory / 'run'}",
        f"--work={directory / 'work'}",  # No stage is deleted, so the final size is the peak.
        *format_setting_flags(settings),
    ]
    usage = measure_command(command, directory / "cache")
    disk_bytes = sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())
    shutil.rmtree(directory)
    return usage, disk_bytes / 1e9


def _parse_size(text: str) -> tuple[int, int]:
    image_count, class_count = text.split("x")
    return int(image_count), int(class_count)


def define_flags(values: flags.FlagValues) -> None:
    """Adds the tool's flags to `values`."""
    define_string(values, "tagged", "The images to copy, and their tags.", required=True)
    define_string(values, "out", "A new directory for the copies.", required=True)
    default_sizes = ["300x20", "3000x20", "3000x200", "30000x20"]
    define_list(values, "sizes", default_sizes, "The datasets, each as IMAGESxCLASSES.")
    define_integer(values, "side", 84, "The long side of the copies and of the trunk's input.")
    define_integer(values, "blocks", 2, "The number of the trunk's blocks that are run.")
    options.define_settings_flag(values, "Override a setting of the default recipe")


def main(values: flags.FlagValues) -> None:
    """Prints a table with one row per dataset size."""
    configure_process()
    sizes = [_parse_size(text) for text in values.sizes]
    output_directory = Path(values.out)
    trunk_directory = output_directory / "trunk"
    table_path = output_directory / "tags.csv"
    settings = {
        "trunk.folder": trunk_directory,
        "trunk.long_side": values.side,
        **options.parse_settings(values),
    }
    images = DataSource(values.tagged).read().images
    max_image_count = max(image_count for image_count, _ in sizes)
    write_copies(images, max_image_count, values.side, output_directory / "images")
    write_truncated_dinov2(trunk_directory, values.blocks)

    print_header("Images", "Classes", "Wall, s", "CPU, s", "Peak memory, GB", "Peak disk, GB")
    for image_count, class_count in sizes:
        write_copy_tags(images, image_count, class_count, table_path)
        usage, disk_gigabytes = measure_training(table_path, settings, output_directory / "trial")
        print_row(
            f"{image_count:,}",
            class_count,
            f"{usage.wall_seconds:.0f}",
            f"{usage.cpu_seconds:.0f}",
            f"{usage.peak_gigabytes:.2f}",
            f"{disk_gigabytes:.2f}",
        )


if __name__ == "__main__":
    run_tool(__doc__, define_flags, main)

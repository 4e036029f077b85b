"""Writes tag tables, and corrupts their tags."""

import csv
import random
from collections.abc import Iterable, Mapping
from pathlib import Path

from wsseg_tf import DataSource

_CORRUPTED_FRACTION = 0.05


def write_tag_table(path: Path, tags_by_image: Mapping[str, Iterable[str]]) -> None:
    """Writes a CSV file with the columns `image` and `tags`, and creates its directory."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(("image", "tags"))
        for image_name, tags in tags_by_image.items():
            writer.writerow((image_name, ";".join(sorted(tags))))


def write_corrupted_tags(dataset_path: Path, table_path: Path) -> set[tuple[str, str]]:
    """Writes a dataset's tags, with 5% of them replaced by a class that the image lacks.

    Args:
        dataset_path: The tagged images.
        table_path: The CSV file to write.

    Returns:
        The errors, as (image name, class name). Each replacement makes two: a wrong tag and a
        missing one.
    """
    original = {image.name: set(image.tags) for image in DataSource(dataset_path).read().images}
    corrupted = {name: set(tags) for name, tags in original.items()}
    classes = set().union(*original.values())
    pairs = sorted((name, tag) for name, tags in original.items() for tag in tags)
    rng = random.Random(0)
    for name, tag in rng.sample(pairs, round(_CORRUPTED_FRACTION * len(pairs))):
        wrong_tag = rng.choice(sorted(classes - original[name] - corrupted[name]))
        corrupted[name].remove(tag)
        corrupted[name].add(wrong_tag)
    write_tag_table(table_path, corrupted)
    return {(name, tag) for name in original for tag in original[name] ^ corrupted[name]}

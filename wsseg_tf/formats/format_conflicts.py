"""Directories whose annotation files fit several formats."""

from collections.abc import Sequence
from pathlib import Path

from wsseg_tf.core.errors import UserError
from wsseg_tf.datasets.classes import BACKGROUND, normalize_name
from wsseg_tf.datasets.records import RawDataset
from wsseg_tf.formats.class_directories import list_class_directories
from wsseg_tf.formats.errors import AmbiguousDatasetError, NoTagsError
from wsseg_tf.formats.interface import ReadOptions
from wsseg_tf.formats.registry import FORMATS, read_format
from wsseg_tf.formats.tag_table import reader as tag_table


def has_default_table(path: Path) -> bool:
    """Returns whether the directory `path` has a table named `tags`."""
    return any(map(tag_table.is_default_table, tag_table.find_tables(path)))


def filter_formats(path: Path, keys: list[str], options: ReadOptions) -> list[str]:
    """Drops the formats that the options or the conventions rule out."""
    if len(keys) == 1 or "prepared" in keys:
        return keys[:1]
    if options.split is not None:
        keys = [key for key in keys if FORMATS[key].list_splits(path)] or keys
    if "voc" in keys:  # Its XML files are labelImg's too.
        keys = [key for key in keys if key != "labelimg"]
    if "roboflow_masks" in keys and not has_default_table(path):  # Its legend is a CSV file.
        keys = [key for key in keys if key != "table"]
    if "table" in keys and (options.image_column or options.tag_column or has_default_table(path)):
        # A VOC or SBD root has masks and lists that a table lacks, so neither takes precedence.
        is_benchmark = any(FORMATS[key].list_splits(path) for key in keys if key in ("voc", "sbd"))
        return keys if is_benchmark and not options.tag_column else ["table"]
    return keys


def read_annotated_directory(path: Path, keys: Sequence[str], options: ReadOptions) -> RawDataset:
    """Reads a directory that the formats `keys` fit.

    Raises:
        AmbiguousDatasetError: If several hold tags, and do not give each image the same ones.
        NoTagsError: If none holds tags.
    """
    datasets = {}
    errors: dict[str, UserError] = {}
    for key in keys:
        try:
            datasets[key] = read_format(key, path, options)
        except UserError as error:
            errors[key] = error
    tagged_keys = [key for key in keys if not isinstance(errors.get(key), NoTagsError)] or [keys[0]]
    if len(tagged_keys) > 1:
        summaries = [_summarize_tags(dataset) for dataset in datasets.values()]
        if len(summaries) < len(tagged_keys) or summaries.count(summaries[0]) < len(summaries):
            raise _build_format_error(path, tagged_keys)
    key = tagged_keys[0]
    if key not in errors:
        return datasets[key]
    failure = errors[key]
    is_tag_column_ambiguous = (
        isinstance(failure, AmbiguousDatasetError) and "`tag_column" in failure.hint
    )
    if is_tag_column_ambiguous and not has_default_table(path):
        _add_class_directory_hint(path, failure)
    raise failure


def _add_class_directory_hint(path: Path, error: UserError) -> None:
    names = list_class_directories(path)
    if len(names) > 1:
        error.hint += (
            f" If the classes are the directories ({', '.join(names[:5])}), pass"
            " `data_format='class_directories'`."
        )


def _summarize_tags(dataset: RawDataset) -> list[tuple[str, list[str]]]:
    """Formats keep different directories in an image's name, so only file names are compared."""
    return sorted(
        (Path(image.name).name, sorted(set(map(normalize_name, image.tags)) - {BACKGROUND}))
        for image in dataset.images
    )


def _build_format_error(path: Path, keys: Sequence[str]) -> AmbiguousDatasetError:
    names = [FORMATS[key].name for key in keys]
    if "table" in keys:
        table_names = ", ".join(table.name for table in tag_table.find_tables(path))
        names[keys.index("table")] += f" ({table_names})"
    choices = " or ".join(f"`data_format={key!r}`" for key in keys)
    return AmbiguousDatasetError(
        f"{path} holds several files of tags, which differ: {' and '.join(names)}.",
        hint=f"Name one file in `data`, or pass {choices}.",
    )

"""The dataset formats, by the value of `DataSource.data_format`."""

from pathlib import Path

from wsseg_tf.core.errors import ParameterError
from wsseg_tf.datasets.discovery import PREPARED_MANIFEST_FILE
from wsseg_tf.datasets.records import RawDataset
from wsseg_tf.formats import (
    class_directories,
    coco,
    cvat_xml,
    label_studio,
    labelimg,
    labelme,
    roboflow_masks,
    sbd,
    voc,
    xmp_keywords,
)
from wsseg_tf.formats.interface import DatasetFormat, ReadOptions
from wsseg_tf.formats.prepared import read_prepared
from wsseg_tf.formats.tag_table import reader as tag_table
from wsseg_tf.formats.yolo import reader as yolo

# Layouts with annotation files, in order of precedence.
ANNOTATED_FORMATS = {
    "prepared": DatasetFormat(
        "a prepared dataset",
        lambda path: (path / PREPARED_MANIFEST_FILE).is_file(),
        lambda path, _: read_prepared(path),
    ),
    "voc": voc.FORMAT,
    "sbd": sbd.FORMAT,
    "coco": coco.FORMAT,
    "cvat": cvat_xml.FORMAT,
    "label_studio": label_studio.FORMAT,
    "yolo": yolo.FORMAT,
    "labelme": labelme.FORMAT,
    "labelimg": labelimg.FORMAT,
    "roboflow_masks": roboflow_masks.FORMAT,
    "table": tag_table.FORMAT,
}
# These apply to a directory only if no annotation file holds tags.
FALLBACK_FORMATS = {"class_directories": class_directories.FORMAT, "xmp": xmp_keywords.FORMAT}
FORMATS = ANNOTATED_FORMATS | FALLBACK_FORMATS


def detect_annotated_formats(path: Path, data_format: str | None = None) -> list[str]:
    """Returns the keys of `ANNOTATED_FORMATS` that fit `path`, and equal `data_format` if any."""
    return [
        key
        for key, dataset_format in ANNOTATED_FORMATS.items()
        if data_format in (None, key) and dataset_format.detect(path)
    ]


def read_format(key: str, path: Path, options: ReadOptions) -> RawDataset:
    """Reads `path` with `FORMATS[key]`. Raises `ParameterError` if a `split` cannot apply."""
    if options.split is not None and not FORMATS[key].list_splits(path):
        raise build_no_splits_error(path)
    return FORMATS[key].read(path, options)


def build_no_splits_error(path: Path) -> ParameterError:
    """Returns the error for a `split` that is given for a `path` without splits."""
    return ParameterError(
        f"{path} is not a VOC root or another layout with splits.", hint="Omit `split`."
    )

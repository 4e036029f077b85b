import shutil

import numpy as np
import pytest
from PIL import Image

from tests.support.files import write_file
from tests.support.images import encode_image
from tests.support.raw_datasets import read_all_masks
from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.discovery import MASK_MANIFEST_FILE
from wsseg_tf.datasets.masks import encode_mask
from wsseg_tf.datasets.records import ImageFile
from wsseg_tf.formats.annotated_masks import read_annotated_masks

NAMES = ["a.jpg", "a.png", "cats/1.jpg", "dogs/1.jpg", "dogs/Rex v1.2.JPG", "plain.jpg"]
IMAGES = [ImageFile(name, bytes) for name in NAMES]
LABEL_MAP = (
    "# label:color_rgb:parts:actions\r\n"
    "a:b:250,50,83::\r\n"
    "background:9,9,9::\r\n"
    "dog, small:128,0,0:head,tail:sitting\r\n"
    "(unlabelled):224,224,192::\r\n"
)
COLORS = np.uint8([[[250, 50, 83], [9, 9, 9], [128, 0, 0], [224, 224, 192], [0, 0, 0]]])


def write_mask_directory(directory, *mask_names):
    write_file(directory / "classes.txt", "background\ncat\ndog\n")
    for index, name in enumerate(mask_names):
        write_file(directory / name, encode_mask(np.uint8([[index % 3, 255]])))
    return directory


def write_cvat_export(directory, label_map=LABEL_MAP, mask=COLORS):
    write_file(directory / "labelmap.txt", label_map)
    write_file(directory / "SegmentationClass/dogs/1.png", encode_image(mask))
    write_file(directory / "SegmentationObject/dogs/1.png", encode_image(0 * COLORS))
    return directory


def zip_directory(directory):
    return directory.parent / shutil.make_archive(directory, "zip", directory)


def read_labels(path):
    return read_all_masks(read_annotated_masks(path, IMAGES))


def test_masks_match_images_by_exact_or_inexact_name(tmp_path):
    mask_names = ["a.png.png", "dogs/1.png", "rex v1.2.PNG", "plain.jpg.png", "._a.png"]
    write_mask_directory(tmp_path, *mask_names)
    write_file(tmp_path / MASK_MANIFEST_FILE, "{}")
    assert read_annotated_masks(tmp_path, IMAGES).classes == ("background", "cat", "dog")
    assert read_labels(tmp_path) == {
        "a.png": [[0, 255]],
        "dogs/1.jpg": [[1, 255]],
        "dogs/Rex v1.2.JPG": [[2, 255]],
        "plain.jpg": [[0, 255]],
    }


def test_unmatched_masks_are_all_listed(tmp_path):
    write_mask_directory(tmp_path, "1.png", "a.png", "owls/1.png", "plain.jpg.png", "plain.png")
    with pytest.raises(DatasetError, match="4 of the masks") as error:
        read_annotated_masks(tmp_path, IMAGES)
    assert error.value.details == (
        "1.png: could be for cats/1.jpg or dogs/1.jpg.",
        "a.png: could be for a.jpg or a.png.",
        "owls/1.png",
        "plain.jpg.png: plain.jpg already has plain.png.",
    )


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize("subdirectory", ["", "task 1"])
def test_cvat_export_is_decoded_with_its_label_map(tmp_path, is_zipped, subdirectory):
    path = tmp_path / "export"
    write_cvat_export(path / subdirectory)
    if is_zipped:
        path = zip_directory(path)
    assert read_annotated_masks(path, IMAGES).classes == ("background", "a:b", "dog, small")
    assert read_labels(path) == {"dogs/1.jpg": [[1, 0, 2, 255, 0]]}


@pytest.mark.parametrize(
    "mask",
    [
        Image.fromarray(COLORS).quantize(method=Image.Quantize.MAXCOVERAGE),
        Image.fromarray(COLORS).convert("RGBA"),
        np.uint8([[0, 1, 2, 3, 1]]),
    ],
    ids=["palette", "alpha", "line numbers"],
)
def test_every_cvat_mask_encoding_gives_the_same_labels(tmp_path, mask):
    labels = read_labels(write_cvat_export(tmp_path, mask=mask))
    assert labels == {"dogs/1.jpg": [[1, 0, 2, 255, 0]]}


@pytest.mark.parametrize(
    ("label_map", "message"),
    [
        ("cat:250,50,83::", r"1.png holds the value \(9, 9, 9\)"),
        ("cat:1,2,3::\ndog:1,2,3::", "'dog' has another label's color"),
        ("cat:1,2,300::", "not of the form"),
        ("cat", "not of the form"),
        ("".join(f"c{index}:{index},0,0::\n" for index in range(255)), "255 classes"),
    ],
    ids=["unlisted color", "duplicate color", "out of range", "no color", "too many classes"],
)
def test_invalid_label_map_is_rejected(tmp_path, label_map, message):
    with pytest.raises(DatasetError, match=message):
        read_labels(write_cvat_export(tmp_path, label_map))


def test_path_without_readable_masks_is_rejected(tmp_path):
    archive = zip_directory(write_cvat_export(tmp_path / "export")).read_bytes()
    member_name = b"SegmentationClass/dogs/1.png"
    data_offset = archive.index(member_name) + len(member_name)
    corrupt_archive = archive[:data_offset] + bytes(8) + archive[data_offset + 8 :]
    message_by_path = {
        tmp_path / "missing": "does not exist",
        write_mask_directory(tmp_path / "empty"): "no PNG masks",
        zip_directory(write_mask_directory(tmp_path / "other", "plain.png")): "one labelmap.txt",
        write_file(tmp_path / "truncated.zip", archive[:-30]): "complete zip",
        write_file(tmp_path / "corrupt.zip", corrupt_archive): "unpacked",
    }
    for path, message in message_by_path.items():
        with pytest.raises(DatasetError, match=message):
            read_labels(path)

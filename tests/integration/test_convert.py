import io
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pycocotools.mask
import pytest
import yaml
from PIL import ExifTags, Image
from pycocotools.coco import COCO

import wsseg_tf
from tests.support.files import read_files, write_file
from tests.support.images import decode_labels, encode_image, make_noise_image
from tests.support.polygons import rasterize_by_truncation
from wsseg_tf.core.files import make_partial_path
from wsseg_tf.datasets.classes import IGNORE_INDEX, normalize_name
from wsseg_tf.datasets.discovery import read_images
from wsseg_tf.datasets.images import decode_image
from wsseg_tf.datasets.masks import encode_mask, write_classes
from wsseg_tf.formats.annotated_masks import read_annotated_masks

FORMATS = ["coco", "cvat", "yolo", "cutouts"]
CLASSES = ["background", "#1: cat, 'big'", "../no", "1e3"]
# A ring with a component inside its hole, a single pixel, two full columns, and an ignored pixel.
LABELS = np.uint8(
    [
        [1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 3, 3],
        [1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 3, 3],
        [1, 0, 1, 0, 1, 0, 0, 2, 0, 0, 3, 3],
        [1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 3, 3],
        [1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 3, 3],
        *[[0] * 10 + [3, 3]] * 4,
        [255] + [0] * 9 + [3, 3],
    ]
)
# The stem of each image's mask file, and its labels.
MASKS = {
    "a.jpg": ("a.jpg", LABELS),
    "a.png": ("a.png", LABELS[::-1]),
    "empty.bmp": ("empty", 0 * LABELS),
    "images/rotated é.jpg": ("images/rotated é", LABELS.T),
}


@pytest.fixture(autouse=True)
def write_inputs(tmp_path, monkeypatch):
    """Makes `tmp_path` the working directory, with the subdirectories `input` and `masks`."""
    monkeypatch.chdir(tmp_path)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    gradient = np.uint8(np.mgrid[:10, :12, :3].sum(axis=0) * 8)
    write_file(Path("input/a.jpg"), encode_image(make_noise_image(0, 10, 12), "JPEG"))
    write_file(Path("input/a.png"), encode_image(make_noise_image(1, 10, 12)))
    write_file(Path("input/empty.bmp"), encode_image(make_noise_image(2, 10, 12), "BMP"))
    write_file(Path("input/images/rotated é.jpg"), encode_image(gradient, "JPEG", exif=exif))
    for stem, labels in MASKS.values():
        write_file(Path(f"masks/{stem}.png"), encode_mask(labels))
    write_classes(Path("masks"), CLASSES)


def convert_masks(format_name, out="out", **options):
    return wsseg_tf.convert("masks", "input", out, to=format_name, **options).path


def read_input_image(name):
    return decode_image(Path("input", name).read_bytes())


def get_foreground_labels(image_name):
    _, labels = MASKS[image_name]
    return np.where(labels == IGNORE_INDEX, 0, labels)


def test_coco_round_trips_through_pycocotools():
    coco = COCO(convert_masks("coco", exact=True))
    category_names = {category_id: category["name"] for category_id, category in coco.cats.items()}
    assert category_names == dict(enumerate(CLASSES[1:], start=1))
    assert [image["file_name"] for image in coco.imgs.values()] == list(MASKS)
    assert len(coco.anns) == 3 * 4
    for image_id, image in coco.imgs.items():
        labels = np.zeros((image["height"], image["width"]), np.uint8)
        for annotation in coco.imgToAnns[image_id]:
            mask = coco.annToMask(annotation)
            labels += mask * annotation["category_id"]
            rle = coco.annToRLE(annotation)
            assert annotation["bbox"] == pycocotools.mask.toBbox(rle).tolist()
            assert annotation["area"] == mask.sum()
        np.testing.assert_array_equal(labels, get_foreground_labels(image["file_name"]))


def test_cvat_archive_has_the_documented_layout_and_round_trips():
    path = convert_masks("cvat")
    with zipfile.ZipFile(path) as archive:
        stems = archive.read("ImageSets/Segmentation/default.txt").decode().splitlines()
        label_map_lines = archive.read("labelmap.txt").decode().splitlines()
        exact_names = json.loads(archive.read("dataset_meta.json"))["label_map"]
        assert stems == [stem for stem, _ in MASKS.values()]
        class_colors = decode_labels(archive.read("SegmentationClass/a.jpg.png"))
        assert class_colors[2, 7].tolist() == [0, 128, 0]
        object_colors = decode_labels(archive.read("SegmentationObject/a.jpg.png"))
        np.testing.assert_array_equal(object_colors.any(axis=2), LABELS > 0)
        assert object_colors[0, 0].tolist() != object_colors[2, 2].tolist()
        assert decode_labels(archive.read("JPEGImages/images/rotated é.jpg")).shape == (12, 10, 3)
    assert label_map_lines[2] == "../no:0,128,0::"
    assert all(line.count(":") == 3 and line[0] != "#" for line in label_map_lines)
    assert list(exact_names.values()) == [*CLASSES, "(unlabelled)"]

    mask_set = read_annotated_masks(path, read_images(Path("input")).images)
    assert list(map(normalize_name, mask_set.classes)) == CLASSES
    for name, (_, labels) in MASKS.items():
        np.testing.assert_array_equal(mask_set.masks[name](), labels)


def test_yolo_dataset_has_oriented_images_and_their_polygons():
    directory = convert_masks("yolo", exact=True)
    config = yaml.safe_load((directory / "data.yaml").read_bytes())
    assert config == {"train": "images/train", "val": "images/val", "names": CLASSES[1:]}
    expected_paths = {
        "a.jpg": ("images/{}/a.jpg.jpg", "labels/{}/a.jpg.txt"),
        "a.png": ("images/{}/a.png.png", "labels/{}/a.png.txt"),
        "empty.bmp": ("images/{}/empty.png", "labels/{}/empty.txt"),
        "images/rotated é.jpg": (
            "images/{}/images/rotated é.jpg",
            "images/{}/labels/rotated é.txt",
        ),
    }
    coco_images = json.loads(convert_masks("coco", "out.json", exact=True).read_text())["images"]
    splits = {image["file_name"]: image["split"] for image in coco_images}
    assert sorted(splits.values()) == ["train", "train", "train", "val"]
    for name, templates in expected_paths.items():
        image_path, label_path = (template.format(splits[name]) for template in templates)
        image = decode_labels((directory / image_path).read_bytes())
        np.testing.assert_allclose(image, read_input_image(name), atol=4)
        labels = np.zeros(image.shape[:2], np.uint8)
        for line in (directory / label_path).read_text().splitlines():
            class_index, *coordinates = line.split()
            vertices = np.float32(coordinates).reshape(-1, 2) * labels.shape[::-1]
            assert cv2.contourArea(np.float32(vertices)) > 0.2
            labels += rasterize_by_truncation(vertices, labels.shape) * (int(class_index) + 1)
        np.testing.assert_array_equal(labels, get_foreground_labels(name))
    assert next(directory.rglob("a.jpg.jpg")).read_bytes() == Path("input/a.jpg").read_bytes()


def test_cutouts_are_transparent_outside_their_class():
    all_files = read_files(convert_masks("cutouts"))
    files = {path: png for path, png in all_files.items() if not path.startswith(".")}
    directories = ["#1%3A cat, 'big'", "%2E.%2Fno", "1e3"]
    stems = ["a.jpg", "a.png", "images/rotated é"]
    assert set(files) == {f"{directory}/{stem}.png" for directory in directories for stem in stems}
    for name in ("a.jpg", "images/rotated é.jpg"):
        stem, labels = MASKS[name]
        rgba = np.dstack([read_input_image(name), np.full_like(labels, 255)])
        expected = (rgba * (labels == 1)[..., None])[:5, :5]
        np.testing.assert_array_equal(
            decode_labels(files[f"{directories[0]}/{stem}.png"]), expected
        )
    single_pixel = Image.open(io.BytesIO(files[f"{directories[1]}/a.jpg.png"]))
    assert single_pixel.size == (1, 1)
    assert single_pixel.getpixel((0, 0)) == (*read_input_image("a.jpg")[2, 7], 255)


@pytest.mark.parametrize("format_name", ["yolo", "cutouts"])
def test_output_inside_the_image_directory_is_not_discovered_as_input(format_name):
    convert_masks(format_name, "input/out")
    assert [image.name for image in read_images(Path("input")).images] == list(MASKS)


def test_cvat_lists_the_ignored_class_only_if_it_is_used_and_names_the_import_switch(run_command):
    flags = {"masks": "masks", "images": "input/empty.bmp", "to": "cvat", "out": "out"}
    assert "switch off CVAT's 'Convert masks to polygons'" in run_command("convert", **flags).out
    with zipfile.ZipFile("out") as archive:
        assert b"unlabelled" not in archive.read("labelmap.txt") + archive.read("dataset_meta.json")


def test_yolo_dataset_of_one_image_says_that_it_has_no_validation_split():
    write_file(Path("single.png"), encode_image(make_noise_image(0, 10, 12)))
    write_file(Path("masks/single.png"), encode_mask(LABELS))
    result = wsseg_tf.convert("masks", "single.png", "out", to="yolo")
    assert "There is no validation split" in result.notes[-1]
    assert yaml.safe_load(Path("out/data.yaml").read_bytes())["val"] == "images/train"


def test_exact_flag_keeps_the_regions_that_the_default_drops(run_command):
    labels = np.zeros((100, 100), np.uint8)
    labels[:50] = labels[70, 70] = 1
    write_file(Path("large.png"), encode_image(make_noise_image(0, 100, 100)))
    write_file(Path("masks/large.png"), encode_mask(labels))
    flags = {"masks": "masks", "images": "large.png", "to": "coco"}
    assert "1 of the 2 regions" in run_command("convert", **flags, out="default").out
    assert "regions" not in run_command("convert", "--exact", **flags, out="exact").out
    assert [len(COCO(name).anns) for name in ("default", "exact")] == [1, 2]


@pytest.mark.parametrize("format_name", ["cvat", "yolo", "cutouts"])
@pytest.mark.parametrize("orientation", [1, 3])
def test_written_images_have_no_metadata(format_name, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif[ExifTags.Base.Artist] = "private"
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitudeRef] = "N"
    for name, file_format in [("a.jpg", "JPEG"), ("a.png", "PNG"), ("empty.bmp", "WEBP")]:
        pixels = make_noise_image(0, 10, 12)
        content = encode_image(pixels, file_format, exif=exif, comment="private", xmp=b"private")
        write_file(Path("input", name), content + b"private")
    path = convert_masks(format_name)
    if format_name == "cvat":
        path = Path("unpacked")
        shutil.unpack_archive("out", path, "zip")
    for name, content in read_files(path).items():
        assert b"private" not in content, name
        if name.endswith((".jpg", ".png")):
            assert not Image.open(io.BytesIO(content)).getexif(), name


def test_partial_archive_of_a_killed_command_is_deleted_by_the_next(tmp_path):
    script = (
        "import os, sys, wsseg_tf\n"
        "os.chdir(sys.argv[1])\n"
        "def exit_without_cleanup(progress):\n"
        "    if progress.phase == 'Converting masks' and progress.completed == 2:\n"
        "        os._exit(9)\n"
        "wsseg_tf.convert('masks', 'input', 'a.zip', to='cvat', progress=exit_without_cleanup)\n"
    )
    process = subprocess.run(
        [sys.executable, "-c", script, tmp_path], cwd=Path(__file__).parents[2]
    )
    assert process.returncode == 9
    assert len(list(tmp_path.glob(".*.partial"))) == 1
    convert_masks("cvat", "b.zip")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b.zip", "input", "masks"]


def test_staging_directory_of_a_killed_command_is_deleted():
    write_file(Path("out/.wsseg.lock"), "")
    write_file(make_partial_path(Path("out")) / "labels" / "stale.txt", "0 0 0")
    write_file(Path("out/.keep"), "mine")
    files = read_files(convert_masks("yolo"))
    assert files[".keep"] == b"mine"
    assert not [path for path in files if "stale" in path or "work" in path or "partial" in path]


@pytest.mark.parametrize("format_name", FORMATS)
def test_every_invalid_mask_is_listed_and_nothing_is_written(run_command, tmp_path, format_name):
    write_file(Path("masks/a.png.png"), encode_mask(LABELS.T))
    write_file(Path("masks/empty.png"), b"text")
    paths_before = sorted(tmp_path.rglob("*"))
    flags = {"masks": "masks", "images": "input", "to": format_name, "out": "out"}
    output = run_command("convert", **flags, status=2)
    assert "a.png is 12 x 10, but its mask is 10 x 12" in output.err
    assert "empty.png: not an image" in output.err
    assert sorted(tmp_path.rglob("*")) == paths_before


@pytest.mark.parametrize(
    ("flags", "files", "message"),
    [
        ({"to": "yolov8"}, {}, "Did you mean 'yolo'"),
        ({"out": "input/a.jpg"}, {}, "a.jpg exists"),
        ({"out": "input"}, {}, "is a directory"),
        ({"to": "yolo", "out": "input/a.jpg"}, {}, "a.jpg exists"),
        ({"to": "cutouts", "out": "input"}, {}, "not empty"),
        ({"masks": "input"}, {}, "classes.txt is missing"),
        ({"images": "other"}, {"other/b.jpg": ""}, "None of the masks"),
        ({}, {"input/a.jpg": ""}, "--skip_bad"),
        ({}, {"masks/classes.txt": "background\ncat\nCat\nowl"}, "2 of the masks' classes"),
        ({"to": "cvat"}, {"input/#.png": encode_image(LABELS), "masks/#.png": ""}, "cannot list"),
    ],
)
def test_user_error_is_reported_and_changes_nothing(run_command, tmp_path, flags, files, message):
    for name, content in files.items():
        write_file(Path(name), content)
    files_before = read_files(tmp_path)
    flags = {"masks": "masks", "images": "input", "to": "coco", "out": "out"} | flags
    assert message in run_command("convert", **flags, status=2).err
    assert read_files(tmp_path) == files_before


def test_command_counts_omitted_inputs_and_does_not_import_tensorflow(tmp_path):
    write_file(Path("input/tags.csv"), "image,tags\na.jpg,x\na.png,x\nempty.bmp,x\nnew.png,x\n")
    write_file(Path("input/new.png"), encode_image(LABELS))
    write_file(Path("input/empty.bmp"), b"")
    command = [
        sys.executable,
        *"-X importtime -m wsseg_tf convert --to=coco --skip_bad --json".split(),
        f"--masks={tmp_path}/masks",
        f"--data={tmp_path}/input",
        f"--out={tmp_path}/out.json",
    ]
    process = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert process.returncode == 0, process.stderr
    result = json.loads(process.stdout)
    assert result["photos"] == 2
    assert result["notes"] == [
        f"1 of the {reason}, and are left out."
        for reason in ("images have no mask", "images cannot be read", "masks match no image")
    ]
    imported_modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "wsseg_tf.formats.regions" in imported_modules
    assert not [module for module in imported_modules if module.startswith("tensorflow")]

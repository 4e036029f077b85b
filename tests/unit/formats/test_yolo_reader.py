import numpy as np
import pytest

import wsseg_tf
from tests.support.exports import (
    YOLO_POLYGON,
    make_polygon_labels,
    read_export,
    write_rotated_image,
)
from tests.support.files import write_file
from tests.support.images import write_noise_images
from tests.support.raw_datasets import get_tags_by_name, read_all_masks
from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.boxes import Box
from wsseg_tf.datasets.discovery import MASK_MANIFEST_FILE, read_images
from wsseg_tf.datasets.masks import encode_mask
from wsseg_tf.formats.annotated_masks import read_annotated_masks
from wsseg_tf.formats.yolo import reader as yolo

BOX = "0.5 0.375 0.5 0.25"
NAMES = "names: [cat, dog]\n"


@pytest.fixture
def root(tmp_path):
    directory = tmp_path / "pets"
    write_noise_images(directory / "images", "train/a.jpg", "train/b.jpg", "val/c.jpg")
    write_file(directory / "labels/train/a.txt", f"1 {YOLO_POLYGON}\n")
    write_file(directory / "labels/val/c.txt", f"0 {BOX}\n")
    write_file(directory / "data.yaml", f"train: images/train\nval: images/val\ntest:\n{NAMES}")
    return directory


def test_polygons_give_masks_and_a_missing_label_file_is_background(root):
    dataset = read_export(yolo, root, split="train")
    assert get_tags_by_name(dataset) == {"train/a.jpg": ["dog"], "train/b.jpg": []}
    assert dataset.ground_truth.classes == ("background", "cat", "dog")
    assert read_all_masks(dataset.ground_truth) == {
        "train/a.jpg": make_polygon_labels(2),
        "train/b.jpg": make_polygon_labels(0),
    }
    assert "1 of the images have no label file" in dataset.notes[0]


def test_boxes_give_no_masks(root):
    dataset = read_export(yolo, root / "data.yaml", split="valid")
    assert dataset.ground_truth is None
    assert dataset.boxes["val/c.jpg"]() == [Box("cat", (3, 2, 9, 4))]


def test_image_with_a_box_among_its_polygons_has_no_mask(root):
    write_file(root / "labels/train/b.txt", f"1 {YOLO_POLYGON}\n0 {BOX}\n")
    assert list(read_export(yolo, root, split="train").ground_truth.masks) == ["train/a.jpg"]


def test_mask_has_the_displayed_size(root):
    write_rotated_image(root / "images/train/a.jpg")
    mask = read_export(yolo, root, split="train").ground_truth.masks["train/a.jpg"]()
    assert mask.shape == (12, 8)
    assert mask[3:6, 2:6].sum() == mask.sum() == 2 * 12


def test_split_is_required_unless_all_that_exist_are_the_same(root):
    assert yolo.FORMAT.list_splits(root) == ["train", "val"]
    with pytest.raises(DatasetError, match=r"train, val.*--split"):
        read_export(yolo, root)
    write_file(root / "data.yaml", f"train: images/val\nval: ./images/val/\ntest: x/y\n{NAMES}")
    assert get_tags_by_name(read_export(yolo, root)) == {"val/c.jpg": ["cat"]}


@pytest.mark.parametrize(
    "config",
    [
        "path: ../datasets/other\ntrain: images/val",
        "train: /content/other/images/val",
        "train: C:\\Users\\me\\images\\val",
        "train: pets/images/val",
        "train: ../images/val",
        "train: [images/val]",
        "train: list.txt",
    ],
)
def test_stated_paths_resolve_under_the_root(root, config):
    write_file(root / "list.txt", ".\\images\\val\\c.jpg\r\n".encode("utf-16"))
    write_file(root / "data.yaml", f"{config}\n{NAMES}")
    assert get_tags_by_name(read_export(yolo, root)) == {"val/c.jpg": ["cat"]}


def test_paths_outside_the_root_are_not_read(root):
    write_noise_images(root.parent / "private", "x.jpg")
    write_file(root / "list.txt", f"../private/x.jpg\n{root.parent}/private/x.jpg\n")
    write_file(root / "data.yaml", f"train: list.txt\nval: ../private\n{NAMES}")
    dataset = read_export(yolo, root, split="train")
    assert (len(dataset.images), len(dataset.errors)) == (0, 2)
    with pytest.raises(DatasetError, match="`image_root`"):
        read_export(yolo, root, split="val")


def test_roboflow_layout_has_images_inside_each_split(tmp_path):
    write_noise_images(tmp_path, "train/images/a.jpg", "valid/images/a.jpg", "test/images/a.jpg")
    write_file(tmp_path / "train/labels/a.txt", f"0 {BOX}")
    write_file(tmp_path / "valid/labels/a.txt", f"1 {BOX}")
    splits = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"
    write_file(tmp_path / "data.yaml", f"{splits}nc: 2\nnames: [no, 007]")
    dataset = read_export(yolo, tmp_path, split="val")
    assert get_tags_by_name(dataset) == {"valid/images/a.jpg": ["007"]}
    with pytest.raises(DatasetError, match=r"test/labels/a.txt"):
        read_export(yolo, tmp_path, split="test")
    dataset = read_export(yolo, tmp_path, split="test", needs_tags=False)
    assert (len(dataset.images), dataset.ground_truth) == (1, None)


def test_keypoints_are_not_a_polygon(root):
    write_file(root / "data.yaml", f"train: images/val\nkpt_shape: [2, 2]\n{NAMES}")
    write_file(root / "labels/val/c.txt", f"0 {BOX} 0.1 0.1 0.9 0.9")
    dataset = read_export(yolo, root)
    assert dataset.ground_truth is None
    assert dataset.boxes["val/c.jpg"]() == [Box("cat", (3, 2, 9, 4))]


@pytest.mark.parametrize(
    ("image_directory", "label_directory", "other_files"),
    [
        (".", ".", {"classes.txt": "cat\r\ndog\r\n"}),
        ("images", "labels", {"classes.txt": "cat\ndog"}),
        ("photos", "boxes", {"boxes/classes.txt": "cat\ndog"}),
        (
            "obj_train_data",
            "obj_train_data",
            {
                "obj.names": "cat\ndog\n",
                "obj.data": "classes = 2\ntrain = data/train.txt\nnames = data/obj.names\n",
                "train.txt": "".join(f"data/obj_train_data/{stem}.jpg\n" for stem in "abc"),
            },
        ),
    ],
    ids=["labelImg", "Label Studio", "labelImg with a label directory", "Darknet"],
)
def test_with_a_class_list_only_an_empty_label_file_is_background(
    tmp_path, image_directory, label_directory, other_files
):
    write_noise_images(tmp_path / image_directory, "a.jpg", "b.jpg", "c.jpg")
    write_file(tmp_path / label_directory / "a.txt", f"\ufeff1 {BOX}\r\n")
    write_file(tmp_path / label_directory / "b.txt", "")
    for name, content in other_files.items():
        write_file(tmp_path / name, content)
    dataset = read_export(yolo, tmp_path)
    assert [image.tags for image in dataset.images] == [("dog",), ()]
    assert not dataset.errors
    assert "1 of the images have not been annotated" in dataset.notes[0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"2 {BOX}", "class index 2"),
        (f"-1 {BOX}", "class index -1"),
        ("0 6 3 6 2", "from 0 to 1"),
        ("0 0.5 nan 0.5 0.5", "from 0 to 1"),
        ("0 0.5 0.5 0.5", "neither a box nor a polygon"),
        ("0 0,5 0,5 0,5 0,5", "'0,5'"),
    ],
)
def test_invalid_line_is_an_error_of_its_image(root, line, message):
    write_file(root / "labels/train/b.txt", f"\n{line}\n")
    dataset = read_export(yolo, root, split="train")
    assert list(get_tags_by_name(dataset)) == ["train/a.jpg"]
    assert dataset.errors[0].startswith("b.txt, line 2: ")
    assert message in dataset.errors[0]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("train: images/val\nnc: 2", "'names' is missing"),
        (f"train: images/val\nnc: 3\n{NAMES}", "nc is 3"),
        ("names: [cat", "not valid YAML"),
        (NAMES, "names no images"),
        (f"train: valid/images\n{NAMES}", "'valid/images', which is not in"),
    ],
)
def test_invalid_yaml_is_rejected(root, config, message):
    write_file(root / "data.yaml", config)
    with pytest.raises(DatasetError, match=message):
        read_export(yolo, root)


def test_blank_line_in_a_class_list_is_rejected(tmp_path):
    write_file(tmp_path / "a.txt", f"1 {BOX}")
    write_file(tmp_path / "classes.txt", "cat\n\ndog")
    with pytest.raises(DatasetError, match="blank line after 'cat'"):
        read_export(yolo, tmp_path)


def test_class_list_without_label_files_is_not_detected(tmp_path):
    write_noise_images(tmp_path, "a.png")
    write_file(tmp_path / "classes.txt", "background\ncat")
    write_file(tmp_path / "notes.txt", "12 images")
    assert not yolo.FORMAT.detect(tmp_path)


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-16", "\r\n"), ("utf-8-sig", "\r")])
def test_yaml_may_have_any_unicode_encoding_and_line_end(root, encoding, line_end):
    write_file(root / "data.yaml", f"train: images/val{line_end}names: [café]".encode(encoding))
    assert get_tags_by_name(read_export(yolo, root)) == {"val/c.jpg": ["café"]}


def test_output_of_convert_reads_back_as_a_dataset_and_as_masks(tmp_path):
    names = ["a.jpg", "a.png", "images/b.jpg", "x/c.jpg"]
    mask_names = ["a.jpg.png", "a.png.png", "images/b.png", "x/c.png"]
    write_noise_images(tmp_path / "input", *names)
    write_file(tmp_path / "masks/classes.txt", "background\nno\n1e3")
    labels = np.random.default_rng(0).integers(3, size=(len(names), 8, 12), dtype=np.uint8)
    for mask_name, mask in zip(mask_names, labels, strict=True):
        write_file(tmp_path / "masks" / mask_name, encode_mask(mask))
    output = tmp_path / "output"
    wsseg_tf.convert(tmp_path / "masks", tmp_path / "input", output, to="yolo", exact=True)
    assert (output / MASK_MANIFEST_FILE).is_file()

    masks = read_annotated_masks(output, read_images(tmp_path / "input").images)
    assert masks.classes == ("background", "no", "1e3")
    assert read_all_masks(masks) == dict(zip(names, labels.tolist(), strict=True))
    datasets = [read_export(yolo, output, split=split) for split in ("train", "val")]
    actual = [mask for item in datasets for mask in read_all_masks(item.ground_truth).values()]
    assert sorted(actual) == sorted(labels.tolist())

"""The dataset readers on real data, and through `prepare` and `evaluate_boxes`."""

import json
import shutil

import numpy as np
import pytest
import scipy.io
import tensorflow as tf
from pycocotools.coco import COCO

import wsseg_tf
from tests.support.files import write_file
from tests.support.images import write_noise_images
from tests.support.raw_datasets import get_tags_by_name, read_all_masks
from wsseg_tf import DataSource
from wsseg_tf.core.errors import ArtifactError, DatasetError, OutputExistsError
from wsseg_tf.datasets.boxes import Box
from wsseg_tf.formats.boxes_json import write_boxes


def test_real_sbd_masks_equal_those_that_scipy_reads(real_data_directory):
    root = real_data_directory / "formats" / "sbd"
    dataset = DataSource(root).read()
    assert get_tags_by_name(dataset)["2008_000051.jpg"] == ["bottle", "chair", "person"]
    for name, read_mask in dataset.ground_truth.masks.items():
        path = root / "cls" / name.replace(".jpg", ".mat")
        variables = scipy.io.loadmat(path, simplify_cells=True)
        np.testing.assert_array_equal(read_mask(), variables["GTcls"]["Segmentation"])


def test_real_coco_tags_and_masks_equal_those_of_the_coco_api(real_data_directory):
    (path,) = (real_data_directory / "formats" / "coco").rglob("*.json")
    reference = COCO(path)
    dataset = DataSource(path).read()
    assert len(dataset.ground_truth.classes) == 81
    expected_tags = {}
    for image_id, image in reference.imgs.items():
        foreground = np.zeros((image["height"], image["width"]), bool)
        tags = set()
        for annotation in reference.imgToAnns[image_id]:
            foreground |= reference.annToMask(annotation) > 0
            tags.add(reference.cats[annotation["category_id"]]["name"])
        labels = dataset.ground_truth.masks[image["file_name"]]()
        np.testing.assert_array_equal(labels > 0, foreground)
        expected_tags[image["file_name"]] = sorted(tags)
    assert get_tags_by_name(dataset) == expected_tags


def read_image_files(dataset):
    return {image.name: image.read() for image in dataset.images}


def test_prepared_dataset_is_complete_and_relocatable(val_directory, tmp_path):
    original = DataSource(val_directory).read()
    wsseg_tf.prepare(val_directory, tmp_path / "first")
    prepared = DataSource(shutil.move(tmp_path / "first", tmp_path / "moved")).read()
    assert get_tags_by_name(prepared) == get_tags_by_name(original)
    assert read_image_files(prepared) == read_image_files(original)
    assert read_all_masks(prepared.ground_truth) == read_all_masks(original.ground_truth)


def test_prepared_records_parse_as_documented(val_directory, tmp_path):
    wsseg_tf.prepare(val_directory, tmp_path)
    manifest = json.loads((tmp_path / "wsseg-dataset.json").read_text())
    string_feature = tf.io.FixedLenFeature([], tf.string)
    features = {
        "name": string_feature,
        "image": string_feature,
        "tags": tf.io.VarLenFeature(tf.int64),
    }
    payloads = tf.data.TFRecordDataset([str(tmp_path / shard) for shard in manifest["photos"]])
    examples = [tf.io.parse_single_example(payload, features) for payload in payloads]
    (example,) = [example for example in examples if example["name"].numpy() == b"0.png"]
    assert [manifest["classes"][tag] for tag in example["tags"].values] == ["red"]
    assert example["image"].numpy() == (val_directory / "images" / "0.png").read_bytes()


def test_prepared_dataset_is_replaced_only_with_overwrite(train_directory, val_directory, tmp_path):
    wsseg_tf.prepare(val_directory, tmp_path)
    with pytest.raises(OutputExistsError, match="`overwrite=True`"):
        wsseg_tf.prepare(train_directory, tmp_path)
    wsseg_tf.prepare(train_directory, tmp_path, overwrite=True)
    assert len(DataSource(tmp_path).read().images) == 32
    assert not list(tmp_path.glob("truth/*"))


@pytest.mark.parametrize(
    ("pattern", "corrupt", "message"),
    [
        ("photos/*.tfrecord", lambda content: content[:-9], "truncated"),
        ("photos/*.tfrecord", lambda content: content[:99] + b"x" * 9 + content[108:], " corrupt"),
        ("*.json", lambda content: content.replace(b'"format": 1', b'"format": 2'), "Upgrade"),
        ("*.json", lambda content: content.replace(b'"photos"', b'"x"'), " corrupt"),
    ],
)
def test_corrupt_prepared_dataset_is_rejected(val_directory, tmp_path, pattern, corrupt, message):
    wsseg_tf.prepare(val_directory, tmp_path)
    path = next(tmp_path.glob(pattern))
    path.write_bytes(corrupt(path.read_bytes()))
    with pytest.raises(ArtifactError, match=message):
        DataSource(tmp_path).read()


def write_voc_with_one_box(directory):
    bndbox = "<bndbox><xmin>3</xmin><ymin>2</ymin><xmax>4</xmax><ymax>2</ymax></bndbox>"
    xml = f"<annotation><object><name>cat</name>{bndbox}</object></annotation>"
    write_file(directory / "Annotations" / "a.xml", xml)
    write_noise_images(directory / "JPEGImages", "a.png")
    return directory


def write_coco_with_one_box(directory):
    content = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [{"id": 7, "name": "cat"}],
        "annotations": [{"image_id": 1, "category_id": 7, "bbox": [2, 1, 2, 1]}],
    }
    write_noise_images(directory, "a.png")
    return write_file(directory / "instances.json", json.dumps(content))


@pytest.mark.parametrize("write_dataset", [write_voc_with_one_box, write_coco_with_one_box])
@pytest.mark.parametrize(("xyxy", "expected_map"), [((2, 1, 4, 2), 100), ((3, 1, 5, 2), 0)])
def test_ground_truth_boxes_are_pixel_exact(tmp_path, write_dataset, xyxy, expected_map):
    write_boxes(tmp_path / "out" / "boxes.json", {"a.png": [Box("cat", xyxy)]})
    scores = wsseg_tf.evaluate_boxes(write_dataset(tmp_path / "data"), masks=tmp_path / "out")
    assert scores.map == expected_map


@pytest.mark.parametrize(
    ("valid", "invalid", "message"),
    [("[2,", "[NaN,", "not four numbers"), ('"cat"', '""', "no name")],
)
def test_evaluate_boxes_rejects_an_invalid_coco_object(tmp_path, valid, invalid, message):
    path = write_coco_with_one_box(tmp_path)
    write_file(path, path.read_text().replace(valid, invalid))
    with pytest.raises(DatasetError, match=message):
        wsseg_tf.evaluate_boxes(path, masks=tmp_path)

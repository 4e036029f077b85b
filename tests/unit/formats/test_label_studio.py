import json

import numpy as np
import pytest

from tests.support.exports import (
    make_label_studio_polygon,
    make_label_studio_result,
    make_label_studio_task,
    make_polygon_labels,
    read_export,
)
from tests.support.files import write_file
from tests.support.images import write_noise_images
from tests.support.raw_datasets import get_tags_by_name, read_all_masks
from wsseg_tf.core.errors import DatasetError, ParameterError
from wsseg_tf.formats import label_studio
from wsseg_tf.formats.label_studio_results import decode_brush

# From `encode_rle` of label-studio-sdk 2.1.6: rows 2 and 3 of the columns 3 to 7, and pixel (6, 0).
BRUSH_RLE = list(bytes.fromhex("00000180391bfe6b00c27ff86c0309ffe6f008fff2d800"))


@pytest.fixture
def root(tmp_path):
    write_noise_images(tmp_path, "a.jpg", "b.jpg", "c.jpg")
    return tmp_path


def read_records(root, *records, **options):
    path = write_file(root / "export.json", json.dumps(records))
    return read_export(label_studio, path, **options)


def read_results(root, *results, **options):
    return read_records(root, make_label_studio_task("a.jpg", *results), **options)


def make_annotation(choice, **fields):
    return {"result": [make_label_studio_result(choices=[choice])], **fields}


@pytest.mark.parametrize(
    ("url", "file_name"),
    [
        ("/data/upload/3/0a1b2c3d-x.jpg", "0a1b2c3d-x.jpg"),
        ("/data/upload/3/0a1b2c3d-my_cat_1.jpg", "cats/my cat (1).jpg"),
        ("/data/local-files/?d=home%5Cx/my%20cat.jpg", "x/my cat.jpg"),
        ("s3://bucket/batch/x.jpg?signature=1", "x.jpg"),
    ],
)
def test_url_resolves_to_a_local_image(root, url, file_name):
    write_noise_images(root, file_name)
    task = make_label_studio_task(url, make_label_studio_result(choices=["cat", "sea lion"]))
    assert get_tags_by_name(read_records(root, task)) == {file_name: ["cat", "sea lion"]}
    assert label_studio.FORMAT.detect(root)


def test_task_without_a_submitted_annotation_is_left_out(root):
    dataset = read_records(
        root,
        make_label_studio_task("a.jpg"),
        {"data": {"image": "b.jpg"}, "annotations": [make_annotation("cat", was_cancelled=True)]},
        {"data": {"image": "c.jpg"}, "annotations": [], "predictions": [make_annotation("cat")]},
    )
    assert get_tags_by_name(dataset) == {"a.jpg": []}
    assert dataset.notes == ("2 of the images have not been annotated yet, and are not used.",)


@pytest.mark.parametrize(
    ("annotations", "has_note"),
    [
        ([make_annotation("cat"), make_annotation("cat"), make_annotation("dog")], True),
        ([make_annotation("dog"), make_annotation("cat")], True),
        (
            [make_annotation("cat", updated_at="2025"), make_annotation("x", updated_at="2024")],
            True,
        ),
        ([make_annotation("cat", ground_truth=True), make_annotation("dog")], False),
        ([make_annotation("cat"), make_annotation("dog", was_cancelled=True)], False),
    ],
    ids=["majority", "last", "latest", "ground truth", "cancelled"],
)
def test_one_of_several_annotations_is_selected(root, annotations, has_note):
    dataset = read_records(root, {"data": {"image": "a.jpg"}, "annotations": annotations})
    assert get_tags_by_name(dataset) == {"a.jpg": ["cat"]}
    assert ("annotators disagree" in dataset.notes[0]) == has_note


def test_choices_of_a_labeled_region_are_not_tags(root):
    points = make_label_studio_polygon("cat")["value"]["points"]
    dataset = read_results(
        root,
        make_label_studio_result("outline", points=points),
        make_label_studio_result("label", points=points, labels=["cat"]),
        make_label_studio_result("pose", points=points, choices=["sitting"]),
        {"type": "relation", "from_id": "x", "to_id": "y"},
        make_label_studio_result("comment", text=["blurred"]),
    )
    assert get_tags_by_name(dataset) == {"a.jpg": ["cat"]}
    assert read_all_masks(dataset.ground_truth) == {"a.jpg": make_polygon_labels(1)}


def test_rectangle_rotates_about_its_top_left_corner_in_pixels(root):
    geometry = {"x": 50, "y": 25, "width": 25, "height": 25, "rotation": 90}
    dataset = read_results(root, make_label_studio_result(**geometry, rectanglelabels=["cat"]))
    assert dataset.ground_truth is None
    assert dataset.boxes["a.jpg"]()[0].xyxy == pytest.approx((4, 2, 6, 5))


def test_ellipse_is_a_center_and_radii(root):
    geometry = {"x": 50, "y": 50, "radiusX": 25, "radiusY": 25}
    dataset = read_results(root, make_label_studio_result(**geometry, ellipselabels=["cat"]))
    y, x = np.indices((8, 12)) + 0.5
    expected = np.hypot((x - 6) / 3, (y - 4) / 2) < 1
    np.testing.assert_array_equal(dataset.ground_truth.masks["a.jpg"](), expected)


def test_brush_is_decoded(root):
    dataset = read_results(root, make_label_studio_result(rle=BRUSH_RLE, brushlabels=["cat"]))
    expected = np.zeros((8, 12))
    expected[2:4, 3:8] = 1
    expected[6, 0] = 1
    np.testing.assert_array_equal(dataset.ground_truth.masks["a.jpg"](), expected)


def test_brush_may_list_its_samples_without_repetition():
    header = f"{8:032b}{7:05b}" + f"{2:04b}" * 4
    samples = "".join(f"{sample:08b}" for sample in [9, 9, 9, 20, 0, 0, 0, 200])
    bits = f"{header}000{7:03b}{samples}".ljust(128, "0")
    assert decode_brush(int(bits, 2).to_bytes(16), (1, 2)).tolist() == [[False, True]]


@pytest.mark.parametrize(
    ("rle", "size", "message"),
    [(BRUSH_RLE[:-3], (8, 12), "truncated"), (BRUSH_RLE, (8, 13), "not 13 x 8")],
)
def test_invalid_brush_is_rejected(rle, size, message):
    with pytest.raises(ValueError, match=message):
        decode_brush(bytes(rle), size)


def test_region_without_a_label_is_an_error_of_its_image(root):
    dataset = read_results(root, make_label_studio_result(x=1, y=1, width=5, height=5))
    assert "a region has no label" in dataset.errors[0]


def test_minimal_export_has_choices_and_regions(root):
    region = make_label_studio_polygon("cat")["value"]
    dataset = read_records(
        root,
        {"image": "a.jpg", "site": "x", "id": 1, "label": [region], "annotation_id": 1},
        {"image": "b.jpg", "site": "x", "id": 2, "choice": "dog", "annotation_id": 2},
        {"image": "b.jpg", "id": 2, "choice": {"choices": ["dog", "owl"]}, "annotation_id": 3},
        {"image": "c.jpg", "site": "x", "id": 3, "annotator": "", "annotation_id": None},
    )
    assert get_tags_by_name(dataset) == {"a.jpg": ["cat"], "b.jpg": ["dog", "owl"]}
    assert read_all_masks(dataset.ground_truth) == {"a.jpg": make_polygon_labels(1)}


def test_minimal_export_with_several_text_fields_needs_tag_column(root):
    record = {"image": "a.jpg", "id": 1, "species": "cat", "remark": "blurred", "annotator": 1}
    with pytest.raises(DatasetError, match=r"species, remark.*--tag_column"):
        read_records(root, record)
    with pytest.raises(ParameterError, match="Did you mean 'species'"):
        read_records(root, record, tag_column="specie")
    assert get_tags_by_name(read_records(root, record, tag_column="species")) == {"a.jpg": ["cat"]}


def test_task_with_several_images_needs_image_column(root):
    task = {"data": {"left": "a.jpg", "right": "b.jpg"}, "annotations": [make_annotation("cat")]}
    with pytest.raises(DatasetError, match="--image_column"):
        read_records(root, task)
    assert get_tags_by_name(read_records(root, task, image_column="right")) == {"b.jpg": ["cat"]}


@pytest.mark.parametrize(
    "content", ['{"images": [], "annotations": []}', '[{"image": "a.jpg", "annotations": []}]', ""]
)
def test_other_json_is_not_detected(tmp_path, content):
    assert not label_studio.FORMAT.detect(write_file(tmp_path / "export.json", content))

import numpy as np
import pytest

from tests.support.files import write_file
from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.boxes import Box
from wsseg_tf.datasets.masks import encode_mask
from wsseg_tf.datasets.shards import MaskRecord
from wsseg_tf.formats.data_source import DataSource
from wsseg_tf.metrics.evaluation_dataset import EvaluationDataset

CAT_LABEL = 8
LABELS = np.uint8([[0, CAT_LABEL, CAT_LABEL], [0, 0, 255]])
# Spelled out, because the fingerprint hashes the file, and an encoder's output may change.
PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d4948445200000003000000020800000000b81f39c6000000"
    "1049444154789c636c6060606260600000039800840668b3d00000000049454e44ae426082"
)


def write_voc_dataset(directory):
    """Writes two images with a mask and a box each. The box of `b` is marked difficult."""
    corners = "<xmin>2</xmin><ymin>1</ymin><xmax>3</xmax><ymax>1</ymax>"
    for difficult, stem in enumerate("ab"):
        fields = f"<name>cat</name><difficult>{difficult}</difficult><bndbox>{corners}</bndbox>"
        annotation = f"<annotation><object>{fields}</object></annotation>"
        write_file(directory / "Annotations" / f"{stem}.xml", annotation)
        write_file(directory / "JPEGImages" / f"{stem}.png", PNG)
        write_file(directory / "SegmentationClass" / f"{stem}.png", encode_mask(LABELS))
    return directory


@pytest.fixture
def directory(tmp_path):
    return write_voc_dataset(tmp_path)


# Computed by wsseg 0.1.0. A run stores it, to detect that its validation set has changed.
@pytest.mark.parametrize(
    ("with_boxes", "expected"),
    [(False, "aeec6d730044009b4bac9719498da94b"), (True, "440c610d28b892eaeeacb52dd828fe16")],
)
def test_fingerprint_matches_the_first_release(directory, with_boxes, expected):
    assert EvaluationDataset.read(DataSource(directory), with_boxes).fingerprint == expected


def test_fingerprint_depends_on_the_masks(directory):
    original = EvaluationDataset.read(DataSource(directory)).fingerprint
    write_file(directory / "SegmentationClass" / "a.png", encode_mask(LABELS[::-1]))
    assert EvaluationDataset.read(DataSource(directory)).fingerprint != original


def test_boxes_are_read_only_on_request(directory):
    assert EvaluationDataset.read(DataSource(directory)).boxes == {}
    assert EvaluationDataset.read(DataSource(directory), with_boxes=True).boxes == {
        "a.png": [Box("cat", (1, 0, 3, 1))],
        "b.png": [Box("cat", (1, 0, 3, 1), difficult=True)],
    }


def test_image_without_a_mask_is_left_out_with_a_warning(directory, caplog):
    (directory / "SegmentationClass" / "b.png").unlink()
    dataset = EvaluationDataset.read(DataSource(directory), with_boxes=True)
    assert [image.name for image in dataset.images.images] == ["a.png"]
    assert list(dataset.boxes) == ["a.png"]
    assert "1 of the images have no ground-truth mask" in caplog.text


def test_corrupt_image_is_left_out_only_with_skip_bad(directory):
    write_file(directory / "JPEGImages" / "b.png", b"text")
    with pytest.raises(DatasetError, match=r"b\.png"):
        EvaluationDataset.read(DataSource(directory))
    dataset = EvaluationDataset.read(DataSource(directory, skip_bad=True), with_boxes=True)
    assert list(dataset.ground_truth.masks) == list(dataset.boxes) == ["a.png"]


def test_dataset_without_masks_is_rejected(tmp_path):
    write_file(tmp_path / "cat" / "a.png", PNG)
    with pytest.raises(DatasetError, match="no ground-truth masks"):
        EvaluationDataset.read(DataSource(tmp_path))


def test_every_invalid_mask_is_listed(directory):
    write_file(directory / "SegmentationClass" / "a.png", encode_mask(LABELS.T))
    write_file(directory / "SegmentationClass" / "b.png", b"text")
    with pytest.raises(DatasetError, match="2 of the masks cannot be scored") as caught:
        EvaluationDataset.read(DataSource(directory))
    size_error, decoding_error = caught.value.details
    assert size_error == "a.png is 3 x 2, but its mask is 2 x 3."
    assert "b.png: not an image" in decoding_error


def test_check_classes_needs_one_common_foreground_class(directory):
    dataset = EvaluationDataset.read(DataSource(directory))
    dataset.check_classes(["background", "yak", "Cat"])
    with pytest.raises(DatasetError, match="no name in common"):
        dataset.check_classes(["background", "yak"])


def test_score_matches_records_by_name(directory):
    write_file(directory / "SegmentationClass" / "b.png", encode_mask(np.zeros_like(LABELS)))
    predictions = [
        MaskRecord("b.png", encode_mask(np.zeros_like(LABELS))),
        MaskRecord("a.png", encode_mask(np.uint8([[0, 1, 0], [0, 0, 1]]))),
    ]
    scores = EvaluationDataset.read(DataSource(directory)).score(["background", "cat"], predictions)
    assert scores.iou == {"background": 90, "cat": 50}

import logging

import pytest

from tests.support.raw_datasets import make_noise_file
from wsseg_tf.datasets.records import RawDataset
from wsseg_tf.datasets.tag_warnings import collect_class_warnings, collect_spelling_notes
from wsseg_tf.datasets.validation import validate_dataset


@pytest.mark.parametrize(
    ("tags_per_image", "expected"),
    [
        ([[1]] * 15 + [[]], []),
        ([[1]] * 14 + [[]], ["only 14 of"]),
        ([[1]] * 15, ["on every image"]),
        ([[1, 2]] * 15 + [[2]], ["co-occurs with dog"]),
        ([[1, 2]] * 15 + [[1], []], []),
    ],
)
def test_class_gets_one_warning_per_cause(tags_per_image, expected):
    warnings = collect_class_warnings(("background", "cat", "dog"), tags_per_image)[1]
    for phrase, warning in zip(expected, warnings, strict=True):
        assert phrase in warning


@pytest.mark.parametrize(
    ("common", "rare", "is_reported"),
    [
        ("crack", "cracks", True),
        ("bare soil", "bare_soil", True),
        ("café", "cafe", True),
        ("scratch", "scrach", True),
        ("dog", "dgo", True),
        ("dog", "dogg", True),
        ("cat", "car", False),
        ("boat", "goat", False),
        ("grade 1", "grade 2", False),
        ("type a", "type b", False),
        ("1.1", "11", False),
    ],
)
def test_near_duplicate_spellings_are_reported(common, rare, is_reported):
    assert bool(collect_spelling_notes({common: 30, rare: 2})) == is_reported


def test_tag_that_joins_two_classes_is_reported():
    (note,) = collect_spelling_notes({"cat": 9, "dog": 9, "cat/dog": 1, "tv/monitor": 9})
    assert "own: 'cat/dog'." in note


def test_similar_names_of_two_frequent_classes_are_not_reported():
    assert collect_spelling_notes({"horse": 30, "house": 20}) == ()


def test_validation_logs_class_warnings_but_keeps_them_out_of_the_notes(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("wsseg_tf"), "propagate", True)
    images = (make_noise_file("a.jpg", "crack"), make_noise_file("b.jpg", "crack", "cracks"))
    dataset = validate_dataset(RawDataset(images), skip_bad=False)
    assert "crack: It is tagged on only 2 of the images. It is tagged on every image" in caplog.text
    (note,) = dataset.notes
    assert "'crack' (2) and 'cracks' (1)" in note
    assert note in caplog.text

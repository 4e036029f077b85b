import numpy as np
import pytest

from wsseg_tf.core.errors import CancelledError
from wsseg_tf.core.progress import report_progress
from wsseg_tf.datasets.labels import encode_multi_hot
from wsseg_tf.datasets.records import ImageFile, MaskSet
from wsseg_tf.datasets.shards import ImageShards, ValidatedImage
from wsseg_tf.datasets.validation import TaggedDataset
from wsseg_tf.reporting.class_diagnostics import compute_diagnostics
from wsseg_tf.reporting.review import MaskStatistics

CLASSES = ("background", "cat", "dog", "owl")
PSEUDO_MASK = np.uint8([[0, 1]])
UNTAGGED = [{}]


def diagnose_images(confidences, ground_truth=None):
    """`confidences` maps tag to confidence for each image. The images are named by index."""
    images = []
    statistics = []
    for index, confidence_by_tag in enumerate(confidences):
        name = str(index)
        tags = list(confidence_by_tag)
        confidence = np.array(list(confidence_by_tag.values()))
        presence = encode_multi_hot(tags, 3)
        images.append(ValidatedImage(ImageFile(name, bytes), "0", (1, 2), tags))
        statistics.append(MaskStatistics(name, tags, confidence, presence, np.float32(1)))
    dataset = TaggedDataset(CLASSES, ImageShards((tuple(images),)), ("A dataset note.",))
    return compute_diagnostics(dataset, statistics, lambda _: PSEUDO_MASK, ground_truth)


def test_classes_are_summarized_in_label_order():
    diagnostics = diagnose_images([{3: 0.5}, {1: 0.25, 3: 1}])
    summaries = [
        (entry.name, entry.label, entry.image_count, entry.mean_confidence)
        for entry in diagnostics.classes
    ]
    assert summaries == [("cat", 1, 1, 0.25), ("owl", 3, 2, 0.75)]
    assert len(diagnostics.review.masks) == 2
    assert (diagnostics.scores, diagnostics.notes) == (None, ("A dataset note.",))


@pytest.mark.parametrize(
    ("confidences", "expected"),
    [
        ([{1: 0.9}] * 15 + UNTAGGED, []),
        ([{1: 0.9}] * 14 + UNTAGGED, ["only 14 of"]),
        ([{1: 0.9}] * 15, ["on every image"]),
        ([{1: 0.9, 2: 0.9, 3: 0.9}] * 15 + UNTAGGED, ["co-occurs with dog and owl"]),
        ([{1: 0.9, 2: 0.9}] * 15 + [{1: 0.9}] + UNTAGGED, []),
        ([{1: 0.9}] * 12 + [{1: 0}] * 3 + UNTAGGED, []),
        ([{1: 0.9}] * 11 + [{1: 0}] * 4 + UNTAGGED, ["no pixels in 4 of its 15"]),
        ([{1: 0.41}] * 15 + UNTAGGED, []),
        ([{1: 0.39}] * 15 + UNTAGGED, ["confidence is below 0.4"]),
        ([{1: 0, 2: 0.9}], ["only 1 of", "on every image", "no pixels in 1 of"]),
    ],
)
def test_unreliable_class_gets_one_warning_per_reason(confidences, expected):
    unreliable_classes = diagnose_images(confidences).unreliable_classes
    assert ("cat" in unreliable_classes) == bool(expected)
    for phrase, warning in zip(expected, unreliable_classes.get("cat", []), strict=True):
        assert phrase in warning


@pytest.mark.parametrize(
    ("image_count", "most_confident", "least_confident"),
    [(1, [0], []), (3, [2, 1], [0]), (10, [9, 8, 7, 6], [0, 1, 2, 3])],
)
def test_examples_are_disjoint_extremes(image_count, most_confident, least_confident):
    (cat,) = diagnose_images([{1: index / 10} for index in range(image_count)]).classes
    assert [int(example.image.name) for example in cat.most_confident] == most_confident
    assert [int(example.image.name) for example in cat.least_confident] == least_confident


def test_only_training_images_with_ground_truth_are_scored():
    ground_truth = MaskSet(CLASSES, {"1": np.uint8([[1, 1]]).copy, "skipped": PSEUDO_MASK.copy})
    scores = diagnose_images([{1: 1}, {1: 1}], ground_truth).scores
    assert (scores.photos, scores.iou["cat"]) == (1, 50)
    assert diagnose_images([{1: 1}], ground_truth).scores is None


def test_invalid_ground_truth_gives_a_note_and_no_scores(caplog):
    diagnostics = diagnose_images([{1: 1}], MaskSet(CLASSES, {"0": PSEUDO_MASK.T.copy}))
    assert diagnostics.scores is None
    assert diagnostics.notes[0] == "A dataset note."
    assert "the ground truth cannot be used" in diagnostics.notes[1]
    assert "1 of the masks cannot be scored" in caplog.text


def test_cancellation_is_not_turned_into_a_note():
    with pytest.raises(CancelledError), report_progress(lambda _: False):
        diagnose_images([{1: 1}], MaskSet(CLASSES, {"0": PSEUDO_MASK.copy}))

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import jaccard_score

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.core.progress import Progress, report_progress
from wsseg_tf.datasets.records import MaskSet
from wsseg_tf.metrics.iou import score_masks

CLASSES = ("background", "cat", "dog", "owl")
RNGS = st.integers(0, 2**16).map(np.random.default_rng)


def score_arrays(targets, predictions, predicted_classes=CLASSES, target_classes=CLASSES):
    """Scores two lists of masks. The images are named by their indices."""
    readers = {
        str(index): np.atleast_2d(np.uint8(labels)).copy for index, labels in enumerate(targets)
    }
    return score_masks(
        MaskSet(target_classes, readers),
        predicted_classes,
        lambda name: np.atleast_2d(np.uint8(predictions[int(name)])),
    )


def test_pixels_accumulate_over_images_and_ignored_pixels_are_skipped():
    scores = score_arrays([[0, 1, 1, 255], [0, 0, 2, 1]], [[0, 1, 0, 2], [0, 0, 2, 1]])
    assert scores.iou == pytest.approx({"background": 75, "cat": 200 / 3, "dog": 100})
    assert scores.miou == pytest.approx((75 + 200 / 3 + 100) / 3)
    assert (scores.photos, scores.notes) == (2, [])


@given(st.integers(0, 999), st.sampled_from([2, 21, 255]))
def test_miou_matches_scikit_learn(seed, class_count):
    targets, predictions = np.random.default_rng(seed).integers(class_count, size=(2, 3, 400))
    classes = ("background", *map(str, range(1, class_count)))
    expected = 100 * jaccard_score(targets.ravel(), predictions.ravel(), average="macro")
    assert score_arrays(targets, predictions, classes, classes).miou == pytest.approx(expected)


@settings(max_examples=20)
@given(RNGS)
def test_iou_is_invariant_to_image_partition_class_order_and_ignored_pixels(rng):
    target, prediction = rng.integers(4, size=(2, 60))
    class_order = np.r_[0, 1 + rng.permutation(3)]
    valid_mask = rng.random(60) < 0.7
    expected = score_arrays([target[valid_mask]], [prediction[valid_mask]])
    actual = score_arrays(
        targets=np.where(valid_mask, target, 255).reshape(3, 20),
        predictions=class_order.argsort()[prediction].reshape(3, 20),
        predicted_classes=[CLASSES[label] for label in class_order],
    )
    assert actual.iou == pytest.approx(expected.iou)


def test_binary_foreground_stored_as_255_gets_a_note():
    scores = score_arrays([[0, 255]], [[0, 1]], CLASSES[:2], CLASSES[:2])
    assert "must be 1, and not 255" in scores.notes[0]


def test_classes_are_matched_by_name():
    scores = score_arrays([[0, 1, 2]], [[2, 3, 1]], ("background", "Dog", "yak", "cat"))
    assert scores.miou == 100
    assert "yak" in scores.notes[0]


@pytest.mark.parametrize(
    ("target_classes", "expected_miou"), [(CLASSES[:2], 100), (CLASSES, (50 + 100 + 0) / 3)]
)
def test_pixels_of_a_class_without_ground_truth_are_reported(target_classes, expected_miou):
    scores = score_arrays([[0, 0, 1, 1, 255]], [[0, 2, 1, 1, 3]], target_classes=target_classes)
    assert scores.miou == pytest.approx(expected_miou)
    assert scores.absent_class_percent == 25
    assert scores.notes[-1].endswith("has no pixel: dog 25%.")


def test_class_with_ground_truth_in_another_image_is_not_absent():
    assert score_arrays([[0, 0], [2, 1]], [[2, 255], [2, 1]]).absent_class_percent == 0


def test_ignore_index_in_a_prediction_is_a_false_negative():
    assert score_arrays([[1, 1]], [[1, 255]]).iou == {"cat": 50}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0, 1]], [[0, 1, 1]]), "ground truth of 0 is 2 x 1.*3 x 1"),
        (([[255]], [[0]]), "ignore index"),
        (([[0]], [[0]], ("background", "yak")), "no name in common"),
    ],
)
def test_masks_that_cannot_be_scored_are_rejected(arguments, message):
    with pytest.raises(DatasetError, match=message):
        score_arrays(*arguments)


def test_every_invalid_mask_is_listed():
    with pytest.raises(DatasetError, match="2 of the masks cannot be scored") as caught:
        score_arrays([[0], [0], [0]], [[0, 0], [0], [0, 0]])
    assert len(caught.value.details) == 2


def test_scoring_reports_one_phase():
    events = []
    with report_progress(events.append):
        score_arrays([[0], [1]], [[0], [1]])
    assert events == [Progress("Scoring masks", "image", 2, completed) for completed in range(3)]


def draw_square(left):
    """Returns a 10 x 10 mask with a 4 x 4 cat, whose boundary region is one pixel wide."""
    labels = np.zeros((10, 10), np.uint8)
    labels[3:7, left : left + 4] = 1
    return labels


def test_boundary_iou_matches_a_manual_calculation():
    scores = score_arrays([draw_square(3)], [draw_square(4)])
    # The cat's two rings of 12 pixels intersect in 3 at the top and 3 at the bottom. The background
    # has the image border's 36 pixels, and two rings of 20 that intersect in 5 and 5.
    expected = {"background": 100 * (36 + 10) / (36 + 30), "cat": 100 * 6 / 18}
    assert scores.boundary_iou_by_class == pytest.approx(expected)
    assert scores.boundary_iou == pytest.approx(sum(expected.values()) / 2)
    assert scores.iou["cat"] == 60


@pytest.mark.parametrize(("margin", "expected"), [(48, 100), (50, 100), (52, 100), (20, 0)])
def test_boundary_iou_accepts_any_edge_inside_the_ignored_outline(margin, expected):
    target, prediction = np.zeros((2, 300, 300), np.uint8)
    target[48:-48, 48:-48] = 255
    target[52:-52, 52:-52] = 1
    prediction[margin:-margin, margin:-margin] = 1
    assert score_arrays([target], [prediction]).boundary_iou_by_class["cat"] == expected


def find_boundary_by_brute_force(labels, valid_mask, radius):
    """Returns the label, the row and the column of each boundary pixel."""
    pixels = set()
    for y, x in np.argwhere(valid_mask).tolist():
        window = np.s_[max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1]
        is_at_border = labels[window].size < (2 * radius + 1) ** 2
        if is_at_border or (labels[window][valid_mask[window]] != labels[y, x]).any():
            pixels.add((labels[y, x], y, x))
    return pixels


def draw_random_blocks(rng, shape, block_size):
    block_labels = rng.choice([0, 1, 2, 3, 255], size=(20, 20))
    return block_labels.repeat(block_size, 0).repeat(block_size, 1)[: shape[0], : shape[1]]


def test_boundary_iou_matches_brute_force():
    rng = np.random.default_rng(0)
    radius_by_shape = {(1, 7): 1, (30, 40): 1, (60, 80): 2, (50, 140): 3}
    targets = [draw_random_blocks(rng, shape, 9) for shape in radius_by_shape]
    predictions = [draw_random_blocks(rng, shape, 13) for shape in radius_by_shape]
    intersections, unions = np.zeros((2, 256))
    for target, prediction in zip(targets, predictions, strict=True):
        radius = radius_by_shape[target.shape]
        target_pixels = find_boundary_by_brute_force(target, target != 255, radius)
        predicted_pixels = find_boundary_by_brute_force(prediction, target != 255, radius)
        np.add.at(intersections, [label for label, _, _ in target_pixels & predicted_pixels], 1)
        np.add.at(unions, [label for label, _, _ in target_pixels | predicted_pixels], 1)
    expected = dict(zip(CLASSES, 100 * intersections[:4] / unions[:4], strict=True))
    assert score_arrays(targets, predictions).boundary_iou_by_class == pytest.approx(expected)


def test_scribble_has_no_boundary_iou():
    scribble = np.where(draw_square(3), 1, 255)
    scores = score_arrays([scribble], [draw_square(3)])
    assert (scores.miou, scores.boundary_iou) == (100, None)

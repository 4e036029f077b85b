import numpy as np
import pytest
import tensorflow as tf

from wsseg_tf.config.loading import load_recipe
from wsseg_tf.methods.feedback.mlp.head import MlpHead, suppress_context
from wsseg_tf.models.trunk import PatchFeatures

# Three patches each of an object, a distractor and the background, with one-hot tokens.
FEATURES = PatchFeatures(
    patch_tokens=np.eye(3, dtype=np.float32).repeat(3, axis=0)[None],
    cls_token=tf.zeros([3]),
    attention=tf.zeros([1, 9]),
)


@pytest.fixture
def head():
    """A head whose prototype matches both the object and the distractor."""
    recipe = load_recipe(overrides={"feedback.leaves": 3, "feedback.localization.hidden": 1})
    head = MlpHead(feature_dim=3, tag_count=1, settings=recipe.feedback)
    head.segmentation.prototypes.set_weights([np.array([[1.0], [1], [0]]), np.zeros(1)])
    for weight in head.image_classifier.weights:
        weight.assign(np.full(weight.shape, 9.0 if weight.name == "bias" else 0.0))
    return head


def predict_labels(head, multi_hot_tags=None):
    probabilities = head.classify(FEATURES, multi_hot_tags).probabilities
    return np.argmax(probabilities, axis=0)[0].tolist()


def test_untrained_localizer_gates_no_patch(head):
    assert predict_labels(head) == [1] * 6 + [0] * 3


def test_localizer_gates_patches_outside_its_positive_proposals_only_without_tags(head):
    # A proposal is positive only if over three quarters of its patches are the object's.
    head.localizer.set_weights([np.eye(6, 1), np.zeros(1), np.array([[80.0]]), np.array([-60.0])])
    assert predict_labels(head) == [1] * 3 + [0] * 6
    assert predict_labels(head, multi_hot_tags=tf.ones([1])) == [1] * 6 + [0] * 3


@pytest.mark.parametrize(
    ("objectness", "expected"),
    [
        # The geometric mean is 0.4, so the second patch's odds of 4 are multiplied by (1/2)².
        ([0.8, 0.2, 0.5], [0.8, 0.5, 0]),
        ([0.01, 0.01, 0.9], [0.8, 0.8, 0]),
    ],
)
def test_suppress_context_lowers_patches_below_the_class_mean_objectness(objectness, expected):
    probabilities = tf.constant([[[0.2, 0.2, 1]], [[0.8, 0.8, 0]], [[0, 0, 0]]])
    result = suppress_context(probabilities, tf.constant([[objectness]]), power=2).numpy()
    np.testing.assert_allclose(result[1:, 0], [expected, [0, 0, 0]], atol=1e-4)

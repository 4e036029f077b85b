import numpy as np
import tensorflow as tf

from wsseg_tf.config.loading import load_recipe
from wsseg_tf.datasets.classes import IGNORE_INDEX
from wsseg_tf.methods.feedback.deeplab.tasks import create_segmentation_task
from wsseg_tf.methods.feedback.records import PseudoMask
from wsseg_tf.models.trunk import ConvFeatures
from wsseg_tf.models.vgg16_trunk import Vgg16Trunk


def test_labels_stay_aligned_with_features_under_scaling_and_flipping(tiny_vgg16_directory):
    recipe = load_recipe("feedback_cpu")
    trunk = Vgg16Trunk(tiny_vgg16_directory, recipe.trunk)
    changes = {"training_step": 1, "largest_scale": 2}
    settings = recipe.feedback.segmentation.model_copy(update=changes)
    task = create_segmentation_task(trunk, np.ones(2), settings, seed=0)
    mask = np.tile(np.uint8([1] * 5 + [2] * 11), (12, 1))
    features = ConvFeatures(np.float16(mask[..., None] * np.ones(trunk.feature_dim)))
    dataset = tf.data.Dataset.from_tensors((features, PseudoMask(mask, np.int64(1)))).repeat(60)

    widths = []
    first_labels = set()
    for maps, labels, _ in task.make_examples(dataset, 0).as_numpy_iterator():
        valid_mask = labels != IGNORE_INDEX
        np.testing.assert_array_equal(maps[..., 0], np.where(valid_mask, labels, 0))
        widths.append(valid_mask.any(axis=0).sum())
        first_labels.add(labels[valid_mask][0])
    assert first_labels == {1, 2}
    assert 8 <= min(widths) < 11
    assert 25 < max(widths) <= 32

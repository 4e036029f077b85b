import numpy as np
import pytest

from tests.support.stages import store_shards
from wsseg_tf.config.loading import load_recipe
from wsseg_tf.execution.sources import zip_sources
from wsseg_tf.methods.feedback.mlp.layers import Prototypes
from wsseg_tf.methods.feedback.mlp.prototypes import fit_prototypes
from wsseg_tf.methods.feedback.records import PseudoMask
from wsseg_tf.methods.interface import TagRecord
from wsseg_tf.models.trunk import PatchFeatures

SETTINGS = load_recipe().feedback.segmentation.prototypes
TRAIN, RAILS, GRASS = np.eye(3, dtype=np.float16)


def store_labeled_features(directory):
    """Rails occur only in the image of the first class. No patch has the second class's label."""
    features = [
        PatchFeatures(np.array([tokens]), cls_token=np.zeros(3), attention=np.zeros((1, 600)))
        for tokens in ([TRAIN, RAILS, RAILS] * 200, [GRASS] * 600)
    ]
    masks = [PseudoMask(np.uint8([labels]), 1) for labels in ([1, 0, 0] * 200, [0] * 600)]
    tags = [TagRecord([1], np.float32([1, 0])), TagRecord([2], np.float32([0, 1]))]
    pairs = zip_sources(store_shards(directory, features), store_shards(directory, masks))
    return zip_sources(pairs, store_shards(directory, tags))


def test_prototype_cancels_cooccurring_context(tmp_path):
    model = Prototypes(feature_dim=3, tag_count=2)
    fit_prototypes(model, store_labeled_features(tmp_path), SETTINGS, tmp_path, "prototypes")
    first_map, second_map = model(np.float32([[TRAIN, RAILS, GRASS]])).numpy()
    # The similarity is clipped at 1, the value at the class's mean.
    assert first_map[0, :2].tolist() == pytest.approx([1, 0], abs=0.01)
    assert model(np.float32([[3 * TRAIN]]))[0] == 1
    assert not second_map.any()


def test_fingerprint_depends_on_the_settings(tmp_path):
    source = store_labeled_features(tmp_path)
    model = Prototypes(feature_dim=3, tag_count=2)
    first, repeated, changed = (
        fit_prototypes(model, source, settings, tmp_path, "prototypes")
        for settings in (SETTINGS, SETTINGS, SETTINGS.model_copy(update={"threshold": 0.99}))
    )
    assert first == repeated != changed

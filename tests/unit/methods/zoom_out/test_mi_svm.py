import numpy as np

from wsseg_tf.config.loading import load_recipe
from wsseg_tf.methods.zoom_out.mi_svm import (
    BagLabel,
    impute_instance_labels,
    initialize_svms,
    refit_svms,
    sample_bags,
)

SETTINGS = load_recipe("zoom_out_paper").zoom_out.svm


def test_mi_svm_recovers_the_positive_instances():
    rng = np.random.default_rng(0)
    tag_matrix = rng.random((200, 2)) < 0.3
    is_positive = (np.arange(20)[:, None] // 8 == [0, 1]) & tag_matrix[:, None]
    bags = rng.normal(0, 0.1, (200, 20, 5)).astype(np.float32)
    bags[..., :2] += is_positive
    bag_labels = sample_bags(tag_matrix, SETTINGS, seed=0)
    svms = initialize_svms(feature_dim=5, tag_count=2)
    assert (svms.score_instances(bags) > 0).all()
    for _ in range(SETTINGS.iterations):
        svms = refit_svms(svms, bags, bag_labels, SETTINGS, seed=0)
    assert ((svms.score_instances(bags) > 0) == is_positive).mean() > 0.999


def test_positive_bag_always_has_a_positive_instance():
    assert impute_instance_labels(np.array([0.5, -1, 2])).tolist() == [True, False, True]
    assert impute_instance_labels(np.array([-3, -1, -2])).tolist() == [False, True, False]


def test_bag_counts_are_limited_per_tag():
    tag_matrix = np.arange(10)[:, None] < [2, 7]
    settings = SETTINGS.model_copy(update={"positives": 4, "negatives": 5})
    bag_labels = sample_bags(tag_matrix, settings, seed=0)
    assert (bag_labels == BagLabel.POSITIVE).sum(axis=0).tolist() == [2, 4]
    assert (bag_labels == BagLabel.NEGATIVE).sum(axis=0).tolist() == [5, 3]
    assert (bag_labels * np.where(tag_matrix, 1, -1) >= 0).all()

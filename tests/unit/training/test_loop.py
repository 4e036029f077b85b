import pytest
import tensorflow as tf

from tests.support.training import run_sgd_step


def test_step_matches_a_manual_gradient():
    result = run_sgd_step(tf.distribute.get_strategy(), valid_mask=[1, 1, 0, 1])
    assert result == pytest.approx([18, 1.8, 0.8], abs=1e-5)


def test_batch_without_valid_targets_changes_no_weight():
    assert run_sgd_step(tf.distribute.get_strategy(), valid_mask=[0, 0, 0, 0]) == [0, 0, 0]

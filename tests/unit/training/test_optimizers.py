import pytest
import tensorflow as tf

from tests.support.training import EXPECTED_CAFFE_WEIGHTS, run_caffe_sgd


@pytest.mark.parametrize(("layer_name", "expected"), EXPECTED_CAFFE_WEIGHTS.items())
def test_caffe_sgd_matches_a_manual_calculation(layer_name, expected):
    weights = run_caffe_sgd(tf.distribute.get_strategy(), layer_name)
    assert weights == pytest.approx(expected, abs=1e-5)

import numpy as np
import pytest

from wsseg_tf.models.large_fov import LargeFov
from wsseg_tf.models.vgg16_weights import Vgg16Weights


@pytest.mark.parametrize("stride", [2, 3, 4])
def test_stride_equals_subsampling_the_logits(tiny_vgg16_directory, stride):
    model = LargeFov(Vgg16Weights(tiny_vgg16_directory), "pool5", 2, "float32", seed=0)
    maps = np.random.default_rng(0).random((2, 41, 30, 8), np.float32)
    expected = model(maps)[:, ::stride, ::stride]
    np.testing.assert_allclose(model(maps, stride=stride), expected, atol=1e-6)

import numpy as np
import pytest
import tensorflow as tf

from wsseg_tf.config.loading import load_recipe
from wsseg_tf.core.errors import ExecutionError
from wsseg_tf.inference.networks import HeadOutput
from wsseg_tf.inference.predictor import Predictor
from wsseg_tf.inference.tensorflow_runtime import TensorFlowRuntime
from wsseg_tf.models.trunk import ConvFeatures

# Each pixel's label is the index of its largest channel.
IMAGE = np.uint8([[[200, 30, 25], [25, 200, 30], [30, 25, 200]]])


class ChannelNetwork:
    """An encoder and a head, with one label per color channel."""

    feature_spec = ConvFeatures(tf.TensorSpec([None, None, 3]))

    def __init__(self):
        self.label_weights = tf.Variable(tf.ones(3))
        self.encoder_trace_count = 0

    def encode_for_prediction(self, image):
        self.encoder_trace_count += 1
        return ConvFeatures(tf.cast(image, tf.float32) / 255)

    def classify(self, features, multi_hot_tags):
        maps = features.maps * self.label_weights
        if multi_hot_tags is not None:
            maps *= tf.concat([[1.0], multi_hot_tags], axis=0)
        presence = tf.reduce_max(features.maps, axis=[0, 1])[1:]
        return HeadOutput(tf.transpose(maps, [2, 0, 1]), presence)


@pytest.fixture
def network():
    return ChannelNetwork()


@pytest.fixture
def runtime(network):
    return TensorFlowRuntime(network, network, load_recipe(overrides={"crf.passes": 0}).crf)


def test_separate_steps_equal_the_exported_graph(runtime):
    predictor = Predictor(runtime, tag_count=2)
    predictor.set_image(IMAGE)
    prediction = predictor.predict()
    assert prediction.labels.tolist() == [[0, 1, 2]]
    for field, expected in runtime.segment(IMAGE)._asdict().items():
        assert isinstance(getattr(prediction, field), np.ndarray)
        np.testing.assert_array_equal(getattr(prediction, field), expected.numpy(), strict=True)


def test_classify_accepts_stored_arrays_and_tags(runtime):
    features = ConvFeatures(np.float32(IMAGE / 255))
    probabilities, _ = runtime.classify(features, np.float32([1, 0]))
    assert probabilities.argmax(axis=0).tolist() == [[0, 1, 0]]


def test_failed_allocation_names_the_image_size(network):
    network.encode_for_prediction = lambda image: tf.zeros(tf.shape(image) * 2**16)
    runtime = TensorFlowRuntime(network, network, load_recipe().crf)
    with pytest.raises(ExecutionError, match="memory to segment an image of 3 x 1 pixels"):
        runtime.encode(IMAGE)


def test_graphs_serve_any_image_size_and_the_current_weights(runtime, network):
    runtime.classify(runtime.encode(IMAGE[:, :2]), None)
    network.label_weights.assign([1, 0, 1])
    probabilities, _ = runtime.classify(runtime.encode(IMAGE), None)
    assert probabilities.argmax(axis=0).tolist() == [[0, 2, 2]]
    assert network.encoder_trace_count == 1

import numpy as np
import pytest

from tests.support.images import make_noise_image
from wsseg_tf.inference.predictor import Predictor

IMAGE = make_noise_image(0)


class FakeRuntime:
    """Records each call. Its outputs are strings that name the step that produced them."""

    def __init__(self):
        self.encode_calls = []
        self.classify_calls = []
        self.refine_calls = []

    def encode(self, image):
        self.encode_calls.append(image)
        return f"features {len(self.encode_calls)}"

    def classify(self, features, multi_hot_tags):
        self.classify_calls.append((features, multi_hot_tags))
        return "probabilities", "presence"

    def refine(self, probabilities, image):
        self.refine_calls.append((probabilities, image))
        return "labels", "confidence"


@pytest.fixture
def runtime():
    return FakeRuntime()


@pytest.fixture
def predictor(runtime):
    return Predictor(runtime, tag_count=3)


def test_predict_chains_the_three_steps(predictor, runtime):
    predictor.set_image(IMAGE)
    prediction = predictor.predict()
    np.testing.assert_equal(runtime.encode_calls, [IMAGE])
    assert runtime.classify_calls == [("features 1", None)]
    np.testing.assert_equal(runtime.refine_calls, [("probabilities", IMAGE)])
    for field in ("labels", "confidence", "presence", "probabilities"):
        assert getattr(prediction, field) == field


def test_repeated_predictions_encode_the_image_once(predictor, runtime):
    predictor.set_image(IMAGE)
    predictor.predict()
    predictor.predict(tags=[2])
    assert predictor.get_features() == "features 1"
    assert len(runtime.encode_calls) == 1


def test_set_image_replaces_the_image_and_its_features(predictor, runtime):
    second_image = make_noise_image(1, height=3, width=5)
    predictor.set_image(IMAGE)
    predictor.set_image(second_image)
    predictor.predict()
    assert runtime.classify_calls == [("features 2", None)]
    np.testing.assert_equal(runtime.refine_calls, [("probabilities", second_image)])


@pytest.mark.parametrize("features", ["stored", np.zeros(2), ()])
def test_stored_features_skip_the_encoder(predictor, runtime, features):
    predictor.set_image(IMAGE, features)
    predictor.predict()
    assert not runtime.encode_calls
    assert runtime.classify_calls[0][0] is features


@pytest.mark.parametrize(
    ("tags", "expected"), [([3, 1], [1, 0, 1]), ((2, 2), [0, 1, 0]), ([], [0, 0, 0])]
)
def test_tags_are_passed_as_a_multi_hot_vector(predictor, runtime, tags, expected):
    predictor.set_image(IMAGE)
    predictor.predict(tags)
    ((_, multi_hot_tags),) = runtime.classify_calls
    np.testing.assert_array_equal(multi_hot_tags, np.float32(expected), strict=True)


@pytest.mark.parametrize("tag", [-1, 0, 4])
def test_tag_out_of_range_is_rejected(predictor, tag):
    predictor.set_image(IMAGE)
    with pytest.raises(ValueError, match=rf"from 1 to 3, not \[1, {tag}\]"):
        predictor.predict([1, tag])


@pytest.mark.parametrize(
    ("image", "description"),
    [
        (np.float32(IMAGE), r"float32 \[8, 12, 3\]"),
        (IMAGE[..., 0], r"uint8 \[8, 12\]"),
        (np.zeros((8, 12, 4), np.uint8), r"uint8 \[8, 12, 4\]"),
    ],
)
def test_invalid_image_is_rejected_and_clears_the_previous_one(predictor, image, description):
    predictor.set_image(IMAGE)
    with pytest.raises(ValueError, match=f"not {description}"):
        predictor.set_image(image)
    with pytest.raises(RuntimeError, match="No image is set"):
        predictor.predict()


@pytest.mark.parametrize("method", [Predictor.predict, Predictor.get_features])
def test_methods_need_an_image(predictor, method):
    with pytest.raises(RuntimeError, match="Call set_image first"):
        method(predictor)
    predictor.set_image(IMAGE)
    predictor.reset_image()
    with pytest.raises(RuntimeError, match="Call set_image first"):
        method(predictor)

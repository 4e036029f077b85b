"""`Segmenter`: a finished run, called from Python."""

import shutil

import numpy as np
import pytest
from PIL import Image

from tests.support.files import write_file
from tests.support.images import draw_squares, encode_image
from wsseg_tf import ArtifactError, CheckpointError, Segmenter
from wsseg_tf.pipelines.finished_run import FinishedRun

RED_IMAGE, RED_GROUND_TRUTH = draw_squares(200, ["red"])


@pytest.fixture(scope="module")
def segmenter(trained_run):
    return Segmenter.load(trained_run.path)


def test_result_matches_the_ground_truth(segmenter):
    result = segmenter(RED_IMAGE)
    assert np.mean(result.labels == RED_GROUND_TRUTH) > 0.97  # Measured: 0.977.
    assert result.presence["red"] > 0.5 > result.presence["blue"]
    assert result.confidence.shape == RED_GROUND_TRUTH.shape


def test_path_pil_image_and_array_give_the_same_labels(segmenter, tmp_path):
    expected = segmenter(RED_IMAGE).labels
    path = write_file(tmp_path / "a.png", encode_image(RED_IMAGE))
    for image in (path, str(path), Image.fromarray(RED_IMAGE).convert("RGBA")):
        np.testing.assert_array_equal(segmenter(image).labels, expected)


def test_saved_model_includes_the_crf_and_no_python_op(
    trained_run, segmenter, predict_with_saved_model, tmp_path
):
    labels = predict_with_saved_model(trained_run, RED_IMAGE)
    np.testing.assert_array_equal(labels, segmenter(RED_IMAGE).labels)
    (graph_path,) = tmp_path.rglob("saved_model.pb")
    assert b"PyFunc" not in graph_path.read_bytes()


def test_support_gain_can_be_changed_after_training(trained_run, segmenter):
    image, _ = draw_squares(102, ["red", "blue"])
    assert segmenter(image).labels.any()
    settings = {"feedback.prediction.support_gain": 1e-6}
    assert not Segmenter.load(trained_run.path, settings)(image).labels.any()


def test_resolution_can_be_changed_after_training(trained_run):
    model = FinishedRun.open(trained_run.path, {"trunk.long_side": 280}).load_model()
    predictor = model.create_predictor()
    predictor.set_image(draw_squares(102, ["red"])[0])
    assert max(predictor.predict().probabilities.shape) == 280 // 14


@pytest.mark.parametrize(
    ("file_name", "content", "error_type", "message"),
    [
        ("run.json", "[]", ArtifactError, "is corrupt"),
        ("run.json", '{"format": 99}', ArtifactError, "Upgrade"),
        ("head.safetensors", "", CheckpointError, "are corrupt"),
    ],
)
def test_corrupt_run_is_rejected(trained_run, tmp_path, file_name, content, error_type, message):
    run_directory = shutil.copytree(trained_run.path, tmp_path / "run")
    write_file(run_directory / file_name, content)
    with pytest.raises(error_type, match=message):
        Segmenter.load(run_directory)

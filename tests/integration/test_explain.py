"""`explain` with the default recipe."""

import json

import numpy as np
from PIL import Image

import wsseg_tf
from tests.support.explanations import compute_explanation_maps
from tests.support.files import read_files, write_file
from tests.support.images import draw_squares, encode_image, is_activated_on
from wsseg_tf.pipelines.finished_run import FinishedRun

RED_IMAGE, RED_GROUND_TRUTH = draw_squares(200, ["red"])


def test_class_maps_and_top_proposal_are_activated_on_the_object(trained_run):
    maps = compute_explanation_maps(trained_run, RED_IMAGE, {2: "red"})
    (similarity,), (classifier,), _, (probability,), proposals = maps.values()
    assert probability.title == "red"
    predictor = FinishedRun.open(trained_run.path).load_model().create_predictor()
    predictor.set_image(RED_IMAGE)
    np.testing.assert_allclose(probability.values, predictor.predict().probabilities[2], atol=1e-5)
    for panel in (similarity, classifier, probability, proposals[0]):
        assert is_activated_on(panel.values, RED_GROUND_TRUTH > 0)
    scores = [float(panel.title) for panel in proposals]
    assert scores == sorted(scores, reverse=True)


def test_each_image_gets_a_sheet_with_its_mask(trained_run, run_command, tmp_path):
    write_file(tmp_path / "in" / "a" / "red.jpg", encode_image(RED_IMAGE))
    write_file(tmp_path / "in" / "dot.png", encode_image(RED_IMAGE[:1, :1]))
    write_file(tmp_path / "in" / "corrupt.png", b"not an image")
    flags = {"model": trained_run.path, "images": tmp_path / "in", "out": tmp_path / "out"}
    output = run_command("explain", "--json", status=2, **flags)
    assert "corrupt.png" in output.err
    assert json.loads(output.out)["photos"] == 2
    assert (tmp_path / "out" / "dot.png").is_file()

    # The second tile of the first row has a pink overlay on the largest class.
    tile = Image.open(tmp_path / "out" / "a" / "red.png").crop((272, 28, 528, 232))
    pixels = np.asarray(tile.resize((140, 112)), int)
    is_pink = pixels[..., 0] - pixels[..., 1] > 60
    assert np.mean(is_pink == (RED_GROUND_TRUTH > 0)) > 0.9


def test_images_and_masks_are_not_overwritten(trained_run, run_command, tmp_path):
    write_file(tmp_path / "in" / "red.png", encode_image(RED_IMAGE))
    flags = {"model": trained_run.path, "images": tmp_path / "in"}
    run_command("predict", out=tmp_path / "masks", **flags)
    files_before = read_files(tmp_path)
    for name in ("in", "masks"):
        assert "Choose" in run_command("explain", status=2, out=tmp_path / name, **flags).err
    assert read_files(tmp_path) == files_before


def test_trunk_runs_once_per_image(trained_run, val_directory, trunk_calls, tmp_path):
    assert wsseg_tf.explain(trained_run.path, val_directory / "images", tmp_path).photos == 8
    assert len(trunk_calls) == 8

"""The recipes of Shimoda and Yanai, end to end on a tiny VGG16."""

import numpy as np
import pytest
from PIL import Image

import wsseg_tf
from tests.support.explanations import compute_explanation_maps
from tests.support.images import compute_region_mean, draw_squares, is_activated_on, write_squares
from tests.support.progress import ProgressRecorder
from tests.support.recipes import SALIENCY_SETTINGS
from wsseg_tf import CancelledError, ParameterError, RecipeError, Segmenter
from wsseg_tf.models.vgg16_weights import Vgg16Weights
from wsseg_tf.pipelines.finished_run import FinishedRun

METHODS = ("fcn_gbp", "zoom_out")
RED_IMAGE, RED_GROUND_TRUTH = draw_squares(200, ["red"])


@pytest.fixture(scope="module", autouse=True)
def isolate_module_cache(tmp_path_factory):
    """Other files store features of the same images and trunk."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WSSEG_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    return write_squares(tmp_path_factory.mktemp("data"), 16, with_masks=True)


@pytest.fixture(scope="module")
def recorders():
    """The progress of each method. It is filled by `runs`."""
    return {method: ProgressRecorder() for method in METHODS}


@pytest.fixture(scope="module")
def runs(data_directory, val_directory, tiny_vgg16_settings, recorders, tmp_path_factory):
    """The run of each method's `_cpu` recipe."""
    directory = tmp_path_factory.mktemp("runs")
    return {
        method: wsseg_tf.train(
            data_directory,
            directory / method,
            recipe=f"{method}_cpu",
            settings=tiny_vgg16_settings | SALIENCY_SETTINGS,
            val_data=val_directory,
            work=directory / "work",
            progress=recorders[method],
        )
        for method in METHODS
    }


@pytest.mark.parametrize("method", METHODS)
def test_cpu_recipe_learns_from_tags(runs, data_directory, val_directory, method):
    run = runs[method]
    assert wsseg_tf.evaluate(data_directory, model=run.path).miou > 75
    assert run.scores.miou > 70  # On new images, fcn_gbp gets 73.0.
    assert wsseg_tf.evaluate(val_directory, model=run.path) == run.scores
    assert "Rounds" not in run.report.read_text("utf-8")
    assert set(np.unique(Image.open(run.masks / "0.png"))) == {0, 2}

    segmenter = Segmenter.load(run.path)
    result = segmenter(RED_IMAGE)
    assert result.presence["red"] > 0.5 > result.presence["blue"]
    for shape in ((1, 1), (8, 2000)):
        assert segmenter(np.zeros(shape, np.uint8)).labels.shape == shape


@pytest.mark.usefixtures("runs")
@pytest.mark.parametrize("method", METHODS)
def test_every_phase_completes(recorders, method):
    assert "Training" in recorders[method].labels
    recorders[method].assert_complete()


def test_prior_can_be_changed_after_training(runs):
    masks = {}
    for prior in ("saliency", "proposals", "none"):
        settings = {"fcn_gbp.prior": prior, "crf.passes": 0}
        masks[prior] = Segmenter.load(runs["fcn_gbp"].path, settings)(RED_IMAGE).labels
    assert len({mask.tobytes() for mask in masks.values()}) == 3
    # A prior is at most 1, so it can only turn object pixels into background.
    for mask in masks.values():
        np.testing.assert_array_equal(masks["none"][mask > 0], mask[mask > 0])


def test_svm_features_are_fixed_by_training(runs):
    with pytest.raises(RecipeError, match="fixed by training"):
        Segmenter.load(runs["zoom_out"].path, {"heat_maps.margin": 0})


@pytest.mark.usefixtures("runs")
def test_recipes_with_the_same_trunk_share_features(data_directory, tiny_vgg16_settings, tmp_path):
    recorder = ProgressRecorder(cancel_phase="Training")
    options = {"recipe": "feedback_cpu", "settings": tiny_vgg16_settings, "progress": recorder}
    with pytest.raises(CancelledError):
        wsseg_tf.train(data_directory, tmp_path, **options)
    assert recorder.count_computed("Extracting features") == 0
    assert recorder.count_computed("Extracting window features") == 0
    assert recorder.count_computed("Generating proposals") == 16


def test_saved_model_of_fcn_gbp_matches_the_segmenter(runs, predict_with_saved_model):
    run = runs["fcn_gbp"]
    expected = Segmenter.load(run.path)(RED_IMAGE).labels
    np.testing.assert_array_equal(predict_with_saved_model(run, RED_IMAGE), expected)


def test_models_with_python_ops_cannot_be_exported(runs, tmp_path):
    with pytest.raises(RecipeError, match="proposal prior needs Python"):
        wsseg_tf.export(runs["fcn_gbp"].path, tmp_path, settings={"fcn_gbp.prior": "proposals"})
    with pytest.raises(RecipeError, match="zoom_out needs Python"):
        wsseg_tf.export(runs["zoom_out"].path, tmp_path)


def test_boxes_and_round_scores_are_rejected(runs, data_directory, tmp_path):
    with pytest.raises(ParameterError, match="gives no boxes"):
        wsseg_tf.predict(runs["fcn_gbp"].path, data_directory / "images", tmp_path, boxes=True)
    options = {"recipe": "zoom_out_cpu", "val_data": data_directory, "score_rounds": True}
    with pytest.raises(ParameterError, match="has no rounds"):
        wsseg_tf.train(data_directory, tmp_path, **options)


def test_explanation_maps_include_figure_3(runs):
    maps = compute_explanation_maps(runs["zoom_out"], RED_IMAGE, {2: "red", 1: "blue"})
    svm_maps, heatmaps, activations, plain_saliency, guided_saliency = maps.values()
    object_mask = RED_GROUND_TRUTH > 0
    for red, blue in (svm_maps, heatmaps):
        assert (red.title, blue.title) == ("red", "blue")
        assert compute_region_mean(red.values, object_mask) > 0.5
        assert compute_region_mean(blue.values, object_mask) < 0.5
    assert heatmaps[1].values.max() < 0.5
    assert is_activated_on(heatmaps[0].values, object_mask)
    # The last two bounds do not hold for the SVMs, whose margins on a tiny VGG16 are small. Blue
    # peaks at 0.63, with a mean of 0.499 inside the object. Red has 0.99 inside and 0.73 outside.
    red_values = svm_maps[0].values
    outside_mean = compute_region_mean(red_values, ~object_mask)
    assert compute_region_mean(red_values, object_mask) > outside_mean + 0.15

    layers = ["pixels", "conv2_1", "conv3_2", "conv4_2", "conv5_2"]
    assert [panel.title for panel in activations] == layers
    for row in (plain_saliency, guided_saliency):
        assert [panel.title for panel in row] == [*layers, "combined"]
    assert np.abs(plain_saliency[-1].values - guided_saliency[-1].values).max() > 0.1
    assert is_activated_on(guided_saliency[-1].values, object_mask)


def test_explanation_sheet_has_six_rows_and_columns(runs, data_directory, tmp_path):
    image_path = data_directory / "images" / "0.png"
    settings = {"fcn_gbp.prior": "proposals"}
    wsseg_tf.explain(runs["fcn_gbp"].path, image_path, tmp_path, settings=settings)
    assert Image.open(tmp_path / "0.png").size == (6 * 264 + 8, 6 * (204 + 48) + 8)


@pytest.mark.parametrize(
    ("recipe", "second_phase_steps"), [("fcn_gbp_paper", 2), ("zoom_out_paper", 0)]
)
def test_only_the_second_phase_trains_the_convolutions(
    tiny_vgg16_directory, recipe, second_phase_steps, tmp_path
):
    settings = {
        "trunk": {"folder": tiny_vgg16_directory, "long_side": 144},
        "heat_maps.long_side": 144,
        "tagger.schedule": {"steps": 2, "batch": 2, "learning_rate": 0.01},
        "tagger.second_phase_steps": second_phase_steps,
    }
    data_directory = write_squares(tmp_path / "data", 4)
    recorder = ProgressRecorder()
    run = wsseg_tf.train(
        data_directory, tmp_path / "run", recipe=recipe, settings=settings, progress=recorder
    )
    recorder.assert_complete()

    classifier = FinishedRun.open(run.path).load_model().method.head.classifier
    pretrained = Vgg16Weights(tiny_vgg16_directory)
    conv1_kernel = classifier.blocks.blocks[0][0].kernel.numpy()
    fc6_kernel = classifier.fc_layers[0].kernel.numpy()
    assert (conv1_kernel != pretrained.read_layer("conv1_1")[0]).any() == (second_phase_steps > 0)
    assert (fc6_kernel != pretrained.read_layer("fc6")[0]).any()

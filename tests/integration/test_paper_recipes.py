"""The recipes of Qi et al., end to end on a tiny VGG16."""

import tarfile

import numpy as np
import pytest
from PIL import Image

import wsseg_tf
from tests.support.explanations import compute_explanation_maps
from tests.support.files import write_file
from tests.support.images import decode_labels, draw_squares, is_activated_on, write_squares
from tests.support.matlab import encode_mcg_file
from tests.support.progress import ProgressRecorder
from wsseg_tf import DatasetError, RecipeError, Segmenter
from wsseg_tf.formats.boxes_json import read_boxes
from wsseg_tf.models.vgg16_weights import Vgg16Weights
from wsseg_tf.pipelines.finished_run import FinishedRun
from wsseg_tf.training.trainer import Trainer

RED_IMAGE, RED_GROUND_TRUTH = draw_squares(200, ["red"])
CPU_SETTINGS = {
    "feedback.rounds": 1,
    "feedback.proposals.count": 40,
    # Any part of a uniform square looks like the whole, so none can be a negative.
    "feedback.selection": {"gamma1": 0.01, "gamma2": 0, "eta1": 0.1, "eta2": 0.1},
    "feedback.aggregation.least_score": 0.2,
    "feedback.segmentation.crop": 281,
    "feedback.segmentation.schedule.steps": 150,
    "feedback.segmentation.schedule.learning_rate": 0.002,
    "feedback.tagger.schedule.steps": 150,
    "feedback.tagger.schedule.learning_rate": 0.003,
    "feedback.localization.schedule.steps": 150,
}


def write_voc_squares(directory, count, first_seed=0):
    """Writes the squares with the names of two VOC classes."""
    write_squares(directory, count, first_seed, with_masks=True)
    for path in (directory / "tags.csv", directory / "true_masks" / "classes.txt"):
        write_file(path, path.read_text().replace("blue", "bus").replace("red", "cat"))
    return directory


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    return write_voc_squares(tmp_path_factory.mktemp("data"), 16)


@pytest.fixture(scope="module")
def voc_val_directory(tmp_path_factory):
    return write_voc_squares(tmp_path_factory.mktemp("val"), 8, first_seed=100)


@pytest.fixture(scope="module")
def train_cpu_recipe(data_directory, tiny_vgg16_settings, tmp_path_factory):
    """A function that trains `feedback_cpu`. Its calls share one work directory."""
    work_directory = tmp_path_factory.mktemp("work")

    def train_run(overrides, **options):
        settings = tiny_vgg16_settings | CPU_SETTINGS | overrides
        options |= {"recipe": "feedback_cpu", "settings": settings, "work": work_directory}
        return wsseg_tf.train(data_directory, tmp_path_factory.mktemp("run"), **options)

    return train_run


@pytest.fixture(scope="module")
def cpu_progress():
    """Is filled by `cpu_run`."""
    return ProgressRecorder()


@pytest.fixture(scope="module")
def cpu_run(train_cpu_recipe, voc_val_directory, cpu_progress):
    return train_cpu_recipe(
        {}, val_data=voc_val_directory, score_rounds=True, progress=cpu_progress
    )


@pytest.fixture(scope="module")
def red_labels(cpu_run):
    return Segmenter.load(cpu_run.path)(RED_IMAGE).labels


@pytest.fixture
def trained_stage_ids(monkeypatch):
    """A list that gains the id of each network that is trained, and not loaded."""
    stage_ids = []
    original_train_model = Trainer._train_model

    def train_and_record(trainer, stage_id, *arguments):
        stage_ids.append(stage_id)
        return original_train_model(trainer, stage_id, *arguments)

    monkeypatch.setattr(Trainer, "_train_model", train_and_record)
    return stage_ids


def test_cpu_recipe_learns_from_tags(cpu_run, red_labels):
    assert cpu_run.scores.miou > 70
    assert cpu_run.rounds[-1]["mIoU"] == pytest.approx(cpu_run.scores.miou)
    assert np.mean(red_labels == RED_GROUND_TRUTH) > 0.9  # Measured: 0.905; 0.907 with oneDNN.


@pytest.mark.usefixtures("cpu_run")
def test_every_phase_completes(cpu_progress):
    assert "Training" in cpu_progress.labels
    cpu_progress.assert_complete()


def test_crf_can_be_disabled_after_training_but_the_trunk_is_fixed(cpu_run, voc_val_directory):
    without_crf = wsseg_tf.evaluate(
        voc_val_directory, model=cpu_run.path, settings={"crf.passes": 0}
    )
    assert without_crf.miou == pytest.approx(cpu_run.rounds[-1]["mIoU without CRF"])
    assert without_crf.miou != cpu_run.scores.miou
    with pytest.raises(RecipeError, match="fixed by training"):
        Segmenter.load(cpu_run.path, {"trunk.cut": "pool4"})


def test_classification_baseline_is_round_0(
    cpu_run, train_cpu_recipe, voc_val_directory, trained_stage_ids
):
    baseline = train_cpu_recipe({"feedback.rounds": 0}, val_data=voc_val_directory)
    assert baseline.scores.miou == pytest.approx(cpu_run.rounds[0]["mIoU"])
    assert trained_stage_ids == []


@pytest.mark.usefixtures("cpu_run")
def test_single_branch_trains_the_segmentation_only_in_the_last_round(
    train_cpu_recipe, trained_stage_ids
):
    recorder = ProgressRecorder()
    train_cpu_recipe({"feedback.branches": "localization"}, progress=recorder)
    assert trained_stage_ids == ["round 1: localization", "round 1: segmentation"]
    recorder.assert_complete()


def test_explanation_maps_are_activated_on_the_object(cpu_run):
    maps = compute_explanation_maps(cpu_run, RED_IMAGE, {2: "cat"})
    (class_map,), proposals = maps.values()
    for panel in (class_map, proposals[0]):
        assert is_activated_on(panel.values, RED_GROUND_TRUTH > 0)


def test_saved_model_matches_the_segmenter(cpu_run, red_labels, predict_with_saved_model):
    np.testing.assert_array_equal(predict_with_saved_model(cpu_run, RED_IMAGE), red_labels)


def test_submission_has_the_voc_layout_and_indices(cpu_run, data_directory, tmp_path):
    wsseg_tf.predict(cpu_run.path, data_directory / "images" / "2.png", tmp_path, submission=True)
    with tarfile.open(tmp_path / "submission.tar.gz") as archive:
        (member,) = archive
        submitted_labels = decode_labels(archive.extractfile(member).read())
    assert member.name == "results/VOC2012/Segmentation/comp6_test_cls/2.png"
    assert set(submitted_labels.ravel()) == {0, 6, 8}
    expected_labels = np.uint8([0, 6, 8])[Image.open(tmp_path / "2.png")]
    np.testing.assert_array_equal(submitted_labels, expected_labels)


def test_submission_rejects_classes_outside_voc(trained_run, data_directory, tmp_path):
    with pytest.raises(DatasetError, match="does not know these classes: blue, red"):
        wsseg_tf.predict(trained_run.path, data_directory / "images", tmp_path, submission=True)


def test_paper_recipe_trains_every_layer_on_mcg_proposals(
    data_directory, tiny_vgg16_directory, tmp_path
):
    mcg_directory = tmp_path / "mcg"
    for index in range(16):
        labels = np.asarray(Image.open(data_directory / "true_masks" / f"{index}.png"))
        # One superpixel per class and half of the image, and one proposal per superpixel.
        superpixels = labels * 2 + (np.arange(140) < 70) + 1
        proposals = [[superpixel] for superpixel in np.unique(superpixels)]
        content = encode_mcg_file(superpixels, proposals, np.ones(len(proposals)))
        write_file(mcg_directory / f"{index}.mat", content)
    settings = {
        "trunk.folder": tiny_vgg16_directory,
        "trunk.long_side": 144,
        "feedback.rounds": 1,
        "feedback.selection.batch": 4,
        "feedback.selection.eta1": 0,
        "feedback.aggregation.least_score": 0,
        "feedback.proposals.source": "mcg",
        "feedback.proposals.folder": mcg_directory,
    }
    for table in ("tagger", "segmentation", "localization"):
        settings[f"feedback.{table}.schedule.steps"] = 2
        settings[f"feedback.{table}.schedule.batch"] = 2
    recorder = ProgressRecorder()
    options = {"recipe": "feedback_paper", "settings": settings}
    run = wsseg_tf.train(data_directory, tmp_path / "run", progress=recorder, **options)
    recorder.assert_complete()

    model = FinishedRun.open(run.path).load_model()
    pretrained_kernel, _ = Vgg16Weights(tiny_vgg16_directory).read_layer("conv1_1")
    for network in (model.method.head.segmentation, model.method.head.localizer):
        kernel = network.blocks.blocks[0][0].kernel.numpy()
        assert 0 < np.abs(kernel - pretrained_kernel).max() < 0.01
    assert Segmenter(model)(RED_IMAGE[:1, :1]).labels.shape == (1, 1)

    # Stored boxes are not reused after the proposals change.
    images = data_directory / "images"
    for superpixels in (np.ones((112, 140)), np.ones((112, 140)) + (np.arange(140) < 35)):
        content = encode_mcg_file(superpixels.astype(int), [[superpixels.max()]], np.ones(1))
        write_file(mcg_directory / "0.mat", content)
        changes = {"settings": {"feedback.proposals.folder": mcg_directory}, "boxes": True}
        wsseg_tf.predict(
            run.path, images / "0.png", tmp_path / "out", work=tmp_path / "w", **changes
        )
        boxes = read_boxes(tmp_path / "out" / "boxes.json")["0.png"]
        expected_width = np.count_nonzero(superpixels[0] == superpixels.max())
        assert boxes[0].xyxy[2] == pytest.approx(expected_width, abs=2)

    (mcg_directory / "3.mat").unlink()
    with pytest.raises(DatasetError, match=r"missing:\n.*3\.mat"):
        wsseg_tf.train(data_directory, tmp_path / "other", **options)

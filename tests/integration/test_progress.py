"""Progress phases, cancellation and the console. The other recipes' phases are in their files."""

import logging
import logging.handlers
import re

import pytest

import wsseg_tf
from tests.support.files import read_files, read_png_files
from tests.support.progress import ProgressRecorder
from wsseg_tf import CancelledError

DEFAULT_PHASES = [
    "Checking images",
    "Extracting features",
    "Generating proposals",
    "Training",
    "Predicting pseudo-masks",
]


@pytest.fixture(scope="module")
def work_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("work")


@pytest.fixture(scope="module")
def train_recorded(train_directory, quick_recipe, work_directory, tmp_path_factory):
    """A function that trains a new run in the shared work directory, and returns its progress."""

    def train_and_record(**options):
        recorder = ProgressRecorder()
        options |= {"recipe": quick_recipe, "work": work_directory, "progress": recorder}
        wsseg_tf.train(train_directory, tmp_path_factory.mktemp("run"), **options)
        return recorder

    return train_and_record


@pytest.fixture(scope="module")
def first_progress(train_recorded):
    return train_recorded()


def test_default_recipe_completes_five_phases(first_progress):
    assert first_progress.labels == DEFAULT_PHASES
    first_progress.assert_complete()
    assert first_progress.get_phase("Training").cached == 0


@pytest.mark.usefixtures("first_progress")
def test_reused_stages_are_reported_as_cached_and_draw_no_bar(train_recorded, capsys):
    recorder = train_recorded()
    recorder.assert_complete()
    assert [recorder.count_computed(label) for label in DEFAULT_PHASES] == [32, 0, 0, 0, 0]
    assert not capsys.readouterr().err


@pytest.mark.usefixtures("first_progress")
@pytest.mark.parametrize(
    "settings", [{"feedback.branches": "localization"}, {"feedback.rounds": 0}], ids=str
)
def test_phases_complete_with_other_round_settings(train_recorded, settings):
    recorder = train_recorded(settings=settings)
    assert recorder.labels == DEFAULT_PHASES
    recorder.assert_complete()


@pytest.mark.usefixtures("first_progress")
def test_validation_adds_two_phases(train_recorded, val_directory):
    recorder = train_recorded(val_data=val_directory)
    assert recorder.labels == [*DEFAULT_PHASES, "Extracting features", "Predicting masks"]
    recorder.assert_complete()


@pytest.mark.parametrize(
    ("function_name", "options", "label"),
    [
        ("predict", {}, "Predicting masks"),
        ("predict", {"boxes": True}, "Predicting masks"),
        ("explain", {}, "Drawing explanations"),
    ],
)
def test_phases_of_predict_and_explain_complete(
    trained_run, val_directory, tmp_path, function_name, options, label
):
    recorder = ProgressRecorder()
    function = getattr(wsseg_tf, function_name)
    function(trained_run.path, val_directory / "images", tmp_path, progress=recorder, **options)
    assert recorder.labels == ["Checking images", label]
    assert recorder.count_computed(label) == 8
    recorder.assert_complete()


def test_phases_of_prepare_complete(val_directory, tmp_path):
    recorder = ProgressRecorder()
    wsseg_tf.prepare(val_directory, tmp_path, progress=recorder)
    assert recorder.labels == ["Checking images", "Writing records"]
    recorder.assert_complete()


def test_phases_of_evaluate_complete(trained_run, val_directory):
    recorder = ProgressRecorder()
    wsseg_tf.evaluate(val_directory, model=trained_run.path, progress=recorder)
    assert recorder.labels[-1] == "Scoring masks"
    recorder.assert_complete()


@pytest.mark.usefixtures("cache_directory")
def test_train_cancelled_in_each_phase_resumes_to_identical_masks(
    trained_run, train_directory, quick_recipe, tmp_path
):
    run_directory = tmp_path / "run"
    for label in DEFAULT_PHASES:
        recorder = ProgressRecorder(cancel_phase=label, cancel_fraction=0.5)
        with pytest.raises(CancelledError, match=label):
            wsseg_tf.train(train_directory, run_directory, recipe=quick_recipe, progress=recorder)
        assert recorder.labels[-1] == label
        assert not (run_directory / "run.json").exists()
        if label == "Generating proposals":
            # The record that was being written at the cancellation is not stored.
            assert recorder.get_phase("Extracting features").cached == 15

    recorder = ProgressRecorder()
    run = wsseg_tf.train(train_directory, run_directory, recipe=quick_recipe, progress=recorder)
    recorder.assert_complete()
    assert recorder.count_computed("Training") == 0
    assert read_png_files(run.masks) == read_png_files(trained_run.masks)


def test_cancelled_prepare_resumes_to_identical_files(val_directory, tmp_path):
    recorder = ProgressRecorder(cancel_phase="Writing records", cancel_fraction=0.75)
    with pytest.raises(CancelledError):
        wsseg_tf.prepare(val_directory, tmp_path / "resumed", progress=recorder)
    for name in ("resumed", "uninterrupted"):
        wsseg_tf.prepare(val_directory, tmp_path / name)
    assert read_files(tmp_path / "resumed") == read_files(tmp_path / "uninterrupted")


@pytest.mark.usefixtures("first_progress")
def test_round_metrics_go_to_the_logger_and_not_to_the_console(
    run_command, train_directory, quick_recipe, work_directory, tmp_path, monkeypatch
):
    handler = logging.handlers.BufferingHandler(capacity=1000)
    monkeypatch.setattr(logging.getLogger("wsseg_tf"), "handlers", [handler])
    flags = {"data": train_directory, "recipe": quick_recipe, "work": work_directory}
    output = run_command("train", out=tmp_path / "run", **flags)

    bar_labels = re.findall(r"([A-Z][\w -]+): +\d+%", output.err)
    assert list(dict.fromkeys(bar_labels)) == DEFAULT_PHASES
    console_text = (output.out + output.err).replace(str(tmp_path), "")
    assert not re.search(r"round \d|loss", console_text, re.IGNORECASE)
    round_records = [record for record in handler.buffer if "loss" in record.getMessage()]
    assert [record.getMessage()[:8] for record in round_records] == ["Round 0:", "Round 1:"]
    assert {record.levelno for record in round_records} == {logging.INFO}

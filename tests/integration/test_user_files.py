"""wsseg replaces or deletes only a file that it wrote and that is unchanged since."""

import functools
import json
import logging
import os
import random
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import wsseg_tf
from tests.support.files import read_files, write_file
from tests.support.images import decode_labels, draw_squares, encode_image, write_squares
from wsseg_tf import OutputExistsError
from wsseg_tf.datasets.masks import encode_mask
from wsseg_tf.pipelines.finished_run import FinishedRun

FORMAT_1 = Path(__file__).parents[1] / "stored" / "format_1"
RED_IMAGE, _ = draw_squares(200, ["red"])
BLUE_IMAGE, _ = draw_squares(201, ["blue"])


@pytest.fixture(scope="module", autouse=True)
def reuse_loaded_models():
    """Tracing a model takes longer than all else that these commands do."""
    load_model = FinishedRun.load_model
    models = {}

    def load_cached_model(run):
        if run.fingerprint not in models:
            models[run.fingerprint] = load_model(run)
        return models[run.fingerprint]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(FinishedRun, "load_model", load_cached_model)
        yield


@pytest.fixture(scope="module")
def train(train_directory, quick_recipe, tmp_path_factory):
    """`wsseg_tf.train` with a shared work directory, so that it trains only once."""
    options = {"recipe": quick_recipe, "work": tmp_path_factory.mktemp("work")}
    return functools.partial(wsseg_tf.train, settings={"feedback.rounds": 0}, **options)


@pytest.fixture(params=["current", "format_1"])
def run_directory(request, trained_run, tmp_path):
    source = trained_run.path if request.param == "current" else FORMAT_1 / "run"
    return shutil.copytree(source, tmp_path / "run")


@pytest.fixture
def predict(trained_run, tmp_path):
    """Predicts on `tmp_path/images`, which holds a.png and b.png, into `tmp_path/masks`."""
    write_file(tmp_path / "images/a.png", encode_image(RED_IMAGE))
    write_file(tmp_path / "images/b.png", encode_image(BLUE_IMAGE))

    def predict_masks(images=tmp_path / "images", **options):
        return wsseg_tf.predict(trained_run.path, images, tmp_path / "masks", **options)

    predict_masks()
    return predict_masks


def edit_mask(path):
    """Changes one pixel, and saves the file as an image editor would."""
    with Image.open(path) as image:
        image.putpixel((0, 0), 1)
        image.save(path)
    return path.read_bytes()


def test_overwrite_keeps_the_corrections_that_it_trains_on(train, train_directory, run_directory):
    corrections = run_directory / "masks" / "corrected"
    write_file(corrections / "classes.txt", "background\nblue\nred\n")
    write_file(corrections / "0.png", encode_mask(draw_squares(0, ["red"])[1]))
    user_paths = [run_directory / name for name in ("trunk/notes", "logs/a/b", ".wsseg-work/c")]
    for path in user_paths:
        write_file(path, "mine")
    expected = read_files(corrections)

    train(train_directory, run_directory, masks=corrections, overwrite=True)
    assert read_files(corrections) == expected
    assert [path.read_text() for path in user_paths] == ["mine"] * 3
    mask = decode_labels((run_directory / "masks/0.png").read_bytes())
    np.testing.assert_array_equal(mask, draw_squares(0, ["red"])[1])


def test_edited_mask_stops_overwrite_before_training(train, train_directory, run_directory):
    edit_mask(run_directory / "masks/1.png")
    expected = read_files(run_directory)
    phases = set()
    with pytest.raises(OutputExistsError, match=r"edited(.|\n)*masks/1\.png"):
        train(
            train_directory, run_directory, overwrite=True, progress=lambda p: phases.add(p.phase)
        )
    assert phases == {"Checking images"}
    assert read_files(run_directory) == expected


def test_file_edited_during_training_is_not_replaced(train, train_directory, trained_run, tmp_path):
    run_directory = shutil.copytree(trained_run.path, tmp_path / "run")

    def edit_report(progress):
        if progress.phase == "Training":
            write_file(run_directory / "report.html", "mine")

    with pytest.raises(OutputExistsError, match=r"report\.html"):
        train(train_directory, run_directory, overwrite=True, progress=edit_report)
    assert (run_directory / "report.html").read_text() == "mine"
    assert (run_directory / "run.json").read_bytes() == (trained_run.path / "run.json").read_bytes()


def test_unverifiable_files_of_format_1_are_backed_up(train, train_directory, tmp_path):
    """An edit that keeps the time and the encoder is indistinguishable from wsseg's own file."""
    run_directory = shutil.copytree(FORMAT_1 / "run", tmp_path / "run")
    mask_path = run_directory / "masks/1.png"
    shutil.copy2(run_directory / "masks/2.png", mask_path)
    expected = mask_path.read_bytes()
    train(train_directory, run_directory, overwrite=True)
    with zipfile.ZipFile(run_directory / "wsseg-backup-1.zip") as archive:
        assert archive.read("masks/1.png") == expected

    train(train_directory, run_directory, overwrite=True)
    assert len(list(run_directory.glob("*.zip"))) == 1


def test_overwrite_deletes_only_unedited_masks_of_removed_images(train, run_directory, tmp_path):
    expected = edit_mask(run_directory / "masks/31.png")
    run = train(write_squares(tmp_path / "fewer", 4), run_directory, overwrite=True)
    assert {path.stem for path in run.masks.glob("*.png")} == {"0", "1", "2", "3", "31"}
    assert (run.masks / "31.png").read_bytes() == expected


def test_another_image_with_the_same_name_needs_overwrite(predict, tmp_path):
    other_image = write_file(tmp_path / "other/a.png", encode_image(BLUE_IMAGE))
    expected = read_files(tmp_path / "masks")
    with pytest.raises(OutputExistsError, match=r"other images(.|\n)*a\.png"):
        predict(other_image)
    write_file(other_image, "corrupt")
    write_file(tmp_path / "other/b.png", encode_image(BLUE_IMAGE))
    assert len(predict(other_image.parent).failed) == 1
    assert read_files(tmp_path / "masks") == expected

    write_file(other_image, encode_image(BLUE_IMAGE))
    predict(other_image, overwrite=True)
    assert (tmp_path / "masks/a.png").read_bytes() == expected["b.png"]


def test_edited_mask_survives_changes_to_its_image(predict, tmp_path):
    expected = edit_mask(tmp_path / "masks/a.png")
    predict()
    write_file(tmp_path / "images/a.png", encode_image(RED_IMAGE, compress_level=0))
    for overwrite in (False, True):
        with pytest.raises(OutputExistsError, match=r"edited(.|\n)*a\.png"):
            predict(overwrite=overwrite)
    write_file(tmp_path / "images/a.png", "corrupt")
    assert len(predict().failed) == 1
    assert (tmp_path / "masks/a.png").read_bytes() == expected


def test_empty_mask_is_computed_again(predict, tmp_path):
    expected = read_files(tmp_path / "masks")
    os.truncate(tmp_path / "masks/a.png", 0)
    predict()
    assert read_files(tmp_path / "masks") == expected


def test_mask_of_a_deleted_image_is_reported(predict, tmp_path, caplog):
    predict(tmp_path / "images/a.png")
    assert not caplog.records
    (tmp_path / "images/b.png").unlink()
    predict()
    (record,) = caplog.records
    assert (record.levelno, record.getMessage().split()[-1]) == (logging.WARNING, "b.png")
    assert (tmp_path / "masks/b.png").exists()


def test_save_writes_only_png_and_replaces_only_its_own_masks(trained_run, tmp_path):
    result = wsseg_tf.Segmenter.load(trained_run.path)(RED_IMAGE)
    with pytest.raises(wsseg_tf.ParameterError, match=r"\.png"):
        result.save(tmp_path / "mask.jpg")
    result.save(tmp_path / "mask.png")
    result.save(tmp_path / "mask.png")
    edit_mask(tmp_path / "mask.png")
    write_file(tmp_path / "image.png", encode_image(RED_IMAGE, compress_level=3))
    expected = read_files(tmp_path)
    for name in ("mask.png", "image.png"):
        with pytest.raises(OutputExistsError):
            result.save(tmp_path / name)
    assert read_files(tmp_path) == expected


def test_partly_zeroed_head_fails_its_checksum(trained_run, tmp_path):
    head_path = shutil.copytree(trained_run.path, tmp_path / "run") / "head.safetensors"
    content = head_path.read_bytes()
    head_path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    with pytest.raises(wsseg_tf.CheckpointError, match="checksum"):
        wsseg_tf.Segmenter.load(tmp_path / "run", {"crf.passes": 7})


def test_run_holds_no_absolute_path(train, tmp_path, tmp_path_factory):
    data = write_squares(tmp_path / "data", 8, with_masks=True)
    write_file(data / "images/0.png", "corrupt")
    (data / "images/1.png").unlink()
    write_file(data / "true_masks/2.png", "corrupt")
    run = train(wsseg_tf.DataSource(data, skip_bad=True), tmp_path / "run")
    assert "0.png" in run.report.read_text("utf-8")
    assert json.loads((run.path / "run.json").read_bytes())["recipe"]["trunk"]["folder"]
    base_directory = os.fsencode(tmp_path_factory.getbasetemp())
    assert not [name for name, content in read_files(run.path).items() if base_directory in content]


class RandomSession:
    """Runs random commands and user edits on one directory, and remembers the user's bytes."""

    def __init__(self, seed, directory, model, train):
        self.rng = random.Random(seed)
        self.out = directory / "out"
        self.model = model
        self.train = train
        self.datasets = [write_squares(directory / "a", 4), write_squares(directory / "b", 3, 50)]
        self.user_files = {}
        self.success_count = 0

    def run_command(self):
        rng = self.rng
        data = rng.choice(self.datasets)
        images = data / "images"
        mask_directory = rng.choice([self.out / "masks", self.out / "masks", self.out / "new"])
        options = {"overwrite": rng.random() < 0.7, "progress": self.cancel_randomly}
        predict = functools.partial(wsseg_tf.predict, self.model, images, mask_directory, **options)
        commands = [
            lambda: self.train(data, self.out, **options),
            predict,
            functools.partial(predict, boxes=True),
            functools.partial(predict, settings={"crf.passes": 0}),
            lambda: wsseg_tf.explain(self.model, images / "0.png", mask_directory, **options),
            lambda: wsseg_tf.prepare(data, self.out, **options),
            lambda: wsseg_tf.convert(mask_directory, images, self.out / "coco.json", to="coco"),
        ]
        try:
            rng.choice(commands)()
        except (wsseg_tf.UserError, wsseg_tf.CancelledError):
            return
        self.success_count += 1

    def cancel_randomly(self, progress):
        return progress.unit == "step" or self.rng.random() > 0.02

    def edit_files(self):
        """Shards are left out: `prepare` repairs one that fails its checksums."""
        rng = self.rng
        paths = [path for path in sorted(self.out.rglob("[!.]*")) if path.is_file()]
        paths = [path for path in paths if path.suffix not in (".tfrecord", ".size", ".zip")]
        action = rng.choice(["add", "edit", "remove", "remove", "change image"])
        if action == "change image":
            image_path = rng.choice(self.datasets) / "images/1.png"
            image, _ = draw_squares(rng.randrange(3), ["blue"])
            write_file(image_path, rng.choice([encode_image(image), b"corrupt"]))
        elif action == "remove":
            for path in list(self.user_files):
                path.unlink(missing_ok=True)
                del self.user_files[path]
        elif action == "edit" and paths:
            path = rng.choice(paths)
            self.write_user_file(path, path.read_bytes() + b" ")
        else:
            subdirectory = rng.choice(["", "masks", "masks/mine", "new", "trunk", "logs/tagger"])
            name = rng.choice(["0.png", "3.png", "boxes.json", "classes.txt", "notes", "run.json"])
            self.write_user_file(self.out / subdirectory / name, rng.randbytes(20))

    def write_user_file(self, path, content):
        self.user_files[path] = content
        write_file(path, content)

    def check_user_files(self):
        for path, expected in self.user_files.items():
            if not (path.is_file() and path.read_bytes() == expected):
                assert expected in self.read_backups(), path

    def read_backups(self):
        contents = []
        for path in self.out.rglob("wsseg-backup-*.zip"):
            with zipfile.ZipFile(path) as archive:
                contents += map(archive.read, archive.namelist())
        return contents


@pytest.mark.parametrize("seed", range(int(os.environ.get("WSSEG_TEST_SEED_COUNT", 4))))
def test_random_commands_and_edits_lose_no_user_data(seed, train, trained_run, tmp_path):
    session = RandomSession(seed, tmp_path, trained_run.path, train)
    shutil.copytree(FORMAT_1 / "run" if seed % 2 else trained_run.path, session.out)
    for _ in range(40):
        session.edit_files()
        session.run_command()
        session.check_user_files()
    assert session.success_count >= 5

"""The examples in the docs of release 0.1.0 work as they are spelled there, on a tiny trunk."""

import json
import logging
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import wsseg_tf
from tests.support.checkpoints import write_tiny_dinov2
from tests.support.files import write_file
from tests.support.images import draw_squares, encode_image, write_squares
from wsseg_tf.cli.main import main

QUICK_SETTINGS = {
    "trunk.folder": "tiny_dinov2",
    "trunk.long_side": 140,
    "feedback.leaves": 8,
    "feedback.tagger.schedule.steps": 100,
    "feedback.tagger.schedule.batch": 8,
    "feedback.tagger.schedule.learning_rate": 0.03,
    "feedback.segmentation.schedule.steps": 20,
    "feedback.localization.schedule.steps": 20,
}
QUICK_FLAGS = " ".join(f"--set={key}={value}" for key, value in QUICK_SETTINGS.items())
SCORE_FIELDS = {"miou", "iou", "photos", "notes", "boundary_iou", "boundary_iou_by_class"}
RUN_FIELDS = {"path", "masks", "report", "photos", "classes", "unreliable", "rounds", "scores"}
# Each command, a file that it writes, and the fields of its JSON result.
COMMANDS = [
    (f"train --data=photos --out=run {QUICK_FLAGS}", "run/report.html", RUN_FIELDS),
    (
        "predict --model=run --images=new_photos --out=masks --boxes",
        "masks/boxes.json",
        {"masks", "photos", "failed"},
    ),
    (
        "explain --model=run --images=new_photos/odd.jpg --out=why",
        "why/odd.png",
        {"pictures", "photos", "failed"},
    ),
    (
        "convert --masks=run/masks --data=photos --to=coco --out=masks.json",
        "masks.json",
        {"path", "photos", "notes"},
    ),
    (
        "convert --masks=masks --images=new_photos --to=cutouts --out=cutouts",
        "cutouts/red/odd.png",
        {"path", "photos", "notes"},
    ),
    (
        "convert --masks=run/masks --images=worst --to=cvat --out=todo.zip",
        "todo.zip",
        {"path", "photos", "notes"},
    ),
    (
        "export --model=run --out=models/wsseg",
        "models/wsseg/1/assets.extra/classes.txt",
        {"path", "version", "classes"},
    ),
    ("evaluate --model=run --data=VOC2012 --split=val --set=crf.passes=0", "run", SCORE_FIELDS),
    (
        "prepare --data=photos --out=prepared",
        "prepared/wsseg-dataset.json",
        {"path", "photos", "classes"},
    ),
    (
        f"train --data=photos --masks=todo.zip --out=run --overwrite --recipe=mine.toml"
        f" --set=seed=1 --work=work {QUICK_FLAGS}",
        "run/review.json",
        RUN_FIELDS,
    ),
    ("cache", "run", {"path", "bytes", "freed"}),
]


@pytest.fixture(autouse=True)
def write_example_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tiny_dinov2(Path("tiny_dinov2"))
    write_squares(Path("photos"), 16)
    write_file(Path("worst/0.png"), Path("photos/images/0.png").read_bytes())
    image, labels = draw_squares(100, ["red"])
    for name in ("new_photos/odd.jpg", "new.jpg", "VOC2012/JPEGImages/a.jpg"):
        write_file(Path(name), encode_image(image, "JPEG", quality=95))
    write_file(Path("VOC2012/ImageSets/Segmentation/val.txt"), "a\n")
    write_file(Path("VOC2012/SegmentationClass/a.png"), encode_image(labels))
    write_file(Path("VOC2012/classes.txt"), "background\nblue\nred\n")
    recipe = 'extends = "default"\n[trunk]\nlong_side = 672\n[feedback]\nrounds = 0\n'
    write_file(Path("mine.toml"), recipe)


def test_command_line_examples(capsys):
    for command, output_path, expected_fields in COMMANDS:
        assert main([*shlex.split(command), "--json"]) == 0, command
        assert json.loads(capsys.readouterr().out).keys() >= expected_fields, command
        assert Path(output_path).exists(), command


def test_python_examples(caplog):
    caplog.set_level(logging.INFO, "wsseg_tf")
    settings = {"feedback.rounds": 2, **QUICK_SETTINGS}
    run = wsseg_tf.train("photos/tags.csv", out="run", settings=settings)
    assert run.report.is_file()
    assert run.unreliable.keys() == {"blue", "red"}
    assert "Round 2" in caplog.text
    assert "blue 8, red 8" in caplog.text

    segmenter = wsseg_tf.Segmenter.load("run")
    result = segmenter("new.jpg")
    assert (result.labels.dtype, result.labels.shape) == (np.uint8, (112, 140))
    assert (result.confidence.dtype, result.confidence.shape) == (np.float32, (112, 140))
    assert result.presence["red"] > result.presence["blue"]
    assert segmenter.classes[result.labels.max()] == "red"
    result.save("new.png")
    assert Path("new.png").is_file()

    shutil.copytree("new_photos", "more_photos")
    assert wsseg_tf.predict("run", "more_photos", out="masks").photos == 1
    assert wsseg_tf.evaluate(wsseg_tf.DataSource("VOC2012", split="val"), model="run").miou > 70
    assert wsseg_tf.convert("run/masks", "photos", "masks.zip", to="cvat").photos == 16
    with pytest.raises(wsseg_tf.UserError):
        wsseg_tf.Segmenter.load("photos")

"""The commands, with the Python API replaced by mocks."""

import dataclasses
import json
import shlex
from pathlib import Path
from unittest import mock

import pytest

import wsseg_tf
from tests.support.files import write_file
from wsseg_tf.cli.main import main
from wsseg_tf.formats.data_source import DataSource

COMMANDS = "demo train predict evaluate explain convert export prepare cache".split()


@pytest.fixture
def mock_api(monkeypatch):
    """A function that replaces an API function with a mock, whose result has the given fields."""

    def replace_function(name, **fields):
        result = dataclasses.make_dataclass("Result", fields)(**fields)
        function = mock.Mock(return_value=result)
        # Not `setattr`, which would import the real function first.
        monkeypatch.setitem(vars(wsseg_tf), name, function)
        return function

    return replace_function


@pytest.fixture
def train(mock_api):
    return mock_api("train", unreliable={}, scores=None, path="", masks="", report="")


@pytest.mark.parametrize("arguments", [[], ["--help"], ["-h"], ["help"]])
def test_help_lists_commands(capsys, arguments):
    assert main(arguments) == 0
    output = capsys.readouterr().out
    assert all(f"\n  {command} " in output for command in COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_command_help_lists_flags(capsys, command):
    assert main([command, "--help"]) == 0
    output = capsys.readouterr().out
    assert f"Usage: wsseg {command}" in output
    assert "\n  --json " in output


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"wsseg {wsseg_tf.__version__}\n"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("trian", "Did you mean 'train'"),
        ("train --data=data", "--out is required"),
        ("train --data=data --out=", "--out is required"),
        ("train --data=data --out=run --recipe=", "--recipe is empty"),
        ("train --data=data --out=run --recipie=x", "Did you mean '--recipe'"),
        ("train --data=data --out=run --out=other", "more than once"),
        ("train --data=my data --out=run", "Unexpected 'data'"),
        ("train --data=data --out=run --set=seed", "key=value"),
        ("""train --data=data --out=run --beam='"'""", "--beam cannot be parsed"),
        ("predict --model=run --out=masks", "either --images or --data"),
        ("predict --model=run --out=masks --images=a --split=val", "--split requires --data"),
    ],
)
def test_invalid_arguments_give_one_message(train, capsys, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    assert main(shlex.split(command)) == 2
    output = capsys.readouterr()
    assert message in output.err
    assert output.err.count("wsseg: ") == 1
    assert not output.out
    assert not list(tmp_path.iterdir())
    train.assert_not_called()


def test_train_passes_flags_to_api(train):
    command = "train --data=a --out=run --skip-bad --set='seed = 1' --beam='--x=1 --y' --overwrite"
    assert main(shlex.split(command)) == 0
    train.assert_called_once_with(
        [DataSource("a", skip_bad=True)],
        "run",
        masks=None,
        recipe="default",
        settings={"seed": "1"},
        val_data=None,
        score_rounds=False,
        work=None,
        beam=["--x=1", "--y"],
        overwrite=True,
    )


def test_splits_apply_to_dataset_that_has_them(train, tmp_path):
    voc_root = tmp_path / "voc"
    write_file(voc_root / "ImageSets" / "Segmentation" / "val.txt", "")
    (voc_root / "JPEGImages").mkdir()
    (voc_root / "Annotations").mkdir()
    data_flags = ["--data=tags.csv", f"--data={voc_root}"]
    assert main(["train", *data_flags, "--split=train", "--val_split=val", "--out=run"]) == 0
    assert train.call_args.args[0] == [DataSource("tags.csv"), DataSource(str(voc_root), "train")]
    assert train.call_args.kwargs["val_data"] == DataSource(str(voc_root), "val")


@pytest.mark.parametrize(
    ("flags", "status", "expected_out", "expected_err"),
    [
        ([], 2, "2 masks in m\n", "wsseg: 1 of the images failed:\n  a.jpg: corrupt\n"),
        (["--skip_bad"], 0, "a.jpg: corrupt\n2 masks in m\n", ""),
    ],
)
def test_predict_reports_failed_images(mock_api, capsys, flags, status, expected_out, expected_err):
    mock_api("predict", photos=2, masks="m", failed=["a.jpg: corrupt"])
    assert main(["predict", "--model=run", "--images=images", "--out=m", *flags]) == status
    assert capsys.readouterr() == (expected_out, expected_err)


@pytest.mark.parametrize(
    ("flags", "size_line"), [([], "1.50 GB in cache"), (["--clear"], "Freed 0.25 GB in cache")]
)
def test_cache_shows_size_and_limit(mock_api, capsys, flags, size_line):
    mock_api("cache", path=Path("cache"), bytes=1.5e9, freed=0.25e9, limit=30 * 10**9)
    assert main(["cache", *flags]) == 0
    assert capsys.readouterr().out == f"{size_line}\nLimit: 30 GB (WSSEG_CACHE_LIMIT_GB)\n"


def test_json_prints_result_fields(mock_api, capsys):
    mock_api("cache", path=Path("cache"), bytes=1, freed=0, limit=2)
    assert main(["cache", "--json"]) == 0
    expected = {"path": "cache", "bytes": 1, "freed": 0, "limit": 2}
    assert json.loads(capsys.readouterr().out) == expected

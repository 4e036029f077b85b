"""The `wsseg` program, on the real API and as a subprocess."""

import os
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.files import read_files, write_file
from tests.support.images import write_noise_images

PROJECT_ROOT = Path(__file__).parents[2]


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    write_noise_images(tmp_path, "data/a.jpg", "user/masks/existing.png")
    write_file(tmp_path / "data" / "tags.csv", "image,tags\na.jpg,cat\n")
    write_file(tmp_path / "data" / "bad.csv", "image,tags\na.jpg,cat\nb.jpg,cat\n")
    write_file(tmp_path / "data" / "untagged.csv", "image,tags\na.jpg,\n")
    write_file(tmp_path / "empty.csv", "")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run_python(*arguments, **options):
    return subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, **options
    )


# Errors in the flags themselves are in tests/unit/cli/test_main.py.
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --data=nowhere --out=run", "nowhere does not exist"),
        ("train --data=empty.csv --out=run", "empty"),
        ("train --data=data/bad.csv --out=run", "line 3: b.jpg"),
        ("train --data=data/bad.csv --out=run", "pass --skip_bad"),
        ("train --data=data/untagged.csv --out=run", "No image has a tag"),
        ("train --data=data --out=run --recipe=defualt", "Did you mean 'default'"),
        ("train --data=data --out=run --set=trunk.folder=user", "lacks config.json"),
        ("train --data=data --out=run --val-data=data", "no ground-truth masks"),
        ("train --data=data --out=run --score_rounds", "--val_data or --val_split"),
        ("train --data=data --out=empty.csv/run", "Cannot write"),
        ("train --data=data --out=user --overwrite", "was not written by wsseg"),
        ("predict --model=user --images=data --out=masks", "not a run directory"),
        ("export --model=user --out=models --dtype=float16", "or --dtype=bfloat16"),
        ("evaluate --data=data", "either --model or --masks"),
        ("evaluate --data=data --masks=user/masks", "classes.txt is missing"),
        ("prepare --data=data --split=val --out=records", "VOC root"),
    ],
)
def test_user_error_gives_one_message_and_changes_no_file(
    run_command, working_directory, command, message
):
    files_before = read_files(working_directory)
    paths_before = sorted(working_directory.rglob("*"))
    output = run_command(*shlex.split(command), status=2)
    assert message in output.err
    assert output.err.count("wsseg: ") == 1
    assert not output.out
    assert read_files(working_directory) == files_before
    assert sorted(working_directory.rglob("*")) == paths_before


@pytest.mark.parametrize(
    ("command", "status", "text"),
    [
        ("--help", 0, "evaluate"),
        ("train --help", 0, "--recipe"),
        ("train --nonsense", 2, "Unknown flag"),
        ("train --data=data/bad.csv --out=run", 2, "no such image"),
    ],
)
def test_help_and_user_errors_do_not_import_tensorflow(working_directory, command, status, text):
    environment = {**os.environ, "PYTHONPATH": str(PROJECT_ROOT)}
    result = run_python("-X", "importtime", "-m", "wsseg_tf", *command.split(), env=environment)
    assert result.returncode == status
    assert text in result.stdout + result.stderr
    assert "absl.flags" in result.stderr
    # wsseg's own module names contain "tensorflow" too.
    imported_modules = [line.rpartition("|")[2].strip() for line in result.stderr.splitlines()]
    assert not [name for name in imported_modules if name.partition(".")[0] == "tensorflow"]


def test_help_does_not_import_pydantic():
    result = run_python("-X", "importtime", "-m", "wsseg_tf", "--help", cwd=PROJECT_ROOT)
    assert "absl.flags" in result.stderr
    assert "pydantic" not in result.stderr


def test_wheel_trains_outside_checkout(train_directory, quick_recipe, tmp_path):
    run_python(
        "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=PROJECT_ROOT, check=True
    )
    site_directory = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site_directory)
    packages = [path.name for path in site_directory.iterdir() if path.suffix != ".dist-info"]
    assert packages == ["wsseg_tf"]

    flags = [f"--data={train_directory}", f"--recipe={quick_recipe}", "--set=feedback.rounds=0"]
    result = run_python("-m", "wsseg_tf", "train", *flags, "--out=run", cwd=site_directory)
    assert result.returncode == 0, result.stderr
    assert (site_directory / "run" / "report.html").exists()
    assert "WARNING" not in result.stderr

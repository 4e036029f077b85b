"""`python -m data_prep` with real annotations, with `wsseg`, and as a subprocess."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from data_prep import voc
from tests.support.archives import (
    TRAIN_AUG_IDS,
    VAL_IDS,
    call_data_prep,
    encode_lines,
    encode_sbd_archive,
    encode_tar,
    serve_archives,
)
from tests.support.files import write_file
from wsseg_tf.formats.data_source import DataSource


@pytest.fixture
def server(monkeypatch):
    with serve_archives(monkeypatch) as server:
        yield server


def test_wsseg_reads_prepared_root(server, run_command, capsys, tmp_path):
    call_data_prep(capsys, tmp_path, "--nomcg")
    voc_root = tmp_path / "VOC2012"
    dataset = DataSource(voc_root, "train_aug").read()
    assert not dataset.errors
    assert {image.name: image.tags for image in dataset.images} == {
        f"{image_id}.jpg": ("cat",) for image_id in TRAIN_AUG_IDS
    }
    mask_directory = shutil.copytree(voc_root / "SegmentationClass", tmp_path / "masks")
    write_file(mask_directory / "classes.txt", encode_lines(dataset.ground_truth.classes))
    output = run_command("evaluate", "--json", masks=mask_directory, data=voc_root, split="val")
    assert json.loads(output.out)["photos"] == len(VAL_IDS)


def test_train_aug_equals_official_split(
    real_data_directory, server, capsys, tmp_path, monkeypatch
):
    split_directory = real_data_directory / "formats/voc2012_lists"
    train_ids = (split_directory / "train.txt").read_text().split()
    val_ids = (split_directory / "val.txt").read_text().split()
    train_aug_ids = (split_directory / "train_aug.txt").read_text().split()
    # SBD's own splits are not available. These overlap VOC's in the same way.
    all_ids = sorted(train_aug_ids + val_ids)
    sbd_ids = [image_id for image_id in all_ids if not image_id.startswith("2007")]
    voc_files = {"train.txt": encode_lines(train_ids), "val.txt": encode_lines(val_ids)}
    sbd_files = {"train.txt": encode_lines(sbd_ids[::2]), "val.txt": encode_lines(sbd_ids[1::2])}
    server.publish_archive("VOC", encode_tar("VOCdevkit/VOC2012/ImageSets/Segmentation", voc_files))
    server.publish_archive("SBD", encode_sbd_archive(sbd_files))
    monkeypatch.setattr(voc, "_convert_sbd_masks", lambda *arguments: None)

    output = call_data_prep(capsys, tmp_path, "--nomcg")
    assert "10582 images in train_aug, 1449 in val" in output.out
    written_path = tmp_path / "VOC2012/ImageSets/Segmentation/train_aug.txt"
    assert written_path.read_bytes() == (split_directory / "train_aug.txt").read_bytes()


def test_real_sbd_mask_is_converted(real_data_directory, server, capsys, tmp_path):
    content = (real_data_directory / "formats/sbd/cls/2008_000051.mat").read_bytes()
    server.publish_archive("SBD", encode_sbd_archive({"cls/2008_000006.mat": content}))
    call_data_prep(capsys, tmp_path, "--nomcg")
    with Image.open(tmp_path / "VOC2012/SegmentationClass/2008_000006.png") as mask:
        assert (mask.mode, mask.size) == ("P", (500, 371))
        assert np.unique(mask).tolist() == [0, 5, 9, 15]


@pytest.mark.parametrize(
    ("arguments", "status", "text"), [(["--help"], 0, "--nomcg"), ([], 2, "--out is required")]
)
def test_program_does_not_import_tensorflow(arguments, status, text):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "data_prep", *arguments],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert result.returncode == status
    assert text in result.stdout + result.stderr
    assert "data_prep.voc" in result.stderr
    assert "tensorflow" not in result.stderr

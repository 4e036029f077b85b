import contextlib
import shutil

import numpy as np
import pytest
from PIL import Image

from data_prep import mcg, voc
from tests.support.archives import (
    CAT_LABEL,
    DOG_LABEL,
    EXPECTED_PROPOSALS,
    MCG_MAIN_ARCHIVE,
    TRAIN_AUG_IDS,
    TRAIN_IDS,
    VAL_IDS,
    encode_lines,
    encode_matlab,
    encode_sbd_archive,
    list_names,
    make_labels,
    read_proposals,
)
from tests.support.files import write_file
from wsseg_tf.core.files import stage_outputs
from wsseg_tf.datasets.mask_decoding import PALETTE
from wsseg_tf.datasets.masks import encode_mask


def test_sbd_masks_do_not_replace_voc_masks(run_data_prep, output_directory):
    run_data_prep()
    mask_directory = output_directory / "VOC2012/SegmentationClass"
    voc_mask = encode_mask(make_labels(CAT_LABEL))
    for image_id in TRAIN_IDS + VAL_IDS:
        assert (mask_directory / f"{image_id}.png").read_bytes() == voc_mask
    for image_id in ("2008_000006", "2008_000007"):
        with Image.open(mask_directory / f"{image_id}.png") as mask:
            np.testing.assert_array_equal(mask, make_labels(DOG_LABEL))
            np.testing.assert_array_equal(mask.convert("RGB"), PALETTE[make_labels(DOG_LABEL)])


def test_interrupted_conversion_resumes(run_data_prep, output_directory, monkeypatch):
    def raise_interrupt(labels):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(voc, "encode_mask", raise_interrupt)
        run_data_prep(status=130)
    assert not (output_directory / "VOC2012").exists()
    assert "Extracting" not in run_data_prep("--nomcg").err
    mask_names = list_names(output_directory / "VOC2012/SegmentationClass")
    assert len(mask_names) == len(TRAIN_AUG_IDS + VAL_IDS)


@pytest.mark.parametrize("module", [voc, mcg])
def test_interrupted_publishing_resumes(run_data_prep, output_directory, monkeypatch, module):
    @contextlib.contextmanager
    def stage_and_interrupt(directory):
        with stage_outputs(directory) as staging_directory:
            yield staging_directory
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(module, "stage_outputs", stage_and_interrupt)
        run_data_prep(status=130)
    run_data_prep()
    assert list_names(output_directory) == ["MCG", "VOC2012", "archives"]
    assert read_proposals(output_directory) == EXPECTED_PROPOSALS


def test_deleted_root_is_rebuilt_after_failed_run(run_data_prep, server, output_directory):
    del server.files[MCG_MAIN_ARCHIVE]
    assert "404" in run_data_prep(status=2).err
    shutil.rmtree(output_directory / "VOC2012")
    assert "4 images in train_aug" in run_data_prep("--nomcg").out


def test_path_traversal_in_split_is_rejected(run_data_prep, server, tmp_path):
    write_file(tmp_path / "a.mat", encode_matlab(GTcls={"Segmentation": make_labels(DOG_LABEL)}))
    server.publish_archive("SBD", encode_sbd_archive({"val.txt": encode_lines([tmp_path / "a"])}))
    assert "outside its directory" in run_data_prep(status=2).err
    assert list_names(tmp_path) == ["a.mat", "out"]

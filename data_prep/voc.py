"""VOC2012, extended with SBD's masks and the `train_aug` split."""

import shutil
from pathlib import Path, PurePosixPath

from data_prep import archives
from data_prep.store import ArchiveStore
from wsseg_tf.core.errors import OutputExistsError
from wsseg_tf.core.files import stage_outputs, write_atomically
from wsseg_tf.core.parallel import parallel_map
from wsseg_tf.core.progress import track_phase, update_progress
from wsseg_tf.core.text import read_lines
from wsseg_tf.datasets.masks import encode_mask, read_mask
from wsseg_tf.datasets.records import check_relative_name
from wsseg_tf.formats.voc import VOC_CLASSES

# The dataset roots inside the archives.
_VOC_PREFIX = "VOCdevkit/VOC2012"
_SBD_PREFIX = "benchmark_RELEASE/dataset"


def prepare_voc(store: ArchiveStore, root: Path) -> None:
    """Builds the VOC root in the work directory, and publishes it atomically.

    Args:
        store: The source of the archives.
        root: The destination. One that has the `train_aug` split is not changed.

    Raises:
        OutputExistsError: If `root` exists without that split.
        DatasetError: If an archive or one of SBD's masks is corrupt.
        StorageError: If a download fails, or an archive exceeds a size limit.
    """
    if _get_split_path(root, "train_aug").is_file():
        return
    if root.exists():
        raise OutputExistsError(
            f"{root} exists, but has no train_aug split.", hint="Move it, or choose another `out`."
        )
    extracted_directory = store.extract_files(archives.VOC, _is_in_voc_root)
    voc_root = extracted_directory / _VOC_PREFIX
    sbd_root = store.extract_files(archives.SBD, _is_sbd_split_or_mask) / _SBD_PREFIX

    sbd_ids = {*read_lines(sbd_root / "train.txt"), *read_lines(sbd_root / "val.txt")}
    # SBD's splits differ from VOC's: both contain images of VOC's val.
    train_ids = sorted((read_split(voc_root, "train") | sbd_ids) - read_split(voc_root, "val"))
    _convert_sbd_masks(train_ids, sbd_root / "cls", voc_root / "SegmentationClass")
    split_text = "".join(f"{image_id}\n" for image_id in train_ids)
    write_atomically(_get_split_path(voc_root, "train_aug"), split_text)

    with stage_outputs(root.parent) as staging_directory:
        # The whole extraction moves, so that no later run finds it without its dataset root.
        staged_directory = extracted_directory.rename(staging_directory / archives.VOC.name)
        (staged_directory / _VOC_PREFIX).rename(staging_directory / root.name)
        shutil.rmtree(staged_directory)


def read_split(root: Path, split: str) -> set[str]:
    """Returns the image ids in the segmentation split `split` of the VOC root `root`."""
    return set(read_lines(_get_split_path(root, split)))


def _get_split_path(root: Path, split: str) -> Path:
    return root / "ImageSets" / "Segmentation" / f"{split}.txt"


def _is_in_voc_root(member: PurePosixPath) -> bool:
    return member.is_relative_to(_VOC_PREFIX)


def _is_sbd_split_or_mask(member: PurePosixPath) -> bool:
    # VOC2012 already contains all of SBD's images.
    return member.match(f"{_SBD_PREFIX}/*.txt") or member.match(f"{_SBD_PREFIX}/cls/*.mat")


def _convert_sbd_masks(image_ids: list[str], sbd_directory: Path, mask_directory: Path) -> None:
    """Writes SBD's mask as a PNG for each image without one. VOC's own are more precise."""

    def convert_mask(image_id: str) -> None:
        check_relative_name(image_id, sbd_directory.parent)
        labels = read_mask(sbd_directory / f"{image_id}.mat", len(VOC_CLASSES))
        write_atomically(mask_directory / f"{image_id}.png", encode_mask(labels))

    pending_ids = [
        image_id for image_id in image_ids if not (mask_directory / f"{image_id}.png").exists()
    ]
    with track_phase("Converting SBD's masks", len(pending_ids)):
        for _ in parallel_map(convert_mask, pending_ids):
            update_progress()

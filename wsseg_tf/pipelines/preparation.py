"""Packs a validated dataset into the prepared format."""

import collections
import contextlib
from pathlib import Path

from wsseg_tf.artifacts.ownership import SHARD_NAME, OwnedFiles, delete_intact_records
from wsseg_tf.core.errors import ArtifactError, OutputExistsError
from wsseg_tf.core.fingerprints import compute_fingerprint
from wsseg_tf.core.progress import track_phase
from wsseg_tf.core.records import Record
from wsseg_tf.core.symlinks import check_trees_inside
from wsseg_tf.datasets.discovery import PREPARED_MANIFEST_FILE
from wsseg_tf.datasets.records import MaskSet
from wsseg_tf.datasets.shards import ImageRecord, MaskRecord, MaskShards
from wsseg_tf.datasets.validation import TaggedDataset
from wsseg_tf.execution.cluster import Cluster
from wsseg_tf.execution.shards import read_records
from wsseg_tf.execution.sources import Source
from wsseg_tf.execution.stage import Stage
from wsseg_tf.formats.prepared import (
    IMAGE_SHARD_DIRECTORY,
    MASK_SHARD_DIRECTORY,
    PreparedManifest,
    read_prepared,
)


def prepare_dataset(
    dataset: TaggedDataset,
    ground_truth: MaskSet | None,
    directory: Path,
    cluster: Cluster,
    overwrite: bool,
) -> None:
    """Writes the shards and then the manifest, unless they are there and intact.

    Args:
        dataset: The images and their tags.
        ground_truth: Their masks, which go into separate shards.
        directory: The output, which the caller has locked.
        cluster: Writes the images' shards.
        overwrite: Replace another dataset.

    Raises:
        OutputExistsError: If another dataset is there, and `overwrite` is False.
    """
    check_trees_inside(directory, IMAGE_SHARD_DIRECTORY, MASK_SHARD_DIRECTORY)
    masks = MaskShards(dataset.images, ground_truth) if ground_truth else None
    mask_fingerprints = masks and (masks.masks.classes, masks.fingerprints)
    fingerprint = compute_fingerprint(
        dataset.classes, dataset.images.fingerprints, mask_fingerprints
    )
    if overwrite or not _is_prepared(directory, fingerprint):
        files = OwnedFiles(directory)
        manifest_path = directory / PREPARED_MANIFEST_FILE
        if manifest_path.exists():
            files.claim([manifest_path], manifest_path)
        files.check_replaceable([manifest_path])
        image_directory = directory / IMAGE_SHARD_DIRECTORY
        image_stage = Stage(image_directory, "images", ImageRecord, None, cluster.create_executor())
        mask_stage = Stage(directory / MASK_SHARD_DIRECTORY, "masks", MaskRecord)
        record_count = sum(dataset.images.sizes) * (2 if masks else 1)
        with track_phase("Writing records", record_count, "record"):
            manifest = PreparedManifest(
                fingerprint,
                dataset.classes,
                mask_classes=masks.masks.classes if masks else (),
                image_shards=_write_shards(image_stage, dataset.images),
                mask_shards=_write_shards(mask_stage, masks) if masks else {},
            )
        with files.stage_files() as staging_directory:
            manifest.write(staging_directory)
    _delete_unlisted_shards(directory)


def _is_prepared(directory: Path, fingerprint: str) -> bool:
    if not (directory / PREPARED_MANIFEST_FILE).exists():
        return False
    if PreparedManifest.read(directory).fingerprint != fingerprint:
        raise OutputExistsError(
            f"{directory} holds another dataset.", hint="Pass `overwrite=True` to replace it."
        )
    try:
        read_prepared(directory)
    except ArtifactError:
        return False
    return True


def _write_shards(stage: Stage[Record], source: Source[Record]) -> dict[str, int]:
    """Returns the size of each shard's file, by its path in the dataset."""
    for path in filter(Path.exists, stage.plan_output(source).paths):
        # Reading deletes a shard that fails its checksum, so that it is written again.
        with contextlib.suppress(ArtifactError):
            collections.deque(read_records(path, stage.record_type), maxlen=0)
    paths = stage.map(_copy_record, source).paths
    return {f"{path.parent.name}/{path.name}": path.stat().st_size for path in paths}


def _copy_record(record: Record) -> Record:
    return record


def _delete_unlisted_shards(directory: Path) -> None:
    manifest = PreparedManifest.read(directory)
    listed_paths = {directory / name for name in (*manifest.image_shards, *manifest.mask_shards)}
    for shard_directory in (IMAGE_SHARD_DIRECTORY, MASK_SHARD_DIRECTORY):
        paths = (directory / shard_directory).glob("*.tfrecord")
        unlisted = [p for p in paths if SHARD_NAME.fullmatch(p.name) and p not in listed_paths]
        delete_intact_records(unlisted)
        for path in unlisted:
            path.with_suffix(".size").unlink(missing_ok=True)  # Release 0.1.0 wrote these too.

import dataclasses
import os
import runpy

import pytest

from tests.support.progress import ProgressRecorder
from tests.support.stages import IntRecord, SquareFunction, make_validated_image, read_values
from wsseg_tf.artifacts.feature_store import FeatureStore
from wsseg_tf.artifacts.ownership import SHARD_NAME
from wsseg_tf.core import version
from wsseg_tf.core.errors import StorageError
from wsseg_tf.core.progress import report_progress
from wsseg_tf.datasets.shards import ImageShards
from wsseg_tf.execution import feature_extraction
from wsseg_tf.execution import stage as stage_module
from wsseg_tf.execution.executors import LocalExecutor
from wsseg_tf.execution.feature_extraction import FeatureExtractor, FeatureStage


@pytest.fixture
def store(tmp_path):
    store = FeatureStore(tmp_path / "features", max_bytes=10**9)
    with store.open():
        yield store


def create_extractor(store, *shards, name_prefix="", tags=()):
    """Each shard is a list of integers, and each integer is the content of one image."""
    image_shards = []
    for values in shards:
        images = [make_validated_image(f"{name_prefix}{v}.png", b"%d" % v, tags) for v in values]
        image_shards.append(tuple(images))
    return FeatureExtractor(store, ImageShards(tuple(image_shards)), LocalExecutor())


def create_feature_stage(function, **changes):
    feature_stage = FeatureStage(
        id="square",
        label="Squaring",
        record_type=IntRecord,
        function=function,
        settings=None,
        bytes_per_image=1,
        schema_version=1,
    )
    return dataclasses.replace(feature_stage, **changes)


def extract_squares(extractor, **changes):
    """Returns the features, and the images' values for which they were computed."""
    function = SquareFunction()
    feature_stage = create_feature_stage(lambda content: function(int(content)), **changes)
    return extractor.extract(feature_stage, extractor.image_files), sorted(function.inputs)


def test_features_are_sharded_like_the_images_with_one_store_entry_each(store):
    features, computed = extract_squares(create_extractor(store, [1, 2], [3]))
    assert computed == [1, 2, 3]
    assert list(features.sizes) == [2, 1]
    assert read_values(features) == [1, 4, 9]
    assert set(features.paths) == set(store.directory.glob("*.tfrecord"))
    assert all(SHARD_NAME.fullmatch(path.name) for path in features.paths)


def test_features_are_reused_per_image_across_shardings(store):
    extract_squares(create_extractor(store, [1, 2], [3]))
    recorder = ProgressRecorder()
    with report_progress(recorder):
        features, computed = extract_squares(create_extractor(store, [3, 4, 1]))
    assert (read_values(features), computed) == ([9, 16, 1], [4])
    recorder.assert_complete()
    assert recorder.count_computed("Squaring") == 1


def test_features_do_not_depend_on_names_or_tags(store):
    original, _ = extract_squares(create_extractor(store, [1, 2]))
    renamed = create_extractor(store, [1, 2], name_prefix="renamed/", tags=[3])
    assert extract_squares(renamed) == (original, [])


def test_duplicate_images_share_one_entry_and_each_get_a_record(store):
    recorder = ProgressRecorder()
    with report_progress(recorder):
        features, _ = extract_squares(create_extractor(store, [2, 2, 3], [2]))
    assert read_values(features) == [4, 4, 9, 4]
    assert len(list(store.directory.glob("*.tfrecord"))) == 2
    recorder.assert_complete()


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"schema_version": 2}, [1, 2]),
        ({"settings": "other"}, [1, 2]),
        ({"id": "other"}, [1, 2]),
        ({"label": "Other", "bytes_per_image": 2}, []),
    ],
    ids=str,
)
def test_only_id_settings_and_schema_version_invalidate_features(store, changes, expected):
    extractor = create_extractor(store, [1, 2])
    extract_squares(extractor)
    assert extract_squares(extractor, **changes)[1] == expected


def test_features_do_not_depend_on_the_release(store, monkeypatch):
    extractor = create_extractor(store, [1, 2])
    features, _ = extract_squares(extractor)
    # `Stage` binds the release at import, so a second copy of its module is executed.
    monkeypatch.setattr(version, "VERSION", "99.0.0")
    later_stage_class = runpy.run_path(stage_module.__file__)["Stage"]
    assert later_stage_class(store.directory, "square", IntRecord).version == "99.0.0"
    monkeypatch.setattr(feature_extraction, "Stage", later_stage_class)
    assert extract_squares(extractor) == (features, [])


def test_derived_features_are_reused_per_image_and_follow_their_inputs_schema(store):
    def extract_fourth_powers(extractor, **changes):
        squares, _ = extract_squares(extractor, **changes)
        function = SquareFunction()
        feature_stage = create_feature_stage(lambda record: function(record.value), id="derived")
        features = extractor.extract(feature_stage, squares.split())
        return read_values(features), sorted(function.inputs)

    assert extract_fourth_powers(create_extractor(store, [1, 2])) == ([1, 16], [1, 4])
    extractor = create_extractor(store, [3], [2, 1])
    assert extract_fourth_powers(extractor) == ([81, 16, 1], [9])
    assert extract_fourth_powers(extractor, schema_version=2) == ([81, 16, 1], [1, 4, 9])


def test_reuse_marks_only_the_requested_entries_as_used(store):
    features, _ = extract_squares(create_extractor(store, [1, 2]))
    for path in features.paths:
        os.utime(path, (0, 0))
    extract_squares(create_extractor(store, [2]))
    assert [path.stat().st_mtime > 0 for path in features.paths] == [False, True]


def test_free_space_is_checked_first_and_only_for_missing_features(store):
    extractor = create_extractor(store, [1])
    with pytest.raises(StorageError, match="GB are free"):
        extract_squares(extractor, bytes_per_image=2**70)
    assert extract_squares(extractor)[1] == [1]
    assert extract_squares(extractor, bytes_per_image=2**70)[1] == []


def test_image_files_can_be_sent_one_shard_at_a_time(store):
    image_files = create_extractor(store, [1, 2], [3]).image_files
    selected = image_files.select_shard(1)
    assert selected.fingerprints == [image_files.fingerprints[1]]
    assert list(selected.read([0])) == [b"2"]

"""Datasets with extreme sizes and class counts, on a tiny DINOv2."""

import huggingface_hub
import numpy as np
import pytest

import wsseg_tf
from tests.support.files import read_files, write_file
from tests.support.images import SQUARE_COLORS, draw_squares, encode_image
from wsseg_tf import CheckpointError, Segmenter
from wsseg_tf.datasets.masks import read_classes, read_mask

SHORT_TRAINING = {
    "feedback.rounds": 0,
    "feedback.tagger.schedule.steps": 40,
    "feedback.segmentation.schedule.steps": 20,
    "crf.passes": 1,
}


def draw_small_object(index):
    """Returns an image and its boolean mask. An odd `index` has a square of 5% of the width."""
    rng = np.random.default_rng(index)
    image = rng.integers(120, 130, (140, 560, 3), np.uint8)
    mask = np.zeros((140, 560), bool)
    top = rng.integers(112)
    left = rng.integers(532)
    mask[top : top + 28, left : left + 28] = index % 2
    image[mask] = SQUARE_COLORS["red"]
    return image, mask


def write_small_objects(directory):
    """Writes a dataset of one class, with untagged images as negatives."""
    rows = ["image,defect"]
    for index in range(8):
        write_file(directory / f"{index}.png", encode_image(draw_small_object(index)[0]))
        rows.append(f"{index},{index % 2}")
    write_file(directory / "tags.csv", "\n".join(rows))
    return directory


def assert_iou_at_least(predicted, expected, min_iou):
    """Two empty masks pass."""
    assert np.sum(predicted & expected) >= min_iou * np.sum(predicted | expected)


@pytest.fixture(scope="module")
def small_object_run(quick_recipe, tmp_path_factory):
    """Its run directory is the dataset's directory."""
    directory = write_small_objects(tmp_path_factory.mktemp("small_objects"))
    settings = SHORT_TRAINING | {"trunk.long_side": 560}
    return wsseg_tf.train(directory, directory, recipe=quick_recipe, settings=settings)


def test_small_objects_are_segmented_at_a_higher_resolution(small_object_run):
    for index in range(8):
        labels = read_mask(small_object_run.masks / f"{index}.png", 2)
        assert_iou_at_least(labels == 1, draw_small_object(index)[1], 0.7)


def test_run_in_the_dataset_directory_leaves_the_dataset_unchanged(small_object_run, tmp_path):
    dataset_files = read_files(write_small_objects(tmp_path))
    assert read_files(small_object_run.path).items() > dataset_files.items()
    dataset = wsseg_tf.DataSource(small_object_run.path).read()
    assert len(dataset.images) == 8
    assert dataset.notes == ()


def test_24_megapixel_image_gets_a_full_size_mask(small_object_run):
    image = np.full((4000, 6000, 3), 125, np.uint8)
    image[1000:1400, 3000:3400] = SQUARE_COLORS["red"]
    labels = Segmenter.load(small_object_run.path)(image).labels
    assert labels.shape == (4000, 6000)
    assert_iou_at_least(labels == 1, image[..., 0] > 200, 0.7)


def test_80_classes_on_40_images_are_all_reported_as_unreliable(quick_recipe, tmp_path):
    tags_by_name = {
        f"{index}.png": [f"class {index:02}", f"class {index + 40}"] for index in range(40)
    }
    rows = ["image,tags"]
    for seed, (name, tags) in enumerate(tags_by_name.items()):
        write_file(tmp_path / name, encode_image(draw_squares(seed, ["red", "blue"])[0]))
        rows.append(f"{name},{';'.join(tags)}")
    write_file(tmp_path / "tags.csv", "\n".join(rows))
    run = wsseg_tf.train(tmp_path, tmp_path / "run", recipe=quick_recipe, settings=SHORT_TRAINING)
    classes = read_classes(run.masks / "classes.txt")
    assert len(classes) == 81
    assert set(run.unreliable) == set(classes[1:])

    all_present_classes = set()
    for name, tags in tags_by_name.items():
        present_classes = {classes[label] for label in np.unique(read_mask(run.masks / name, 81))}
        assert present_classes <= {"background", *tags}
        all_present_classes |= present_classes
    assert all_present_classes - {"background"}


def test_failed_download_names_the_files_and_the_setting(
    run_command, train_directory, tmp_path, monkeypatch
):
    def raise_connection_error(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", raise_connection_error)
    pattern = r"config\.json and model\.safetensors from https://.*dinov2.*trunk\.folder"
    with pytest.raises(CheckpointError, match=pattern):
        wsseg_tf.train(train_directory, tmp_path / "run")
    output = run_command("train", data=train_directory, out=tmp_path / "run", status=2)
    assert "--set=trunk.folder=DIRECTORY" in output.err

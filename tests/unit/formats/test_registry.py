"""Identification of a directory's layout: splits, wrappers, and several layouts at once."""

import json

import numpy as np
import pytest

from tests.support.files import write_file
from tests.support.hints import parse_hint_options
from tests.support.images import encode_image, make_noise_image, write_noise_images
from tests.support.raw_datasets import get_tags_by_name
from wsseg_tf.core.errors import DatasetError, ParameterError
from wsseg_tf.formats.data_source import DataSource
from wsseg_tf.formats.errors import AmbiguousDatasetError

CLASS_DIRECTORY_TAGS = {"cat/a.jpg": ["cat"], "dog/b.jpg": ["dog"]}


def read_tags(path, **options):
    dataset = DataSource(path, **options).read()
    assert not dataset.errors
    return get_tags_by_name(dataset)


def read_with_each_option(path):
    with pytest.raises(AmbiguousDatasetError) as error:
        DataSource(path).read()
    return [read_tags(path, **option) for option in parse_hint_options(error.value)]


def write_coco(path, image_name, class_name):
    content = {
        "categories": [{"id": 1, "name": class_name}],
        "images": [{"id": 1, "file_name": image_name}],
        "annotations": [{"image_id": 1, "category_id": 1}],
    }
    write_file(path, json.dumps(content))


@pytest.mark.parametrize(
    "table",
    [
        "file,photographer,license\na.jpg,Ann,CC0\nb.jpg,Bo,CC0\n",
        "name,red,green,blue\nfeline,255,0,0\ncanine,0,255,9\n",
        "epoch,loss\n1,0.5\n",
    ],
)
def test_table_without_tags_does_not_hide_class_directories(tmp_path, table):
    write_noise_images(tmp_path, *CLASS_DIRECTORY_TAGS)
    write_file(tmp_path / "metadata.csv", table)
    assert read_tags(tmp_path) == CLASS_DIRECTORY_TAGS
    assert "not read from metadata.csv" in DataSource(tmp_path).read().notes[0]


def test_unknown_column_beside_class_directories_is_ambiguous(tmp_path):
    write_noise_images(tmp_path, *CLASS_DIRECTORY_TAGS)
    write_file(tmp_path / "metadata.csv", "file,city\na.jpg,Rome\nb.jpg,Oslo\n")
    expected = [{"a.jpg": ["Rome"], "b.jpg": ["Oslo"]}, CLASS_DIRECTORY_TAGS]
    assert read_with_each_option(tmp_path) == expected


def test_two_annotation_files_are_read_only_if_they_agree(tmp_path):
    write_noise_images(tmp_path, "a.jpg")
    write_coco(tmp_path / "coco.json", "a.jpg", "cat")
    write_file(tmp_path / "labels.csv", "image,tags\na.jpg,cat\n")
    assert read_tags(tmp_path) == {"a.jpg": ["cat"]}
    write_file(tmp_path / "labels.csv", "image,tags\na.jpg,dog\n")
    assert read_with_each_option(tmp_path) == [{"a.jpg": ["cat"]}, {"a.jpg": ["dog"]}]
    (tmp_path / "labels.csv").rename(tmp_path / "tags.csv")
    assert read_tags(tmp_path) == {"a.jpg": ["dog"]}


@pytest.mark.parametrize("prefix", ["", "archive/"])
@pytest.mark.parametrize(
    ("train", "test"), [("train", "test"), ("Training", "Testing"), ("seg_train", "seg_test")]
)
def test_split_directories_require_split(tmp_path, prefix, train, test):
    names = [f"{train}/cat/a.jpg", f"{train}/dog/b.jpg", f"{test}/cat/c.jpg"]
    write_noise_images(tmp_path / prefix, *names)
    assert DataSource(tmp_path).has_splits
    assert read_with_each_option(tmp_path) == [CLASS_DIRECTORY_TAGS]
    assert read_tags(tmp_path, split="test") == {"cat/c.jpg": ["cat"]}
    with pytest.raises(ParameterError, match="no split 'val'"):
        read_tags(tmp_path, split="val")


def test_directories_with_the_same_subdirectories_are_splits_or_classes(tmp_path):
    names = [f"{fold}/{name}" for fold in ("fold1", "fold2") for name in CLASS_DIRECTORY_TAGS]
    write_noise_images(tmp_path, *names)
    expected = [CLASS_DIRECTORY_TAGS, {name: [name[:5]] for name in names}]
    assert read_with_each_option(tmp_path) == expected


def test_boolean_metadata_beside_class_directories_is_ambiguous(tmp_path):
    write_noise_images(tmp_path, *CLASS_DIRECTORY_TAGS)
    write_file(tmp_path / "metadata.csv", "file,public,flash\na.jpg,1,1\nb.jpg,0,0\n")
    expected = [{"a.jpg": ["flash", "public"], "b.jpg": []}, CLASS_DIRECTORY_TAGS]
    assert read_with_each_option(tmp_path) == expected


def test_split_directories_may_hold_tables(tmp_path):
    write_noise_images(tmp_path, "train/a.jpg", "validation/b.jpg")
    write_file(tmp_path / "train" / "metadata.csv", "file_name,label\na.jpg,cat\n")
    write_file(tmp_path / "validation" / "metadata.csv", "file_name,label\nb.jpg,dog\n")
    assert read_tags(tmp_path, split="val") == {"b.jpg": ["dog"]}


def test_split_selects_a_directory_beside_a_table_of_all_splits(tmp_path):
    write_noise_images(tmp_path, "train/cat/a.jpg", "train/dog/b.jpg", "test/cat/c.jpg")
    write_file(tmp_path / "birds.csv", "image,label\na.jpg,cat\nb.jpg,dog\nc.jpg,cat\n")
    assert read_tags(tmp_path, split="train") == CLASS_DIRECTORY_TAGS


@pytest.mark.parametrize(
    ("directory", "other_name"),
    [
        ("PetImages", "cover.png"),
        ("images", "masks/cat/a.png"),
        ("archive/data", "__MACOSX/a.jpg"),
        ("train", "test/1.jpg"),
        ("train", "unsorted/1.jpg"),
    ],
)
def test_only_directory_with_tags_is_read(tmp_path, directory, other_name):
    write_noise_images(tmp_path / directory, *CLASS_DIRECTORY_TAGS)
    write_noise_images(tmp_path, other_name)
    assert read_tags(tmp_path) == CLASS_DIRECTORY_TAGS


def test_xmp_keywords_tag_images_that_have_no_other_tags(tmp_path):
    packet = (
        '<r xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:rdf="rdf"><dc:subject><rdf:Bag>'
        "<rdf:li>dry moss</rdf:li></rdf:Bag></dc:subject></r>"
    )
    write_file(tmp_path / "a.jpg", encode_image(make_noise_image(0), "JPEG", xmp=packet.encode()))
    write_noise_images(tmp_path, "b.jpg")
    assert read_tags(tmp_path) == {"a.jpg": ["dry moss"], "b.jpg": []}


def test_roboflow_masks_give_tags_and_ground_truth(tmp_path):
    write_noise_images(tmp_path, "a.rf.1.jpg")
    write_file(tmp_path / "a.rf.1_mask.png", encode_image(2 * np.eye(8, 12, dtype=np.uint8)))
    write_file(tmp_path / "_classes.csv", "Pixel Value, Class\n0, background\n1, bolt\n2, hex nut")
    assert read_tags(tmp_path) == {"a.rf.1.jpg": ["hex nut"]}
    assert DataSource(tmp_path).read().ground_truth.masks["a.rf.1.jpg"]()[0, 0] == 2


def test_data_format_must_exist_and_fit(tmp_path):
    write_noise_images(tmp_path, *CLASS_DIRECTORY_TAGS)
    with pytest.raises(ParameterError, match="Did you mean 'table'"):
        read_tags(tmp_path, data_format="tabel")
    with pytest.raises(DatasetError, match="is not a YOLO dataset"):
        read_tags(tmp_path, data_format="yolo")


@pytest.mark.parametrize(
    ("name", "content", "directories", "message"),
    [
        ("labels.csv", "", ["tiles"], "labels.csv is empty"),
        ("labels.csv", "tags\ncat\n", ["tiles"], "labels.csv"),
        ("metadata.jsonl", "", ["part0", "part1"], "metadata.jsonl is empty"),
        ("export.json", "// Tasks\n[]", ["images"], "export.json is empty, malformed"),
    ],
)
def test_defective_annotation_file_does_not_make_directories_classes(
    tmp_path, name, content, directories, message
):
    write_noise_images(tmp_path, *(f"{directory}/a.jpg" for directory in directories))
    write_file(tmp_path / name, content)
    with pytest.raises(DatasetError, match=message):
        DataSource(tmp_path).read()

"""Format detection, and two properties of all readers: round trips, and no untyped exception."""

import contextlib
import csv
import io
import json
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.corruption import corrupt_bytes
from tests.support.files import write_file
from tests.support.images import write_noise_images
from wsseg_tf.config.loading import load_recipe
from wsseg_tf.core.errors import DatasetError, ParameterError, UserError
from wsseg_tf.formats.data_source import DataSource

NAMES = ["a.jpg", "007.JPG", "día 1/x.y.png", "写真, 2.jpg", "=1+1.png"]
CLASSES = ["cat", "sea lion", "café", "犬", "<b>x</b>", "=1+1", "rock'n'roll", "picture"]
TAGS_BY_NAME = st.fixed_dictionaries(dict.fromkeys(NAMES, st.sets(st.sampled_from(CLASSES))))


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    directory = tmp_path_factory.mktemp("readers")
    write_noise_images(directory / "JPEGImages", *NAMES)
    return directory


def read_tags(path, **options):
    dataset = DataSource(path, **options).read()
    assert not dataset.errors
    return {image.name: set(image.tags) for image in dataset.images}


def build_tag_list_rows(tags_by_name):
    rows = [["Image", "Tags"]]
    for name in NAMES:
        rows.append([name, "".join(f"{tag}; " for tag in sorted(tags_by_name[name]))])
    return rows


def build_one_row_per_tag(tags_by_name):
    rows = [[tag, name] for name in NAMES for tag in ["", *sorted(tags_by_name[name])]]
    return [["label", "file_name"], *rows]


def build_multi_hot_rows(tags_by_name):
    rows = [["filename", *CLASSES, "Seen by"]]
    for name in NAMES:
        rows.append([name, *(int(tag in tags_by_name[name]) for tag in CLASSES), "so, so"])
    return rows


@given(
    TAGS_BY_NAME,
    st.sampled_from([build_tag_list_rows, build_one_row_per_tag, build_multi_hot_rows]),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([[], [["Our images", ""], []]]),
)
def test_random_table_round_trips(
    root, tags_by_name, build_rows, delimiter, line_ending, quoting, encoding, title_rows
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=line_ending, quoting=quoting)
    writer.writerows([*title_rows, *build_rows(tags_by_name), ["", ""]])
    path = write_file(root / "tags.csv", text.getvalue().encode(encoding))
    assert read_tags(path) == tags_by_name


@settings(max_examples=20)
@given(TAGS_BY_NAME)
def test_random_tags_round_trip_through_voc_and_coco(root, tags_by_name):
    for name, tags in tags_by_name.items():
        objects = "".join(f"<object><name>{escape(tag)}</name></object>" for tag in tags)
        xml_path = (root / "Annotations" / name).with_suffix(".xml")
        write_file(xml_path, f"<annotation>{objects}</annotation>")
    content = {
        "categories": [{"id": index, "name": name} for index, name in enumerate(CLASSES)],
        "images": [{"id": index, "file_name": name} for index, name in enumerate(NAMES)],
        "annotations": [
            {"image_id": index, "category_id": CLASSES.index(tag)}
            for index, name in enumerate(NAMES)
            for tag in tags_by_name[name]
        ],
    }
    assert read_tags(root, data_format="voc") == tags_by_name
    assert read_tags(write_file(root / "coco.json", json.dumps(content))) == tags_by_name


VALID_FILES = {
    "tags.csv": 'image,tags,notes\na.jpg,"cat, dog",x\n007,cat,\n',
    "coco.json": '{"categories":[{"id":1,"name":"c"}],"images":[{"id":1,"file_name":"a.jpg",'
    '"height":8,"width":12}],"annotations":[{"image_id":1,"category_id":1,"bbox":[1,1,2,2],'
    '"segmentation":[[2,0,5,0,5,8]]}]}',
    "recipe.toml": 'extends = "default"\nseed = 12\n[crf]\npasses = 3\n',
}


@settings(max_examples=150)
@given(st.integers(0, 2**16), st.sampled_from(list(VALID_FILES)))
def test_corrupt_file_raises_only_user_errors(root, seed, name):
    path = write_file(root / name, corrupt_bytes(VALID_FILES[name].encode(), seed))
    with contextlib.suppress(UserError):
        if path.suffix == ".toml":
            load_recipe(path)
        elif (dataset := DataSource(path).read()).ground_truth:
            for read in (*dataset.ground_truth.masks.values(), *dataset.boxes.values()):
                read()


@pytest.mark.parametrize("other_name", ["labels.csv", "tags.xlsx", "notes.txt", "settings.json"])
def test_file_named_tags_is_selected_among_others(tmp_path, other_name):
    write_noise_images(tmp_path, "a.jpg")
    write_file(tmp_path / "tags.txt", "image,tags\na.jpg,cat\n")
    write_file(tmp_path / other_name, "")
    assert read_tags(tmp_path) == {"a.jpg": {"cat"}}


@pytest.mark.parametrize(
    ("names", "message"),
    [(["a.csv", "b.csv"], "several files of tags.*`data`"), (["a.xlsx"], "as CSV")],
)
def test_ambiguous_or_unreadable_annotation_files_are_rejected(tmp_path, names, message):
    write_noise_images(tmp_path, "a.jpg")
    for name in names:
        write_file(tmp_path / name, "image,tags\na.jpg,cat\n")
    with pytest.raises(DatasetError, match=message):
        DataSource(tmp_path).read()


def test_split_is_rejected_for_a_format_without_splits(tmp_path):
    with pytest.raises(ParameterError, match="not a VOC root"):
        DataSource(tmp_path, split="val").read()

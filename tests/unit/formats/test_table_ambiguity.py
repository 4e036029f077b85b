"""Ambiguous tables: each is read with a safe default, or raises with the option to pass."""

import pytest

from tests.support.files import write_file
from tests.support.hints import parse_hint_options
from tests.support.images import write_noise_images
from wsseg_tf.core.errors import ParameterError
from wsseg_tf.formats.data_source import DataSource
from wsseg_tf.formats.errors import AmbiguousDatasetError


@pytest.fixture
def read_table(tmp_path):
    """A function that reads a header and rows, to which it adds the images `0.jpg`, `1.jpg`, ..."""
    write_noise_images(tmp_path, *(f"{index}.jpg" for index in range(6)))

    def write_and_read(header, rows, needs_tags=True, **options):
        lines = [f"image\t{header}", *(f"{index}.jpg\t{row}" for index, row in enumerate(rows))]
        write_file(tmp_path / "tags.tsv", "\n".join(lines))
        return DataSource(tmp_path, **options).read(needs_tags)

    return write_and_read


def get_first_tags(dataset):
    return list(dataset.images[0].tags)


@pytest.mark.parametrize(
    ("header", "rows", "expected"),
    [
        ("label", ["golden retriever", "labrador retriever", "pug"], ["golden retriever"]),
        ("species", ["red kite", "barn owl"], ["red kite"]),
        ("label", ["cat dog", "cat", "dog"], ["cat", "dog"]),
        ("class\txmin", ["hot dog\t3", "dog\t4"], ["hot dog"]),
        ("tags", ['["red kite"]', '["red boat"]', "[]"], ["red kite"]),
        ("tags", ["['Pepper, bell']", "['leaf']"], ["Pepper, bell"]),
        ("tags", ["cat dog", "dog sofa", "cat;sofa", "dog"], ["cat", "dog"]),
        ("tags", ["dry moss", "fern, dry moss"], ["dry moss"]),
        ("tags", ["dock ship", "bare_soil grass"], ["dock", "ship"]),
        ("tags", ["corn (sweet, yellow), rice", "rice"], ["corn (sweet, yellow)", "rice"]),
        ("label", ["cat, dog", "dog"], ["cat", "dog"]),
        ("Target", ["16 3", "7"], ["16", "3"]),
        ("label", ["2.0", "3.0"], ["2"]),
        ("bus\ttrain", ["0\t1", "1\t0"], ["train"]),
        ("EncodedPixels", ["1 2 8 3", "-1"], ["foreground"]),
    ],
)
def test_table_with_one_safe_meaning_is_read(read_table, header, rows, expected):
    assert get_first_tags(read_table(header, rows)) == expected


@pytest.mark.parametrize(
    ("header", "rows", "expected_per_option"),
    [
        ("tags", ["red kite", "red boat"], [["red kite"], ["red", "kite"]]),
        ("label", ["hot dog", "dog"], [["hot dog"], ["hot", "dog"]]),
        ("label", ["cat dog", "dog owl", "cat owl"], [["cat dog"], ["cat", "dog"]]),
        ("tags", ["sea lion", "sea;boat", "lion;boat"], [["sea lion"], ["sea", "lion"]]),
        ("tags", ["river wood", "road wood", "wood", "a;b"], [["river wood"], ["river", "wood"]]),
        ("class", ["Pepper, bell", "Tomato"], [["Pepper, bell"], ["Pepper", "bell"]]),
        (
            "tags",
            ["Pepper, bell;Leek", "Leek"],
            [["Pepper, bell", "Leek"], ["Pepper", "bell", "Leek"]],
        ),
        ("label\tcategory", ["cat\tanimal", "oak\tplant"], [["cat"]]),
        ("animal\tcity", ["cat\tRome", "dog\tOslo"], [["cat"]]),
        ("scene label\tcat\tdog", ["park\t1\t0", "home\t0\t1"], [["park"], ["cat"]]),
        ("label\tconfidence", ["cat\t0.3", "dog\t0.8"], [[]]),
    ],
)
def test_each_option_in_the_hint_resolves_the_table(read_table, header, rows, expected_per_option):
    with pytest.raises(AmbiguousDatasetError) as error:
        read_table(header, rows)
    options = parse_hint_options(error.value)
    assert f"--{next(iter(options[0]))}" in str(error.value)
    tags = [get_first_tags(read_table(header, rows, **option)) for option in options]
    assert tags == expected_per_option
    assert len(read_table(header, rows, needs_tags=False).images) == len(rows)


def test_two_columns_of_files_require_image_column(tmp_path):
    write_noise_images(tmp_path, "a.jpg", "b.jpg")
    write_file(tmp_path / "tags.csv", "before,after,tags\na.jpg,b.jpg,cat\n")
    with pytest.raises(AmbiguousDatasetError, match="`image_column='before'`"):
        DataSource(tmp_path).read()
    assert DataSource(tmp_path, image_column="After").read().images[0].name == "b.jpg"


def test_column_of_masks_is_not_the_image_column(tmp_path):
    write_noise_images(tmp_path, "a.jpg", "m.png")
    write_file(tmp_path / "tags.csv", "mask,scan,tags\nm.png,a.jpg,cat\n")
    assert DataSource(tmp_path).read().images[0].name == "a.jpg"


def test_tag_column_overrides_the_meaning_of_headers(read_table):
    dataset = read_table("crack\tocclusion\treviewed", ["1\t1\t1"], tag_column="crack, reviewed")
    assert get_first_tags(dataset) == ["crack", "reviewed"]
    assert get_first_tags(read_table("author", ["Ann"], tag_column="author")) == ["Ann"]
    with pytest.raises(ParameterError, match="Did you mean 'crack'"):
        read_table("crack", ["1"], tag_column="crak")


@pytest.mark.parametrize(
    ("header", "rows", "expected_note"),
    [
        ("cat\tdog", ["-1\t1", "-1.0\t0"], "-1 is read as absent: 2 under 'cat'."),
        ("label\tpresent", ["cat\t-1", "dog\t1"], "-1 is read as absent: 1 under 'present'."),
        ("label", ["-1", "3"], "-1 is read as absent: 1 under 'label'."),
        ("tags", ["cat", "", "", ""], "3 of the 4 rows of tags.tsv have no tags"),
        ("cat\tdog", ["1\t0", "0\t1", "\t", "\t"], "2 of the 4 rows"),
        ("cat\tdog\tis_valid", ["1\t0\tTrue"], "not used: is_valid. --tag_column"),
    ],
)
def test_assumption_is_reported_in_a_note(read_table, header, rows, expected_note):
    assert expected_note in " ".join(read_table(header, rows).notes)


def test_explicit_background_rows_are_not_reported_as_unfinished(read_table):
    assert read_table("tags", ["cat", *["background"] * 5]).notes == ()

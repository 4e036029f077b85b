"""Tag tables in files other than UTF-8 text: workbooks, JSON Lines and Excel's ANSI CSV."""

import json

import openpyxl
import pytest

from tests.support.files import write_file
from tests.support.images import write_noise_images
from tests.support.raw_datasets import get_tags_by_name
from wsseg_tf.core.errors import DatasetError
from wsseg_tf.formats.data_source import DataSource


@pytest.fixture(autouse=True)
def write_images(tmp_path):
    write_noise_images(tmp_path, "a.jpg", "b.jpg", "007.jpg")


def write_workbook(path, rows_by_sheet, merged_range=None):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if merged_range:
            sheet.merge_cells(merged_range)
    workbook.save(path)


def test_workbook_with_a_legend_a_title_and_typed_cells_is_read(tmp_path):
    legend = [["Name", "Meaning"], ["cat", "A cat"]]
    rows = [["Survey"], [], [None, "Image", "cat", "dog"], [None, "a", True, 1], [None, 7, 0, 1.0]]
    write_workbook(tmp_path / "survey.xlsx", {"Legend": legend, "Data": rows})
    expected = {"a.jpg": ["cat", "dog"], "007.jpg": ["dog"]}
    assert get_tags_by_name(DataSource(tmp_path).read()) == expected


def test_cell_that_is_merged_across_rows_tags_each_of_them(tmp_path):
    rows = [["image", "tags"], ["a.jpg", "cat"], ["b.jpg"]]
    write_workbook(tmp_path / "tags.xlsx", {"Data": rows}, merged_range="B2:B3")
    assert get_tags_by_name(DataSource(tmp_path).read()) == {"a.jpg": ["cat"], "b.jpg": ["cat"]}


def test_split_selects_one_of_several_worksheets(tmp_path):
    sheets = {name: [["image", "tags"], [f"{name}.jpg", "cat"]] for name in "ab"}
    write_workbook(tmp_path / "tags.xlsx", sheets)
    with pytest.raises(DatasetError, match="`split='a'`"):
        DataSource(tmp_path).read()
    assert get_tags_by_name(DataSource(tmp_path, split="b").read()) == {"b.jpg": ["cat"]}


@pytest.mark.parametrize(
    "fields",
    [
        {"labels": ["red kite"], "text": "A bird."},
        {"label": "red kite", "width": 12},
        {"objects": {"bbox": [[1, 2, 3, 4]], "categories": ["red kite"]}},
        {"labels": {"red kite": True, "owl": False}},
    ],
)
def test_json_lines_are_read(tmp_path, fields):
    records = [{"file_name": "a.jpg", **fields}, {"file_name": "b.jpg"}]
    write_file(tmp_path / "metadata.jsonl", "\n\n".join(map(json.dumps, records)))
    assert get_tags_by_name(DataSource(tmp_path).read()) == {"a.jpg": ["red kite"], "b.jpg": []}


@pytest.mark.parametrize("line", ["[1]", '{"file_name": '])
def test_invalid_json_line_is_named(tmp_path, line):
    write_file(tmp_path / "metadata.jsonl", f'{{"file_name": "a.jpg"}}\n{line}\n')
    with pytest.raises(DatasetError, match="line 2 is not"):
        DataSource(tmp_path).read()


def test_ansi_csv_is_read_with_a_note_that_shows_the_decoding(tmp_path):
    write_file(tmp_path / "tags.csv", "image;tags\r\na.jpg;Käse\r\n".encode("cp1252"))
    dataset = DataSource(tmp_path).read()
    assert get_tags_by_name(dataset) == {"a.jpg": ["Käse"]}
    assert "Windows-1252, which gives 'Käse'" in dataset.notes[0]


def test_run_length_may_exceed_the_default_field_limit(tmp_path):
    write_file(tmp_path / "tags.csv", f"image,label,rle\na.jpg,cat,{'1 2 ' * 50_000}\n")
    assert get_tags_by_name(DataSource(tmp_path).read()) == {"a.jpg": ["cat"]}

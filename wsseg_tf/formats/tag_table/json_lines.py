"""JSON Lines with one object per image, as in Hugging Face's `metadata.jsonl`."""

import io
import json
from pathlib import Path

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.core.json_format import JsonObject
from wsseg_tf.core.limits import TABLE_LIMIT
from wsseg_tf.core.text import read_text
from wsseg_tf.formats.tag_table.headers import rank_tag_header
from wsseg_tf.formats.tag_table.table import MAX_COLUMN_COUNT, Table, build_table

JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")


def read_json_lines(path: Path) -> Table:
    """Reads a table with one column per key. Nested keys are joined, as in `objects.category`.

    Raises:
        DatasetError: If the file is empty, a line is not a JSON object, or there are too many keys.
        StorageError: If the file exceeds its size limit, or is not Unicode text.
    """
    lines = io.StringIO(read_text(path, TABLE_LIMIT), newline=None)
    records = {
        line_number: _parse_line(path, line_number, line)
        for line_number, line in enumerate(lines, start=1)
        if line.strip()
    }
    header = list(dict.fromkeys(key for record in records.values() for key in record))
    if not header:
        raise DatasetError(f"The table {path} is empty.")
    if len(header) > MAX_COLUMN_COUNT:
        raise DatasetError(f"The table {path} has more than {MAX_COLUMN_COUNT} keys.")
    rows = [
        (line_number, [record.get(key, "") for key in header])
        for line_number, record in records.items()
    ]
    return build_table(path, [(0, header), *rows])


def _parse_line(path: Path, line_number: int, line: str) -> dict[str, str]:
    try:
        record = json.loads(line)
        if not isinstance(record, dict):
            raise DatasetError(f"{path} line {line_number} is not a JSON object.")
        return _flatten_record(record, prefix="")
    except (ValueError, RecursionError) as error:
        raise DatasetError(
            f"{path} line {line_number} is not valid JSON: {error}.",
            hint="Write one complete object on each line.",
        ) from error


def _flatten_record(record: JsonObject, prefix: str) -> dict[str, str]:
    cells = {}
    for key, value in record.items():
        name = prefix + key.strip()
        # An object under `labels` lists tags, and `parse_list_cell` reads it.
        if isinstance(value, dict) and rank_tag_header(key) < 2:
            cells.update(_flatten_record(value, f"{name}."))
        elif isinstance(value, str):
            cells[name] = value.strip()
        else:
            cells[name] = "" if value is None else json.dumps(value, ensure_ascii=False)
    return cells

"""Excel and OpenDocument workbooks."""

import contextlib
import io
import zipfile
from collections.abc import Iterator
from pathlib import Path

import python_calamine

from wsseg_tf.core.errors import DatasetError, ParameterError, suggest_match
from wsseg_tf.core.limits import TABLE_LIMIT
from wsseg_tf.formats.errors import AmbiguousDatasetError, NoTagsError
from wsseg_tf.formats.tag_table.image_column import SAMPLE_ROW_COUNT, ImageColumnLocator
from wsseg_tf.formats.tag_table.table import Table, build_table

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def list_sheets(path: Path) -> list[str]:
    """Returns the names of the visible worksheets. Raises `DatasetError` for a corrupt file."""
    with _open_workbook(path) as workbook:
        return _list_visible_sheets(workbook)


def read_workbook(path: Path, locator: ImageColumnLocator, sheet_name: str | None) -> Table:
    """Reads one worksheet. A formula gives the value that was saved with it.

    Args:
        path: A file with one of `WORKBOOK_SUFFIXES`.
        locator: Recognizes the image column.
        sheet_name: The worksheet. None selects the only one that names images.

    Returns:
        The table, whose line numbers are the worksheet's row numbers.

    Raises:
        ParameterError: If there is no worksheet `sheet_name`.
        AmbiguousDatasetError: If it is None, and several worksheets name images.
        NoTagsError: If none does.
        DatasetError: If the file is corrupt or encrypted.
        StorageError: If it exceeds its size limit, compressed or not.
    """
    with _open_workbook(path) as workbook:
        names = _list_visible_sheets(workbook)
        if sheet_name is not None and sheet_name not in names:
            suggestion = suggest_match(sheet_name, names)
            raise ParameterError(f"{path} has no worksheet '{sheet_name}'. {suggestion}")
        rows_by_sheet = {
            name: _read_rows(workbook, name) for name in names if sheet_name in (None, name)
        }
    starts = {
        name: start
        for name, rows in rows_by_sheet.items()
        if (start := locator.find_table_start(rows[:SAMPLE_ROW_COUNT]))
    }
    # A legend has a header such as `name`, but no cell that names an image.
    names = [name for name, start in starts.items() if start.score[0]] or list(starts)
    if not names:
        raise NoTagsError(f"No worksheet of {path} has a column that names images.")
    if len(names) > 1:
        raise AmbiguousDatasetError(
            f"Several worksheets of {path} name images: {', '.join(names)}.",
            hint=f"Select one, as in `split={names[0]!r}`.",
        )
    _, row_index, has_header_row = starts[names[0]]
    numbered_rows = list(enumerate(rows_by_sheet[names[0]], start=1))
    return build_table(path, numbered_rows[row_index:], has_header_row)


@contextlib.contextmanager
def _open_workbook(path: Path) -> Iterator[python_calamine.CalamineWorkbook]:
    file = io.BytesIO(TABLE_LIMIT.read(path))
    try:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                members = [item for item in archive.infolist() if "/media/" not in item.filename]
            TABLE_LIMIT.check(sum(item.file_size for item in members), path)
        file.seek(0)
        yield python_calamine.load_workbook(file)
    except (python_calamine.CalamineError, zipfile.BadZipFile) as error:
        raise DatasetError(
            f"{path} is not a readable workbook: {error}.", hint="Save it again, or as CSV."
        ) from error


def _list_visible_sheets(workbook: python_calamine.CalamineWorkbook) -> list[str]:
    return [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == python_calamine.SheetTypeEnum.WorkSheet
        and sheet.visible == python_calamine.SheetVisibleEnum.Visible
    ]


def _read_rows(workbook: python_calamine.CalamineWorkbook, sheet_name: str) -> list[list[str]]:
    """A cell that is merged across rows applies to each of them."""
    try:
        sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=True)
        merged_ranges = sheet.merged_cell_ranges
    except python_calamine.MergedCellsNotSupported:  # OpenDocument.
        sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
        merged_ranges = []
    rows = [list(map(_format_value, row)) for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in merged_ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _format_value(value: object) -> str:
    """Workbooks store every number as a float, including the image name 123."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()

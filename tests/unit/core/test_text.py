import pytest

from tests.support.files import write_file
from wsseg_tf.core.errors import StorageError
from wsseg_tf.core.limits import TABLE_LIMIT, SizeLimit
from wsseg_tf.core.text import read_lines, read_spreadsheet_text, read_text

TEXT = "image,tags\ncafé.jpg,猫\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_encodings_are_decoded_without_their_byte_order_mark(tmp_path, encoding):
    assert read_text(write_file(tmp_path / "a", TEXT.encode(encoding)), TABLE_LIMIT) == TEXT


def test_legacy_code_page_is_rejected(tmp_path):
    path = write_file(tmp_path / "a", "image,tags\ncafé.jpg,crème\n".encode("cp1252"))
    with pytest.raises(StorageError, match="not UTF-8"):
        read_text(path, TABLE_LIMIT)


@pytest.mark.parametrize("text", ["Käse\n", "a;é\nb;œ €\n", "½°±ÿ§¶ñ\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_spreadsheet_text_may_be_windows_1252(tmp_path, text, encoding):
    path = write_file(tmp_path / "a", text.encode(encoding))
    assert read_spreadsheet_text(path, TABLE_LIMIT) == (text, encoding != "cp1252")


def test_read_lines_strips_lines_and_drops_blank_ones(tmp_path):
    assert read_lines(write_file(tmp_path / "a", " a b \r\n\n\t\nc")) == ["a b", "c"]
    assert read_lines(write_file(tmp_path / "empty", "")) == []


def test_read_lines_applies_the_size_limit(tmp_path):
    with pytest.raises(StorageError, match="larger than"):
        read_lines(write_file(tmp_path / "a", "abc"), SizeLimit("a list", 2e-6))

"""Text files as editors and spreadsheets save them."""

from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from wsseg_tf.core.errors import StorageError
from wsseg_tf.core.limits import TABLE_LIMIT, SizeLimit

_UNICODE_ENCODINGS = ("utf_8", "utf_16")
# What Excel calls ANSI in Western Europe and the Americas.
_ANSI_ENCODING = "cp1252"


class DecodedText(NamedTuple):
    """The `text` of a file. If `is_unicode` is False, its code page is an assumption."""

    text: str
    is_unicode: bool


def read_spreadsheet_text(path: Path, limit: SizeLimit) -> DecodedText:
    """Decodes a UTF-8, UTF-16 or Windows-1252 file.

    Raises:
        StorageError: If it exceeds `limit`, or is valid in none of these encodings.
    """
    return _decode_file(path, limit, [*_UNICODE_ENCODINGS, _ANSI_ENCODING])


def read_text(path: Path, limit: SizeLimit) -> str:
    """Returns the text of a UTF-8 or UTF-16 file.

    Raises:
        StorageError: If it exceeds `limit`, or has a legacy code page, which is ambiguous.
    """
    return _decode_file(path, limit, list(_UNICODE_ENCODINGS)).text


def read_lines(path: Path, limit: SizeLimit = TABLE_LIMIT) -> list[str]:
    """Returns the stripped, non-blank lines of `read_text`."""
    return [line.strip() for line in read_text(path, limit).splitlines() if line.strip()]


def _decode_file(path: Path, limit: SizeLimit, encodings: list[str]) -> DecodedText:
    """Uses the first of `encodings` in which the file is valid."""
    matches = charset_normalizer.from_bytes(limit.read(path), cp_isolation=encodings, threshold=10)
    if not matches:
        raise StorageError(f"{path} is not UTF-8 text. Save it as UTF-8 ('CSV UTF-8' in Excel).")
    match = min(matches, key=lambda match: encodings.index(match.encoding))
    text = str(match)
    return DecodedText(text, match.encoding in _UNICODE_ENCODINGS or text.isascii())

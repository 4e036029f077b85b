"""MATLAB files. SciPy trusts the sizes and types that a file declares, so they are checked first.

A Level 5 MAT-file is a header and a sequence of data elements, each a type, a size and the data.
"""

import io
import itertools
import math
import struct
import zlib
from collections.abc import Iterator
from typing import Any

from wsseg_tf.core.limits import MATLAB_LIMIT

_HEADER_SIZE = 128
_SIGNATURE = b"\x00\x01IM"  # Level 5, little-endian.

_MATRIX_TYPE = 14
_COMPRESSED_TYPE = 15
_PRIMITIVE_TYPES = frozenset({1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18})  # Numbers and text.

_CELL_CLASS = 1
_STRUCT_CLASS = 2
_SPARSE_CLASS = 5
_MAX_NUMERIC_CLASS = 15
# The number of primitive elements after an array's flags, shape and name. Other classes have one.
_PRIMITIVE_COUNT_BY_CLASS = {_CELL_CLASS: 0, _STRUCT_CLASS: 2, _SPARSE_CLASS: 3}
_COMPLEX_FLAG = 8
_MAX_DIMENSION_COUNT = 32


def load_matlab(content: bytes, name: str) -> dict[str, Any]:
    """Validates and parses a MAT-file.

    Args:
        content: The file, in MATLAB's -v6 or -v7 format.
        name: Its name, for error messages.

    Returns:
        Its variables by name, as `scipy.io.loadmat` returns them.

    Raises:
        StorageError: If it exceeds `MATLAB_LIMIT` when decompressed.
        Exception: If it is corrupt. As in SciPy, the exception can be of many types.
    """
    import scipy.io  # Slow to import, and seldom needed.

    if content[_HEADER_SIZE - len(_SIGNATURE) : _HEADER_SIZE] != _SIGNATURE:
        raise ValueError("it is not in MATLAB's -v6 or -v7 format")
    decompressed = _decompress_elements(content, name)
    for element_type, data in _iterate_elements(memoryview(decompressed)[_HEADER_SIZE:]):
        _check_array(element_type, data)
    variables: dict[str, Any] = scipy.io.loadmat(io.BytesIO(decompressed))
    return variables


def _decompress_elements(content: bytes, name: str) -> bytearray:
    """Returns the same file without compression. It stops one byte past `MATLAB_LIMIT`."""
    decompressed = bytearray(content[:_HEADER_SIZE])
    for element_type, data in _iterate_elements(memoryview(content)[_HEADER_SIZE:]):
        if element_type == _COMPRESSED_TYPE:
            remaining_bytes = MATLAB_LIMIT.max_bytes - len(decompressed)
            decompressed += zlib.decompressobj().decompress(data, remaining_bytes + 1)
        else:
            decompressed += struct.pack("<II", element_type, len(data)) + data
        MATLAB_LIMIT.check(len(decompressed), name)
    return decompressed


def _check_array(element_type: int, content: memoryview) -> None:
    """An array is some primitive elements, followed in a cell or a struct by nested arrays."""
    if element_type != _MATRIX_TYPE:
        raise ValueError("an array is corrupt")
    if not content:
        return
    elements = _iterate_elements(content)
    flags, shape, _ = (data for _, data in itertools.islice(elements, 3))
    array_class = flags[0]
    expected_count = _PRIMITIVE_COUNT_BY_CLASS.get(array_class, 1)
    if flags[1] & _COMPLEX_FLAG:
        expected_count += 1  # The imaginary part.
    types = [child_type for child_type, _ in itertools.islice(elements, expected_count)]
    has_primitives = len(types) == expected_count and _PRIMITIVE_TYPES.issuperset(types)
    if len(flags) != 8 or array_class > _MAX_NUMERIC_CLASS or not has_primitives:
        raise ValueError("an array is corrupt")
    if array_class != _SPARSE_CLASS:
        entry_count = math.prod(shape.cast("I")[:_MAX_DIMENSION_COUNT])
        if entry_count > len(content):
            raise ValueError("an array claims more entries than it holds")
    for child_type, data in elements:
        _check_array(child_type, data)


def _iterate_elements(content: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Yields the type and the data of each element in a sequence."""
    offset = 0
    while offset < len(content):
        element_type, size = struct.unpack_from("<II", content, offset)
        if small_size := element_type >> 16:  # Up to four bytes of data are stored in the tag.
            yield element_type & 0xFFFF, content[offset + 4 : offset + 4 + small_size]
            offset += 8
        elif offset + 8 + size > len(content):
            raise ValueError("it is truncated or corrupt")
        else:
            yield element_type, content[offset + 8 : offset + 8 + size]
            padding = 0 if element_type == _COMPRESSED_TYPE else -size % 8
            offset += 8 + size + padding

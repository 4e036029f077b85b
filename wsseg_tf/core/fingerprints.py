"""Hashes: a digest identifies bytes, and a fingerprint identifies the inputs of a computation."""

import dataclasses
import hashlib
import json
from pathlib import Path

import pydantic

_HEX_LENGTH = 32
# Runs, mask directories and prepared datasets store fingerprints, so this never changes.
_SALT = "0.1.0"


def compute_digest(content: bytes) -> str:
    """Returns the first 32 hexadecimal digits of the SHA-256 of `content`."""
    return hashlib.sha256(content).hexdigest()[:_HEX_LENGTH]


def compute_file_digest(path: Path) -> str:
    """Returns `compute_digest` of a file, without loading all of it."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_HEX_LENGTH]


def compute_fingerprint(*values: object) -> str:
    """Returns a hash of JSON values, dataclasses and settings that is the same in every release.

    The names and the order of fields enter the hash.
    """
    return compute_digest(json.dumps([_SALT, *values], default=_convert_to_json).encode())


def _convert_to_json(value: object) -> object:
    if isinstance(value, pydantic.BaseModel):
        return value.model_dump()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    raise TypeError(f"Cannot fingerprint a {type(value).__name__}.")

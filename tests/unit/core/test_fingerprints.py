import dataclasses

import pydantic
import pytest

from tests.support.files import write_file
from wsseg_tf.core.fingerprints import compute_digest, compute_file_digest, compute_fingerprint

# The first half of the SHA-256 test vector in FIPS 180-2.
ABC_DIGEST = "ba7816bf8f01cfea414140de5dae2223"


@dataclasses.dataclass
class Schedule:
    steps: int = 3
    rate: float = 0.5


class ScheduleModel(pydantic.BaseModel):
    steps: int = 3
    rate: float = 0.5


def test_digest_is_a_truncated_sha256(tmp_path):
    assert compute_digest(b"abc") == ABC_DIGEST
    assert compute_file_digest(write_file(tmp_path / "file", b"abc")) == ABC_DIGEST


# Computed by wsseg 0.1.0. Stored runs hold fingerprints, so these values never change.
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((), "13a61ef0256fabdd6847a61402044365"),
        (("é", 1, 1.0, None, True), "537477ab70d0ef66320d156ebd5589e9"),
        (({"b": (1, 2), "a": []},), "8d10db3d5e100951f05ca7c1dd65bffe"),
        ((Schedule(),), "2ae54b63cf1afbbccfdec0d9bff92039"),
        ((ScheduleModel(),), "2ae54b63cf1afbbccfdec0d9bff92039"),
    ],
)
def test_fingerprint_matches_the_first_release(values, expected):
    assert compute_fingerprint(*values) == expected


@pytest.mark.parametrize(
    ("first", "second"),
    [(1, 1.0), (1, True), (["a", "b"], ["ab"]), ({"a": 1, "b": 2}, {"b": 2, "a": 1})],
)
def test_fingerprint_depends_on_types_structure_and_order(first, second):
    assert compute_fingerprint(first) != compute_fingerprint(second)


@pytest.mark.parametrize("value", [b"bytes", {1, 2}, Schedule, object()])
def test_fingerprint_rejects_values_without_a_stable_serialization(value):
    with pytest.raises(TypeError, match="Cannot fingerprint"):
        compute_fingerprint(value)

import pickle

import pytest

from wsseg_tf.core import errors
from wsseg_tf.core.errors import (
    CancelledError,
    DatasetError,
    UserError,
    format_error_list,
    suggest_match,
)


def test_str_joins_message_hint_and_details():
    error = DatasetError("2 images are corrupt.", hint="Pass `skip_bad=True`:", details=["a", "b"])
    assert str(error) == "2 images are corrupt. Pass `skip_bad=True`:\n  a\n  b"


def test_message_and_hint_are_each_optional():
    assert str(UserError("Cause.")) == "Cause."
    assert str(UserError(hint="Remedy.")) == "Remedy."


def test_format_message_replaces_only_the_hint():
    error = UserError("`out` exists.", hint="Choose another `out`.", details=["`out`"])
    text = error.format_message("Choose another --out.")
    assert text == "`out` exists. Choose another --out.\n  `out`"


def test_error_survives_pickling():
    error = DatasetError("Cause.", hint="Remedy.", details=["a"])
    restored = pickle.loads(pickle.dumps(error))
    assert type(restored) is DatasetError
    assert (restored.message, restored.hint, restored.details) == ("Cause.", "Remedy.", ("a",))


def test_every_error_except_cancellation_is_a_user_error():
    error_types = [value for name, value in vars(errors).items() if name.endswith("Error")]
    other_types = [value for value in error_types if not issubclass(value, UserError)]
    assert other_types == [CancelledError]


@pytest.mark.parametrize(
    ("error_count", "line_count", "last_line"),
    [(0, 1, "Heading:"), (200, 201, "  199"), (203, 202, "  ... and 3 more")],
)
def test_format_error_list_truncates_after_200(error_count, line_count, last_line):
    lines = format_error_list("Heading:", list(map(str, range(error_count)))).splitlines()
    assert len(lines) == line_count
    assert lines[-1] == last_line


def test_suggest_match_offers_the_closest_choice_or_all():
    assert suggest_match("yolov8", ["yolo", "coco"]) == "Did you mean 'yolo'?"
    assert suggest_match("png", iter(["yolo", "coco"])) == "Choose from: coco, yolo."

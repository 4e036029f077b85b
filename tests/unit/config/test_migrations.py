import hashlib
import json
from pathlib import Path

import pytest

from tests.support.files import write_file
from wsseg_tf.config.loading import flatten_recipe, load_recipe, parse_recipe
from wsseg_tf.config.migrations import (
    ADDED_SETTINGS,
    add_missing_settings,
    serialize_for_fingerprint,
)

FORMAT_1_RUN_MANIFEST = Path(__file__).parents[2] / "stored" / "format_1" / "run" / "run.json"
# The SHA-256 prefix of `json.dumps(dataclasses.asdict(recipe))` in the release that wrote format 1.
FORMAT_1_DIGESTS = {
    "best": "2167107bbad0be0a732a36715548af3f",
    "default": "33690de75c3d5bfaa966ba37907c0788",
    "fcn_gbp_cpu": "7180ca0f323b065ccb121bd0bbe850ed",
    "fcn_gbp_paper": "07156ed35560eb028666c0ac6d0bd9f8",
    "feedback_cpu": "c27117a4c51c679c6f062698c5ebba3e",
    "feedback_paper": "277850ae939325d114260e30cc5d12e6",
    "zoom_out_cpu": "de6665a974b2565e7144533ea8002620",
    "zoom_out_paper": "b2da30cbdbd41bde6cdae61504385f2f",
}


@pytest.mark.parametrize(("name", "expected_digest"), FORMAT_1_DIGESTS.items())
def test_serialize_for_fingerprint_equals_format_1(name, expected_digest):
    text = json.dumps(serialize_for_fingerprint(load_recipe(name)))
    assert hashlib.sha256(text.encode()).hexdigest()[:32] == expected_digest


def test_serialize_for_fingerprint_keeps_changed_setting():
    recipe = load_recipe()
    feedback = recipe.feedback.model_copy(update={"architecture": "deeplab"})
    serialized = serialize_for_fingerprint(recipe.model_copy(update={"feedback": feedback}))
    assert serialized["feedback"]["architecture"] == "deeplab"


def test_stored_recipe_migrates_and_serializes_unchanged():
    stored_values = json.loads(FORMAT_1_RUN_MANIFEST.read_text())["recipe"]
    values = stored_values
    for setting in ADDED_SETTINGS:
        values = add_missing_settings(values, setting.format_version)
    assert json.dumps(serialize_for_fingerprint(parse_recipe(values))) == json.dumps(stored_values)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"method": "feedback", "trunk": {"network": "dinov2"}}, "mlp"),
        ({"method": "feedback", "trunk.network": "vgg16"}, "deeplab"),
        ({"method": "feedback", "trunk.network": "vgg16", "feedback.architecture": "mlp"}, "mlp"),
        ({"method": "feedback", "trunk.network": ["unknown"]}, None),
        ({"method": "fcn_gbp", "trunk.network": "vgg16"}, None),
    ],
)
def test_format_2_infers_architecture(values, expected):
    assert add_missing_settings(values, 2).get("feedback.architecture") == expected


def test_other_formats_add_no_architecture():
    values = {"method": "feedback", "trunk.network": "dinov2"}
    assert add_missing_settings(values, 1) == values


def test_added_settings_are_ordered_by_format():
    versions = [setting.format_version for setting in ADDED_SETTINGS]
    assert versions == sorted(versions)


@pytest.mark.parametrize("name", FORMAT_1_DIGESTS)
def test_complete_format_1_recipe_file_loads(tmp_path, name):
    recipe = load_recipe(name)
    values = flatten_recipe(recipe)
    for setting in ADDED_SETTINGS:
        values.pop(setting.key, None)
    lines = [f"{key} = {json.dumps(value)}" for key, value in values.items()]
    path = write_file(tmp_path / "complete.toml", "\n".join(['extends = ""', *lines]))
    assert load_recipe(path) == recipe

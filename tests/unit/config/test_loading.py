import pickle
import sys
from pathlib import Path

import pydantic
import pytest

from tests.support.files import write_file
from wsseg_tf.config.loading import (
    apply_prediction_settings,
    flatten_recipe,
    load_recipe,
    parse_recipe,
)
from wsseg_tf.core.errors import RecipeError


def test_overrides_replace_file_and_file_replaces_default(tmp_path):
    path = write_file(tmp_path / "custom.toml", "\ufeffseed = 5\r\n[feedback]\r\nrounds = 7\r\n")
    recipe = load_recipe(path, {"seed": "9", "crf.colour_weight": "2.5"})
    assert (recipe.seed, recipe.feedback.rounds, recipe.crf.colour_weight) == (9, 7, 2.5)
    assert recipe.trunk == load_recipe().trunk


def test_overrides_may_be_nested():
    assert load_recipe(overrides={"crf": {"passes": 1}}) == load_recipe(overrides={"crf.passes": 1})


def test_recipe_round_trips():
    recipe = load_recipe()
    assert parse_recipe(flatten_recipe(recipe)) == recipe
    assert parse_recipe(recipe.model_dump()) == recipe
    assert hash(pickle.loads(pickle.dumps(recipe))) == hash(recipe)


def test_settings_are_frozen_and_forbid_extra_keys():
    crf = load_recipe().crf
    with pytest.raises(pydantic.ValidationError, match="frozen"):
        crf.passes = 0
    with pytest.raises(pydantic.ValidationError, match="extra_forbidden"):
        type(crf)(**crf.model_dump(), iterations=1)


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("feedback.rounds", "1e3", 1000),
        ("feedback.rounds", 2.0, 2),
        ("feedback.rounds", " 2 ", 2),
        ("crf.colour_weight", 6, 6.0),
        ("crf.colour_weight", "1e-2", 0.01),
        ("trunk.folder", Path("weights"), "weights"),
        ("trunk.revision", 123, "123"),
    ],
)
def test_values_are_coerced_to_field_type(key, value, expected):
    actual = flatten_recipe(load_recipe(overrides={key: value}))[key]
    assert actual == expected
    assert type(actual) is type(expected)


@pytest.mark.parametrize(
    "value",
    [
        "conv2_1,pixels",
        "conv2_1 pixels",
        '["conv2_1", "pixels"]',
        ["conv2_1", "pixels", "conv2_1"],
    ],
)
def test_list_accepts_any_separator(value):
    recipe = load_recipe("fcn_gbp_cpu", {"saliency.layers": value})
    assert recipe.saliency.layers == ("conv2_1", "pixels")


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("feedback.ruonds", 1, "Did you mean 'feedback.rounds'"),
        ("rounds", 1, "Did you mean 'feedback.rounds'"),
        ("hidden", 1, "'feedback.segmentation.hidden' or 'feedback.localization.hidden'"),
        ("crf", 1, "Unknown setting 'crf'"),
        ("crf.passes.count", 1, "Unknown setting 'crf.passes.count'"),
        ("feedback.rounds", "1.5", r"^'feedback.rounds' must be an integer, not '1.5'.$"),
        ("feedback.rounds", True, "an integer"),
        ("feedback.rounds", "inf", "an integer"),
        ("feedback.rounds", -1, r"^'feedback.rounds' must be at least 0, not -1.$"),
        ("crf.passes", "101", "at least 0 and at most 100, not 101"),
        ("crf.colour_weight", "nan", "must be a number"),
        ("crf.least_peak", "high", "must be a number, not 'high'"),
        ("trunk.precision", "bfloat", "Did you mean 'bfloat16'"),
    ],
)
def test_invalid_setting_raises(key, value, message):
    with pytest.raises(RecipeError, match=message):
        load_recipe(overrides={key: value})


@pytest.mark.parametrize(
    ("value", "message"), [("conv3-2", "Did you mean 'conv3_2'"), ([], "cannot be empty")]
)
def test_invalid_list_raises(value, message):
    with pytest.raises(RecipeError, match=message):
        load_recipe("fcn_gbp_cpu", {"saliency.layers": value})


def test_all_invalid_values_are_listed():
    with pytest.raises(RecipeError, match="has 2 errors") as raised:
        load_recipe(overrides={"seed": "x", "crf.least_peak": 2})
    assert raised.value.details == (
        "'seed' must be an integer, not 'x'.",
        "'crf.least_peak' must be at least 0 and at most 1, not 2.",
    )


@pytest.mark.parametrize("key", ["method", "trunk.network", "feedback.architecture", "crf.passes"])
def test_parse_recipe_rejects_missing_setting(key):
    values = flatten_recipe(load_recipe())
    del values[key]
    with pytest.raises(RecipeError, match=f"'{key}' is missing"):
        parse_recipe(values)


def test_missing_pydensecrf_raises_on_load(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydensecrf", None)
    with pytest.raises(RecipeError, match="`crf` extra"):
        load_recipe(overrides={"crf.engine": "pydensecrf"})
    with pytest.raises(RecipeError, match="`crf` extra"):
        apply_prediction_settings(load_recipe(), {"crf.engine": "pydensecrf"})


def test_apply_prediction_settings_changes_only_prediction_keys():
    overrides = {"crf.passes": "0", "trunk.long_side": 224}
    assert apply_prediction_settings(load_recipe(), overrides) == load_recipe(overrides=overrides)
    with pytest.raises(RecipeError, match=r"'trunk.long_side' is fixed by training"):
        apply_prediction_settings(load_recipe("feedback_cpu"), overrides)


def test_another_repository_does_not_inherit_the_revision(tmp_path):
    default = load_recipe().trunk
    path = tmp_path / "recipe.toml"
    path.write_text('trunk.repository = "other/model"')
    assert load_recipe(path).trunk.revision == ""
    assert load_recipe(overrides={"trunk.repository": "other/model"}).trunk.revision == ""
    assert load_recipe(path, {"trunk.revision": "abc"}).trunk.revision == "abc"
    assert load_recipe(overrides={"trunk.repository": default.repository}).trunk == default


@pytest.mark.parametrize(("text", "expected"), [("4,3,2", (4, 3, 2)), ([2], (2,)), ("[]", ())])
def test_bands_are_parsed(text, expected):
    assert load_recipe(overrides={"images.bands": text}).images.bands == expected


@pytest.mark.parametrize("text", ["1,2", "0", "red", "1,2,3,4"])
def test_invalid_bands_are_explained(text):
    with pytest.raises(RecipeError, match="numbered from 1"):
        load_recipe(overrides={"images.bands": text})

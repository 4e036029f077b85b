"""`docs/settings.md` and the comments of `configs` must cover every setting."""

import json
import re
from pathlib import Path

import pytest

from wsseg_tf.config.keys import collect_fields
from wsseg_tf.config.loading import flatten_recipe, load_recipe
from wsseg_tf.config.messages import describe_range, get_choices
from wsseg_tf.config.recipe_files import list_recipe_files
from wsseg_tf.config.registry import RECIPE_CLASSES
from wsseg_tf.config.schema import BandNumber

PROJECT_ROOT = Path(__file__).parents[3]
REFERENCE = (PROJECT_ROOT / "docs" / "settings.md").read_text(encoding="utf-8")
# Key, range, default and meaning.
ROW_PATTERN = re.compile(r"^\| `([\w.]+)` \| (.+) \| `(.+)` \| (.+) \|$", re.MULTILINE)
ROWS = ROW_PATTERN.findall(REFERENCE, REFERENCE.index("## All recipes"))
RECIPE_FILES = sorted((PROJECT_ROOT / "configs").rglob("*.toml"))


def format_range(field):
    if field.annotation in (int, float):
        bounds = describe_range(field).replace(" and at most ", " to ").removeprefix("at least ")
        return f"{field.annotation.__name__}, {bounds if ' to ' in bounds else f'≥ {bounds}'}"
    if field.annotation == tuple[BandNumber, ...]:
        return "list of int"
    return ", ".join(f"`{choice}`" for choice in get_choices(field)) or "text"


@pytest.mark.parametrize("recipe_class", RECIPE_CLASSES.values())
def test_reference_lists_every_setting(recipe_class):
    for key, field in collect_fields(recipe_class).items():
        assert field.description, key
        ranges = [row[1] for row in ROWS if (row[0], row[3]) == (key, field.description)]
        assert any(format_range(field) in text for text in ranges), (
            f"docs/settings.md lacks: | `{key}` | {format_range(field)} | | {field.description} |"
        )


def test_reference_defaults_match_recipes():
    names = ["default", "feedback_paper", "fcn_gbp_paper", "zoom_out_paper"]
    recipes = [json.loads(json.dumps(flatten_recipe(load_recipe(name)))) for name in names]
    for key, _, default, _ in ROWS:
        assert json.loads(default) in [recipe[key] for recipe in recipes if key in recipe], key


@pytest.mark.parametrize("name", sorted(list_recipe_files()))
def test_reference_links_every_recipe(name):
    assert f"(../configs/{name}.toml)" in REFERENCE


@pytest.mark.parametrize("path", RECIPE_FILES, ids=lambda path: path.stem)
def test_every_key_has_comment(path):
    lines = path.read_text().splitlines()
    for index, line in enumerate(lines):
        if re.match(r"[\w.]+ = ", line):
            assert "  # " in line or lines[index - 1].startswith("# "), line


@pytest.mark.parametrize("name", sorted(list_recipe_files()))
def test_recipe_header_has_command_time_and_score(name):
    header = list_recipe_files()[name].read_text().partition("\n\n")[0]
    for label in ("wsseg train", "Run time:", "Score:"):
        assert label in header

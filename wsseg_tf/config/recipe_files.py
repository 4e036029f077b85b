"""Recipe files: their lookup by name, TOML parsing and inheritance through `extends`."""

import tomllib
from collections.abc import Mapping
from pathlib import Path

from wsseg_tf.config.keys import flatten_table
from wsseg_tf.core.errors import RecipeError, suggest_match
from wsseg_tf.core.limits import SETTINGS_LIMIT
from wsseg_tf.core.text import read_text

_PACKAGE_DIRECTORY = Path(__file__).parents[1]


def list_recipe_files() -> dict[str, Path]:
    """Returns the file of each built-in recipe, by name."""
    # A wheel holds `configs` inside the package; a checkout has it beside the package.
    directory = _PACKAGE_DIRECTORY / "configs"
    if not directory.is_dir():
        directory = _PACKAGE_DIRECTORY.parent / "configs"
    return {path.stem: path for path in directory.glob("*.toml")}


def read_recipe_values(recipe: str | Path, default_parent: str) -> dict[str, object]:
    """Reads a recipe and the recipes that it extends, without validating them.

    Args:
        recipe: The name of a built-in recipe, or the path of a TOML file.
        default_parent: The recipe that a file without `extends` inherits from.

    Returns:
        The settings by dotted key. A file's own values override those that it inherits.

    Raises:
        RecipeError: If a file is missing, empty or not TOML, or the inheritance has a cycle.
        StorageError: If a file is too large or is not Unicode text.
    """
    path = _find_recipe_file(recipe, Path())
    values: dict[str, object] = {}
    visited_paths = set()
    while path.resolve() not in visited_paths:
        visited_paths.add(path.resolve())
        file_values = _read_toml(path)
        parent = str(file_values.pop("extends", default_parent))
        values = override_values(file_values, values)
        if not parent:
            return values
        path = _find_recipe_file(parent, path.parent)
    raise RecipeError(f"The recipe {path} extends itself.")


def override_values(
    values: Mapping[str, object], overrides: Mapping[str, object]
) -> dict[str, object]:
    """Returns `values` with `overrides`, both by dotted key.

    A revision is a commit of one repository, so another repository does not inherit it.
    """
    merged = {**values, **overrides}
    for key, repository in overrides.items():
        revision_key = key.removesuffix("repository") + "revision"
        is_changed = key.endswith(".repository") and repository != values.get(key, repository)
        if is_changed and revision_key not in overrides:
            merged[revision_key] = ""
    return merged


def _find_recipe_file(recipe: str | Path, base_directory: Path) -> Path:
    recipe_files = list_recipe_files()
    path = recipe_files.get(str(recipe), base_directory / Path(recipe).expanduser())
    if path.is_file():
        return path
    if path.suffix:
        raise RecipeError(f"The recipe file {path} does not exist.")
    raise RecipeError(f"Unknown recipe '{recipe}'. {suggest_match(str(recipe), recipe_files)}")


def _read_toml(path: Path) -> dict[str, object]:
    text = read_text(path, SETTINGS_LIMIT)
    if not text.strip():
        raise RecipeError(f"The recipe {path} is empty.")
    try:
        return flatten_table(tomllib.loads(text))
    except (ValueError, RecursionError) as error:
        raise RecipeError(f"{path} is not valid TOML: {error}.") from error

import pytest

from tests.support.files import write_file
from wsseg_tf.config.loading import load_recipe
from wsseg_tf.core.errors import RecipeError


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[crf]\npases = 1", "Did you mean 'crf.passes'"),
        ("seed = ", "not valid TOML"),
        ("\n", "empty"),
        ('extends = "defualt"', "Did you mean 'default'"),
        ('extends = "missing.toml"', "missing.toml does not exist"),
    ],
)
def test_invalid_file_raises(tmp_path, content, message):
    with pytest.raises(RecipeError, match=message):
        load_recipe(write_file(tmp_path / "custom.toml", content))


def test_extends_accepts_name_and_relative_path(tmp_path):
    write_file(tmp_path / "parent.toml", 'extends = "feedback_cpu"\nseed = 3')
    child_path = write_file(tmp_path / "child.toml", 'extends = "parent.toml"')
    assert load_recipe(child_path) == load_recipe("feedback_cpu", {"seed": 3})


def test_inheritance_cycle_raises(tmp_path):
    write_file(tmp_path / "parent.toml", 'extends = "child.toml"')
    child_path = write_file(tmp_path / "child.toml", 'extends = "parent.toml"')
    with pytest.raises(RecipeError, match="extends itself"):
        load_recipe(child_path)

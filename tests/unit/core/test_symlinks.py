import pytest

from wsseg_tf.core.errors import StorageError
from wsseg_tf.core.symlinks import check_inside, check_trees_inside


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "out" / "masks" / "sub").mkdir(parents=True)
    (tmp_path / "outside").mkdir()
    return tmp_path / "out"


def test_missing_paths_and_internal_links_are_accepted(directory):
    (directory / "link").symlink_to(directory / "masks")
    check_inside(directory, [directory / "absent", directory / "link" / "a.png"])
    check_trees_inside(directory, "absent", "link", "masks")


def test_directory_may_itself_be_a_link(directory, tmp_path):
    (tmp_path / "alias").symlink_to(directory)
    check_trees_inside(tmp_path / "alias", "masks")


def test_path_through_an_external_link_is_rejected(directory, tmp_path):
    (directory / "link").symlink_to(tmp_path / "outside")
    with pytest.raises(StorageError, match="leads out of"):
        check_inside(directory, [directory / "link" / "a.png"])


@pytest.mark.parametrize("target", ["outside", "absent"])
def test_nested_external_link_is_rejected_only_in_the_named_trees(directory, tmp_path, target):
    (directory / "masks" / "sub" / "link").symlink_to(tmp_path / target)
    check_trees_inside(directory, "logs")
    with pytest.raises(StorageError, match="link is a link"):
        check_trees_inside(directory, "logs", "masks")


def test_symlink_loop_inside_the_directory_is_accepted(directory):
    loop = directory / "masks" / "loop"
    loop.symlink_to(loop)
    check_inside(directory, [loop, loop / "a.png"])
    check_trees_inside(directory, "masks")


def test_link_to_an_external_symlink_loop_is_rejected(directory, tmp_path):
    loop = tmp_path / "outside" / "loop"
    loop.symlink_to(loop)
    (directory / "link").symlink_to(loop)
    with pytest.raises(StorageError, match="leads out of"):
        check_trees_inside(directory, "link")

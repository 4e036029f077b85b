from pathlib import Path

import pytest

from wsseg_tf.core.errors import ArtifactError
from wsseg_tf.datasets.records import check_relative_name


@pytest.mark.parametrize("name", ["", ".", "/a.jpg", "../a.jpg", "d/../../a.jpg", "a\0.jpg"])
def test_check_relative_name_rejects_names_outside_the_directory(name):
    with pytest.raises(ArtifactError, match="outside its directory"):
        check_relative_name(name, Path("manifest.json"))


def test_check_relative_name_accepts_subdirectories():
    check_relative_name("day 1/a..jpg", Path("manifest.json"))

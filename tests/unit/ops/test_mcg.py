import numpy as np
import pytest

from tests.support.matlab import encode_mcg_file
from tests.support.proposals import expand_masks
from wsseg_tf.core.errors import DatasetError
from wsseg_tf.ops.mcg import read_mcg


@pytest.mark.parametrize("nested", [False, True])
def test_read_mcg_returns_top_ranked_proposals_in_both_layouts(nested):
    content = encode_mcg_file([[1, 1, 2], [3, 3, 2]], [[2, 3], [1], [3]], [0.9, 0.1, 0.2], nested)
    masks = expand_masks(read_mcg(content, "a.mat", count=2, size=(2, 3)))
    assert masks.astype(int).tolist() == [[[0, 0, 1], [1, 1, 1]], [[1, 1, 0], [0, 0, 0]]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"text", "not a file of MCG"),
        (encode_mcg_file(np.ones((9, 30)), [[1]], [1]), "another shape"),
    ],
    ids=["format", "aspect ratio"],
)
def test_read_mcg_error_names_invalid_file(content, message):
    with pytest.raises(DatasetError, match=rf"a\.mat.*{message}"):
        read_mcg(content, "a.mat", 10, (30, 9))

from pathlib import Path

import pytest

from wsseg_tf.core.errors import UserError
from wsseg_tf.formats.annotation_paths import match_image_paths, select_split


@pytest.mark.parametrize(
    ("path", "image_names", "expected"),
    [
        ("labels/train/a.txt", ["images/train/a.jpg", "images/val/a.jpg"], "images/train/a.jpg"),
        ("obj_train_data/a.txt", ["cats/a.jpg"], "cats/a.jpg"),
        ("C:\\data\\Cats\\A.JPG", ["cats/a.jpg", "dogs/a.jpg"], "cats/a.jpg"),
        ("a.png", ["a.jpg", "a.png"], "a.png"),
        ("a.jpg.txt", ["a.jpg", "a.png"], "a.jpg"),
        ("a.json", ["a.jpg", "previews/a.jpg"], "a.jpg"),
        ("my_cat_1.jpg", ["my cat (1).jpg"], "my cat (1).jpg"),
        ("a_b.xml", ["a b.jpg", "a_b.jpg"], "a_b.jpg"),
        ("v1.2.txt", ["v1.jpg"], None),
        ("owls/a.jpg", ["cats/a.jpg"], None),
        ("valid/labels/a.txt", ["train/images/a.jpg"], None),
        ("a.txt", ["a.jpg", "a.png"], None),
    ],
)
def test_path_matches_at_most_one_image(path, image_names, expected):
    assignments, errors = match_image_paths([[path]], image_names)
    assert assignments == ({expected: 0} if expected else {})
    assert bool(errors) == (expected is None)


def test_closer_annotation_takes_the_image_and_a_tie_assigns_none():
    queries = [["x/a.jpg"], ["a.jpg"], ["x/b.jpg"], ["y/b.jpg"]]
    assignments, errors = match_image_paths(queries, ["a.jpg", "b.jpg"])
    assert assignments == {"a.jpg": 1}
    assert sorted(errors) == [0, 2, 3]


def test_split_may_have_another_spelling():
    assert select_split(Path("x"), ["train", "valid"], "val") == "valid"


@pytest.mark.parametrize(
    ("splits", "split", "message"),
    [(["train", "val"], None, "--split"), (["train"], "trian", "'train'"), ([], "val", "Omit")],
)
def test_invalid_split_is_rejected(splits, split, message):
    with pytest.raises(UserError, match=message):
        select_split(Path("x"), splits, split)

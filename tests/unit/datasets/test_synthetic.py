import pytest

from tests.support.files import read_files, write_file
from wsseg_tf.core.errors import OutputExistsError
from wsseg_tf.datasets.labels import find_present_labels
from wsseg_tf.datasets.masks import read_classes, read_mask
from wsseg_tf.datasets.synthetic import dataset
from wsseg_tf.datasets.synthetic.dataset import write_scenes


def test_write_scenes_tags_each_image_with_the_classes_in_its_mask(tmp_path):
    write_scenes(tmp_path / "scenes", 4, seed=0, with_masks=True)
    mask_directory = tmp_path / "scenes" / "true_masks"
    classes = read_classes(mask_directory / "classes.txt")
    _, *rows = (tmp_path / "scenes" / "tags.csv").read_text().splitlines()
    assert len(rows) == 4
    for row in rows:
        name, tags = row.split(",")
        mask = read_mask(mask_directory / name.replace(".jpg", ".png"), len(classes))
        assert tags == ";".join(classes[label] for label in find_present_labels(mask)[1:])


def test_write_scenes_is_deterministic_and_keeps_an_earlier_result(tmp_path):
    write_scenes(tmp_path / "first", 2, seed=0, with_masks=False)
    write_scenes(tmp_path / "second", 2, seed=0, with_masks=False)
    write_scenes(tmp_path / "second", 3, seed=1, with_masks=False)
    assert read_files(tmp_path / "first") == read_files(tmp_path / "second")


def test_write_scenes_rejects_a_directory_of_the_user(tmp_path):
    write_file(tmp_path / "scenes" / "mine.txt", "mine")
    with pytest.raises(OutputExistsError, match="not wsseg's"):
        write_scenes(tmp_path / "scenes", 1, seed=0, with_masks=False)


def test_interrupted_write_scenes_leaves_no_files(tmp_path, monkeypatch):
    def raise_interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(dataset, "write_classes", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_scenes(tmp_path / "scenes", 1, seed=0, with_masks=True)
    assert not list(tmp_path.iterdir())

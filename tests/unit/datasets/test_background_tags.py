import pytest

from tests.support.raw_datasets import make_mask_set, read_all_masks
from wsseg_tf.core.errors import ParameterError
from wsseg_tf.datasets.background_tags import remove_background_tags
from wsseg_tf.datasets.boxes import Box
from wsseg_tf.datasets.records import ImageFile, RawDataset


def remove_tags(tags, background_tags=(), class_tags=()):
    """Returns what is left of one image's `tags`, and the warnings."""
    dataset = RawDataset((ImageFile("a.jpg", bytes, tags),))
    dataset, warnings = remove_background_tags(dataset, background_tags, class_tags)
    return dataset.images[0].tags, " ".join(warnings)


@pytest.mark.parametrize("tag", ["No Finding", "no_label", "NoDefect", "None", "__background__"])
def test_certain_background_is_removed_unless_it_is_declared_a_class(tag):
    tags, warning = remove_tags((tag,))
    assert tags == ()
    assert "--class_tags=" in warning
    assert remove_tags((tag,), class_tags=[tag]) == ((tag,), "")
    assert remove_tags((tag,), background_tags=[tag]) == ((), "")


@pytest.mark.parametrize("tag", ["good", "Tomato___healthy", "Unlabeled", "0", "no_helmet"])
def test_possible_background_is_kept_with_a_warning_that_either_option_silences(tag):
    tags, warning = remove_tags((tag,))
    assert tags == (tag,)
    assert f"--background_tags={tag}" in warning
    assert remove_tags((tag,), class_tags=[tag]) == ((tag,), "")
    assert remove_tags((tag,), background_tags=[tag.upper()]) == ((), "")


@pytest.mark.parametrize("tags", [("nose",), ("notebook",), ("background",), ("healthy", "rust")])
def test_ordinary_tags_give_no_warning(tags):
    assert remove_tags(tags) == (tags, "")


def test_misspelled_or_contradictory_options_are_reported():
    assert "Did you mean 'rust'" in remove_tags(("rust",), background_tags=["rusty"])[1]
    with pytest.raises(ParameterError, match="both the background and a class"):
        remove_tags(("good",), ["good"], ["Good"])


def test_background_tags_apply_to_the_ground_truth():
    masks = make_mask_set(("background", "soil", "weed"), {"a.jpg": [[0, 1, 2, 255]]})
    boxes = [Box("soil", (0, 0, 1, 1)), Box("weed", (0, 0, 1, 1))]
    dataset = RawDataset((), masks, boxes={"a.jpg": boxes.copy})
    dataset, _ = remove_background_tags(dataset, ["soil"], [])
    assert dataset.ground_truth.classes == ("background", "weed")
    assert read_all_masks(dataset.ground_truth) == {"a.jpg": [[0, 0, 1, 255]]}
    assert dataset.boxes["a.jpg"]() == boxes[1:]

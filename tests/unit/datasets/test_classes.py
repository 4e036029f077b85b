import pytest

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.classes import collect_classes, compute_tag_indices, deduplicate_classes
from wsseg_tf.datasets.records import ImageFile


def make_images(*tags):
    return [ImageFile("a.jpg", bytes, (tag,)) for tag in tags]


def test_invisible_characters_do_not_create_classes():
    images = make_images("dog", "dog\x00", "\u200bDog", "\ufeff")
    assert collect_classes(images) == ("background", "dog")
    assert compute_tag_indices(images, ("background", "dog")) == [[1], [1], [1], []]


def test_collect_classes_prefers_the_normalized_then_the_most_frequent_spelling():
    images = make_images("Dog", "Dog", "dog", "CAT", "Cat", "Cat")
    assert collect_classes(images) == ("background", "Cat", "dog")


def test_collect_classes_accepts_at_most_254_classes():
    tags = [f"class{index}" for index in range(255)]
    assert len(collect_classes(make_images(*tags[:254]))) == 255
    with pytest.raises(DatasetError, match="255 classes"):
        collect_classes(make_images(*tags))


def test_deduplicate_classes_keeps_the_order_of_first_occurrence():
    assert deduplicate_classes(["owl", "cat", "background", "Owl"]) == ("background", "Owl", "cat")

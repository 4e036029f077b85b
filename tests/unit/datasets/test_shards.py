import pytest

from tests.support.raw_datasets import make_mask_set
from wsseg_tf.core.errors import DatasetError
from wsseg_tf.core.fingerprints import compute_digest
from wsseg_tf.datasets.masks import decode_palette_png
from wsseg_tf.datasets.records import ImageFile
from wsseg_tf.datasets.shards import ImageRecord, ImageShards, MaskShards, ValidatedImage


def make_image(name, content, tags=()):
    file = ImageFile(name, lambda: content)
    return ValidatedImage(file, compute_digest(content), (1, 1), list(tags))


SHARDS = ImageShards(
    ((make_image("a", b"A", [1]), make_image("b", b"B")), (make_image("c", b"C", [1, 2]),))
)
CLASSES = ("background", "cat", "dog")


def test_adding_an_image_changes_few_shards():
    images = [make_image(str(index), bytes(index)) for index in range(1001)]
    before = ImageShards.partition(images[1:]).fingerprints
    after = ImageShards.partition(images).fingerprints
    assert len(after) > 8
    assert 1 <= len(set(after) - set(before)) <= 3


def test_reading_a_changed_image_raises():
    image = ValidatedImage(ImageFile("a.jpg", lambda: b"new"), compute_digest(b"old"), (1, 1))
    with pytest.raises(DatasetError, match=r"a\.jpg changed"):
        image.read()


def test_image_shards_read_records_in_the_requested_order():
    assert SHARDS.sizes == (2, 1)
    assert list(SHARDS.read([1, 0])) == [
        ImageRecord("c", b"C", [1, 2]),
        ImageRecord("a", b"A", [1]),
        ImageRecord("b", b"B", []),
    ]


def test_mask_shards_give_an_empty_record_for_an_image_without_a_mask():
    masked, unmasked = MaskShards(SHARDS, make_mask_set(CLASSES, {"a": [[2]]})).read([0])
    assert masked.name == "a"
    assert decode_palette_png(masked.mask).tolist() == [[2]]
    assert unmasked == ("b", b"")


def test_changing_a_mask_changes_only_the_fingerprint_of_its_shard():
    before = MaskShards(SHARDS, make_mask_set(CLASSES, {"a": [[1]], "c": [[1]]})).fingerprints
    after = MaskShards(SHARDS, make_mask_set(CLASSES, {"a": [[1]], "c": [[2]]})).fingerprints
    assert before[0] == after[0]
    assert before[1] != after[1]


@pytest.mark.parametrize("source", [SHARDS, MaskShards(SHARDS, make_mask_set(CLASSES, {}))])
def test_select_shard_keeps_its_fingerprint_and_records(source):
    selected = source.select_shard(1)
    assert selected.fingerprints == source.fingerprints[1:]
    assert selected.sizes == (1,)
    assert list(selected.read([0])) == list(source.read([1]))

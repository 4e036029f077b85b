import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.support.files import write_file
from tests.support.images import encode_image, write_noise_images
from tests.support.matlab import encode_sbd_mask
from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.classes import normalize_name
from wsseg_tf.datasets.discovery import find_ground_truth, read_images
from wsseg_tf.datasets.images import decode_image
from wsseg_tf.datasets.mask_decoding import PALETTE
from wsseg_tf.datasets.masks import (
    check_mask_size,
    decode_mask,
    derive_mask_names,
    encode_mask,
    read_classes,
    read_mask,
    write_classes,
)

LABELS = np.uint8([[0, 1, 2], [15, 255, 0]])
VOC_COLORS = np.uint8(
    [[(0, 0, 0), (128, 0, 0), (0, 128, 0)], [(192, 128, 128), (224, 224, 192), (0, 0, 0)]]
)
BLACK_AND_WHITE = Image.fromarray(np.uint8([[0, 255]]))


def encode_with_palette(indices, palette):
    image = Image.fromarray(np.uint8(indices))
    image.putpalette(np.uint8(palette).tobytes())
    return encode_image(image)


MASK_FILES = {
    "palette.png": encode_mask(LABELS),
    "own palette.png": encode_with_palette(
        LABELS, np.random.default_rng(0).integers(256, size=768)
    ),
    "reordered palette.png": encode_image(Image.fromarray(VOC_COLORS).quantize()),
    "index.png": encode_image(LABELS),
    "gray in RGB.png": encode_image(np.dstack([LABELS] * 3)),
    "color.png": encode_image(VOC_COLORS),
    "color with alpha.png": encode_image(Image.fromarray(VOC_COLORS).convert("RGBA")),
    "16-bit.png": encode_image(LABELS.astype(np.uint16)),
    "sbd.mat": encode_sbd_mask(LABELS),
    "uncompressed doubles.mat": encode_sbd_mask(LABELS.astype(float), compressed=False),
}


@pytest.mark.parametrize("name", MASK_FILES)
def test_every_mask_encoding_gives_the_same_labels(tmp_path, name):
    write_noise_images(tmp_path / "cat", name[:-4] + ".jpg")
    write_file(tmp_path / "true_masks" / "cat" / name, MASK_FILES[name])
    write_classes(tmp_path / "true_masks", ["background", *"abcdefghijklmno"])
    (read,) = find_ground_truth(tmp_path, read_images(tmp_path).images).masks.values()
    np.testing.assert_array_equal(read(), LABELS, strict=True)


@given(st.integers(0, 2**16), st.integers(2, 255))
def test_random_labels_round_trip(seed, class_count):
    labels = np.random.default_rng(seed).choice([*range(class_count), 255], (5, 7)).astype(np.uint8)
    labels[0, 0] = 1  # Otherwise the mask could be black and white.
    for content in (encode_mask(labels), encode_image(labels), encode_image(PALETTE[labels])):
        np.testing.assert_array_equal(decode_mask(content, "m", class_count), labels)


def test_encode_mask_uses_the_voc_palette():
    np.testing.assert_array_equal(decode_image(encode_mask(LABELS)), VOC_COLORS)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "RGB"])
def test_black_and_white_mask_requires_a_single_foreground_class(mode):
    content = encode_image(BLACK_AND_WHITE.convert(mode))
    assert decode_mask(content, "m.png", 2).tolist() == [[0, 1]]
    with pytest.raises(DatasetError, match="black and white"):
        decode_mask(content, "m.png", 3)


def test_white_is_the_foreground_at_any_palette_index():
    for content in (
        encode_image(BLACK_AND_WHITE.convert("P")),
        encode_with_palette([[1, 0]], [255] * 3 + [0] * 3),
    ):
        assert decode_mask(content, "m.png", 2).tolist() == [[0, 1]]


@pytest.mark.parametrize("class_count", [2, 21])
def test_voc_void_color_decodes_to_the_ignore_index(class_count):
    for content in (encode_mask(LABELS[1:, 1:]), encode_image(VOC_COLORS[1:, 1:])):
        assert decode_mask(content, "m.png", class_count).tolist() == [[255, 0]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.png", encode_mask(LABELS), "holds the index 15"),
        ("m.png", encode_image(np.uint16([[0, 257]])), "holds the index 257"),
        ("m.png", encode_image(np.uint8([[[9, 8, 7]]])), "has colors outside"),
        ("m.mat", encode_sbd_mask([[0, -1]]), "holds the index -1"),
        ("m.mat", encode_sbd_mask([[0, 0.5]]), "holds the index 0.5"),
        ("m.mat", encode_sbd_mask(LABELS, variable="GTinst"), "is not a class mask"),
        ("m.mat", encode_sbd_mask(LABELS)[:-9], "is not a class mask.*truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_read_mask_names_a_file_with_invalid_labels(tmp_path, name, content, message):
    with pytest.raises(DatasetError, match=f"{name} {message}"):
        read_mask(write_file(tmp_path / name, content), 3)


def test_check_mask_size_reports_width_by_height():
    check_mask_size("a.jpg", [2, 3], (2, 3))
    with pytest.raises(DatasetError, match=r"^a\.jpg is 3 x 2, but its mask is 5 x 4\.$"):
        check_mask_size("a.jpg", (4, 5), (2, 3))


def test_read_classes_accepts_utf16_and_blank_lines(tmp_path):
    content = "_background_\r\nsea lion \r\n\r\n".encode("utf-16")
    assert read_classes(write_file(tmp_path / "classes.txt", content)) == ("background", "sea lion")


def test_read_classes_rejects_duplicate_names(tmp_path):
    with pytest.raises(DatasetError, match="2 of the masks' classes are named 'dog'"):
        read_classes(write_file(tmp_path / "classes.txt", "background\ndog\nDog\n"))


def test_derive_mask_names_keeps_the_extensions_of_colliding_names():
    names = derive_mask_names(["a.jpg", "A.png", "sub/a.jpg", "b.c.JPG"])
    assert names == ["a.jpg.png", "A.png.png", "sub/a.png", "b.c.png"]


@given(st.sets(st.sampled_from("a.jpg a.png A.JPG a.jpg.png a.jpg.jpg d/a.jpg a b.png".split())))
def test_derive_mask_names_returns_unique_names_or_raises(image_names):
    with contextlib.suppress(DatasetError):
        mask_names = derive_mask_names(sorted(image_names))
        assert len(set(map(normalize_name, mask_names))) == len(image_names)

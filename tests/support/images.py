"""Small synthetic images and datasets."""

import io

import numpy as np
from PIL import Image

from tests.support.files import write_file
from wsseg_tf.datasets.masks import encode_mask

SQUARE_COLORS = {"blue": (30, 40, 230), "red": (230, 30, 30)}
# Image n of `write_squares` has the tags at n % 4.
SQUARE_TAGS = (["red"], ["blue"], ["red", "blue"], [])


def encode_image(image, format="PNG", **options):
    if isinstance(image, np.ndarray):
        image = Image.fromarray(image)
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def decode_labels(png):
    return np.asarray(Image.open(io.BytesIO(png)))


def make_noise_image(seed, height=8, width=12):
    return np.random.default_rng(seed).integers(256, size=(height, width, 3), dtype=np.uint8)


def write_noise_images(directory, *names):
    for seed, name in enumerate(names):
        write_file(directory / name, encode_image(make_noise_image(seed)))


def draw_squares(seed, tags):
    """Returns an image with one colored square per tag on gray, and its labels."""
    rng = np.random.default_rng(seed)
    image = rng.integers(120, 130, size=(112, 140, 3), dtype=np.uint8)
    labels = np.zeros((112, 140), np.uint8)
    for tag, left in zip(tags, rng.permutation([7, 77]), strict=False):
        top = rng.integers(50)
        image[top : top + 56, left : left + 56] = SQUARE_COLORS[tag]
        labels[top : top + 56, left : left + 56] = list(SQUARE_COLORS).index(tag) + 1
    return image, labels


def write_squares(directory, count, first_seed=0, with_masks=False):
    rows = ["image,tags"]
    for index in range(count):
        tags = SQUARE_TAGS[index % 4]
        image, labels = draw_squares(first_seed + index, tags)
        write_file(directory / "images" / f"{index}.png", encode_image(image))
        rows.append(f"{index}.png,{' '.join(tags)}")
        if with_masks:
            write_file(directory / "true_masks" / f"{index}.png", encode_mask(labels))
            write_file(directory / "true_masks" / "classes.txt", "background\nblue\nred\n")
    write_file(directory / "tags.csv", "\n".join(rows))
    return directory


def compute_region_mean(values, region):
    """Returns the mean inside a boolean `region` of a map of any resolution."""
    resized = Image.fromarray(np.asarray(values, "f4")).resize(region.shape[::-1])
    return np.asarray(resized)[region].mean()


def is_activated_on(values, region):
    """Returns whether a map's mean inside `region` is over twice its mean outside."""
    return compute_region_mean(values, region) > 2 * compute_region_mean(values, ~region)

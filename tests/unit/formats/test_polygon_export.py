import cv2
import numpy as np

from tests.support.images import encode_image, make_noise_image
from tests.support.polygons import rasterize_with_pycocotools
from tests.support.raw_datasets import make_mask_set
from wsseg_tf.datasets.records import ImageFile, RawDataset
from wsseg_tf.datasets.validation import validate_images
from wsseg_tf.formats.masked_images import MaskedImages
from wsseg_tf.formats.polygon_export import PolygonExport

SHAPE = (200, 300)


def plan_export(*masks, exact=False, contents=None):
    if contents is None:
        contents = [encode_image(make_noise_image(seed, *SHAPE)) for seed in range(len(masks))]
    files = [ImageFile(f"{index}.png", content.__bytes__) for index, content in enumerate(contents)]
    images, _ = validate_images(RawDataset(tuple(files)))
    labels_by_name = {file.name: mask for file, mask in zip(files, masks, strict=True)}
    mask_set = make_mask_set(("background", "plate", "crack"), labels_by_name)
    return PolygonExport.plan(MaskedImages(images, mask_set), exact)


def rasterize_export(export, labels):
    objects = export.trace_objects(labels)
    masks = [rasterize_with_pycocotools(vertices, SHAPE) * label for label, vertices in objects]
    return sum(masks, np.zeros(SHAPE, np.uint8))


def draw_plate():
    labels = np.zeros(SHAPE, np.uint8)
    labels[50:150, 50:150] = 1
    return labels


def test_tiny_regions_and_holes_are_removed_unless_exact():
    labels = draw_plate()
    labels[100, 100] = 0
    labels[10, 0:300:3] = 1
    export = plan_export(labels)
    np.testing.assert_array_equal(rasterize_export(export, labels), draw_plate())
    assert export.notes[0].startswith("100 of the 101 regions")
    exact_export = plan_export(labels, exact=True)
    np.testing.assert_array_equal(rasterize_export(exact_export, labels), labels)
    assert not exact_export.notes


def test_tiny_region_is_dropped_although_it_is_alone_in_its_image():
    labels = np.zeros(SHAPE, np.uint8)
    labels[5:7, 5:7] = 1
    assert plan_export(draw_plate(), labels).trace_objects(labels) == []


def test_class_of_small_and_thin_regions_is_kept_with_the_holes_around_it():
    labels = draw_plate()
    cv2.line(labels, (200, 20), (225, 31), 2)
    labels[180, 10:40] = 2
    labels[100:102, 100:102] = 2
    export = plan_export(labels)
    np.testing.assert_array_equal(rasterize_export(export, labels), labels)
    assert not export.notes


def test_mesh_is_not_filled():
    labels = draw_plate()
    labels[51:149:2, 51:149:2] = 0
    exported = rasterize_export(plan_export(labels), labels)
    assert labels.sum() * 0.95 <= exported.sum() <= labels.sum() * 1.1


def test_same_pixels_in_different_files_share_a_split():
    pixels = [make_noise_image(seed, *SHAPE) for seed in range(10)]
    contents = [encode_image(image, name) for name in ("PNG", "BMP") for image in pixels]
    splits = list(plan_export(*[draw_plate()] * 20, contents=contents).splits.values())
    assert splits[:10] == splits[10:]
    assert splits.count("val") == 4

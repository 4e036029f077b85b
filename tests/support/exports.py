"""The files that annotation tools export, for images of 8 rows and 12 columns."""

import json

import numpy as np
from PIL import ExifTags, Image

from tests.support.files import write_file
from tests.support.images import encode_image, make_noise_image
from wsseg_tf.formats.interface import ReadOptions

# A polygon that covers the rows 2 and 3 of the columns 3 to 8.
POLYGON = [[3, 2], [9, 2], [9, 4], [3, 4]]
YOLO_POLYGON = "0.25 0.25 0.75 0.25 0.75 0.5 0.25 0.5"


def read_export(module, path, **options):
    assert module.FORMAT.detect(path)
    return module.FORMAT.read(path, ReadOptions(**options))


def make_polygon_labels(label, fill_label=0):
    """Returns the mask of `POLYGON` as nested lists."""
    labels = np.full((8, 12), fill_label, np.uint8)
    labels[2:4, 3:9] = label
    return labels.tolist()


def write_rotated_image(path):
    """Writes a JPEG that stores 8 rows and 12 columns, and displays 12 rows and 8 columns."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return write_file(path, encode_image(make_noise_image(0), "JPEG", exif=exif))


def make_labelme_shape(label, shape_type="polygon", points=POLYGON, **fields):
    return {"label": label, "shape_type": shape_type, "points": points, **fields}


def write_labelme_file(path, *shapes, **fields):
    content = {
        "flags": {},
        "shapes": shapes,
        "imagePath": f"{path.stem}.jpg",
        "imageData": None,
        "imageHeight": 8,
        "imageWidth": 12,
    }
    return write_file(path, json.dumps(content | fields))


def format_voc_xml(*class_names, file_name="", width=12, height=8):
    """Each object has the bounding box of `POLYGON`."""
    bndbox = "<bndbox><xmin>4</xmin><ymin>3</ymin><xmax>9</xmax><ymax>4</ymax></bndbox>"
    objects = "".join(f"<object><name>{name}</name>{bndbox}</object>" for name in class_names)
    size = f"<size><width>{width}</width><height>{height}</height></size>"
    return f"<annotation><filename>{file_name}</filename>{size}{objects}</annotation>"


def format_cvat_image(name, children="", attributes=""):
    return f'<image name="{name}" width="12" height="8" {attributes}>{children}</image>'


def format_cvat_polygon(label):
    return f'<polygon label="{label}" points="3,2;9,2;9,4;3,4"/>'


def write_cvat_xml(directory, *images):
    xml = f"<annotations><version>1.1</version>{''.join(images)}</annotations>"
    return write_file(directory / "annotations.xml", xml)


def make_label_studio_result(control="label", **value):
    return {"from_name": control, "original_width": 12, "original_height": 8, "value": value}


def make_label_studio_polygon(label):
    points = [[25, 25], [75, 25], [75, 50], [25, 50]]
    return make_label_studio_result(points=points, polygonlabels=[label])


def make_label_studio_task(url, *results):
    return {"data": {"image": url}, "annotations": [{"result": results}]}

import os

import numpy as np
import pytest
import tensorflow as tf

from tests.support.files import write_file
from tests.support.images import decode_labels, encode_image
from wsseg_tf.core.errors import StorageError
from wsseg_tf.exporters import saved_model
from wsseg_tf.exporters.saved_model import export_saved_model
from wsseg_tf.inference.tensorflow_runtime import SegmentationTensors

CLASSES = ("background", "bright")


def segment_by_threshold(image):
    intensity = tf.cast(image[..., 0], tf.float32) / 255
    labels = tf.cast(intensity > 0.5, tf.uint8)
    return SegmentationTensors(labels, intensity, tf.reduce_max(intensity)[None])


def test_export_writes_next_version_with_both_signatures(tmp_path):
    for name in ("9", "10", "notes"):
        (tmp_path / name).mkdir()
    path = export_saved_model(segment_by_threshold, CLASSES, tmp_path)
    assert path == tmp_path / "11"
    assert set(os.listdir(tmp_path)) == {"9", "10", "11", "notes"}
    assert (path / "assets.extra" / "classes.txt").read_text() == "background\nbright\n"

    image = np.uint8([[0, 0, 0, 255]])[..., None].repeat(3, axis=-1)
    signatures = tf.saved_model.load(path).signatures
    outputs = signatures["serving_default"](image_bytes=tf.constant([encode_image(image), b"text"]))
    assert outputs["status"].numpy().tolist() == [b"ok", b"not a JPEG or PNG image"]
    assert decode_labels(outputs["mask_bytes"][0].numpy()).tolist() == [[0, 0, 0, 1]]
    np.testing.assert_allclose(outputs["area"], [[0.75, 0.25], [0, 0]])
    np.testing.assert_allclose(outputs["presence"], [[1, 1], [0, 0]])
    outputs = signatures["segment_array"](pixels=tf.constant(image))
    assert outputs.keys() == {"labels", "confidence"}
    assert outputs["labels"].numpy().tolist() == [[0, 0, 0, 1]]


def test_write_error_is_translated_and_publishes_nothing(tmp_path, monkeypatch):
    def write_partially(segment, classes, directory):
        write_file(directory / "saved_model.pb", "partial")
        raise tf.errors.ResourceExhaustedError(None, None, "No space left on device")

    monkeypatch.setattr(saved_model, "_write_saved_model", write_partially)
    with pytest.raises(StorageError, match="No space left"):
        export_saved_model(segment_by_threshold, CLASSES, tmp_path)
    assert os.listdir(tmp_path) == []

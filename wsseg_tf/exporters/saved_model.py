"""Writes a SavedModel into the numbered version directories that TF Serving polls."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from wsseg_tf.core.files import stage_outputs
from wsseg_tf.datasets.masks import write_classes
from wsseg_tf.execution.tensorflow_errors import translate_file_errors
from wsseg_tf.exporters.signatures import (
    DEFAULT_SIGNATURE,
    IMAGE_BYTES_INPUT,
    SegmentFunction,
    build_signatures,
)

_EXTRA_ASSETS_DIRECTORY = "assets.extra"
_WARMUP_FILE = "tf_serving_warmup_requests"


def export_saved_model(segment: SegmentFunction, classes: Sequence[str], directory: Path) -> Path:
    """Writes the next version of a model. It appears complete or not at all.

    Args:
        segment: Segments one image, uint8 [height, width, 3], in stock TensorFlow ops.
        classes: The name of each label, the background first.
        directory: The existing parent of the versions. The caller holds its exclusive lock.

    Returns:
        `directory/<version>`, where the version is one more than the highest existing one.

    Raises:
        StorageError: If TensorFlow cannot write the files.
    """
    versions = [int(path.name) for path in directory.iterdir() if path.name.isdecimal()]
    version_name = str(max(versions, default=0) + 1)
    with stage_outputs(directory) as staging_directory, translate_file_errors():
        _write_saved_model(segment, classes, staging_directory / version_name)
    return directory / version_name


def _write_saved_model(segment: SegmentFunction, classes: Sequence[str], directory: Path) -> None:
    signatures = build_signatures(segment, len(classes))
    # Saves only the variables that prediction reads, and none of the objects that own them.
    root = tf.Module()
    root.weights = list(signatures[DEFAULT_SIGNATURE].variables)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, str(directory), signatures, options)
    write_classes(directory / _EXTRA_ASSETS_DIRECTORY, classes)
    _write_warmup_requests(directory / _EXTRA_ASSETS_DIRECTORY / _WARMUP_FILE)


def _write_warmup_requests(path: Path) -> None:
    """Writes a 4:3 JPEG and a 3:4 PNG request, since kernels are initialized per input shape."""
    noise = np.random.default_rng(0).integers(256, size=(48, 64, 3), dtype=np.uint8)
    images = [tf.io.encode_jpeg(noise).numpy(), tf.io.encode_png(noise.swapaxes(0, 1)).numpy()]
    with tf.io.TFRecordWriter(str(path)) as writer:
        for content in images:
            log = prediction_log_pb2.PredictionLog()
            request = log.predict_log.request
            request.model_spec.signature_name = DEFAULT_SIGNATURE
            request.inputs[IMAGE_BYTES_INPUT].CopyFrom(tf.make_tensor_proto([content]))
            writer.write(log.SerializeToString())

"""The serving signatures. `docs/serving.md` describes their inputs and outputs."""

from collections.abc import Callable

import tensorflow as tf

from wsseg_tf.exporters.image_decoding import STATUS_OK, decode_image
from wsseg_tf.inference.tensorflow_runtime import SegmentationTensors
from wsseg_tf.models.trunk import IMAGE_SPEC
from wsseg_tf.ops.tracing import trace

SegmentFunction = Callable[[tf.Tensor], SegmentationTensors]

DEFAULT_SIGNATURE = "serving_default"
IMAGE_BYTES_INPUT = "image_bytes"
_ARRAY_SIGNATURE = "segment_array"

# Within one request. Each holds a decoded image, so this bounds memory.
_MAX_PARALLEL_IMAGES = 4


def build_signatures(
    segment: SegmentFunction, class_count: int
) -> dict[str, tf.types.experimental.ConcreteFunction]:
    """Traces the functions that a client can call.

    Args:
        segment: Segments one image, uint8 [height, width, 3].
        class_count: The number of labels, including the background.

    Returns:
        The concrete functions by signature name.
    """

    # The parameter names of these two functions are the signatures' input names.
    def segment_files(image_bytes: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs: dict[str, tf.Tensor] = tf.map_fn(
            lambda content: _segment_file(segment, content, class_count),
            image_bytes,
            fn_output_signature={
                **_make_output_specs(class_count),
                "status": tf.TensorSpec([], tf.string),
            },
            parallel_iterations=_MAX_PARALLEL_IMAGES,
        )
        return outputs

    def segment_array(pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        segmentation = segment(pixels)
        return {"labels": segmentation.labels, "confidence": segmentation.confidence}

    files_spec = tf.TensorSpec([None], tf.string)
    return {
        DEFAULT_SIGNATURE: trace(segment_files).get_concrete_function(files_spec),
        _ARRAY_SIGNATURE: trace(segment_array).get_concrete_function(IMAGE_SPEC),
    }


def _make_output_specs(class_count: int) -> dict[str, tf.TensorSpec]:
    """Returns the specs of `_compute_outputs`."""
    return {
        "mask_bytes": tf.TensorSpec([], tf.string),
        "presence": tf.TensorSpec([class_count]),
        "area": tf.TensorSpec([class_count]),
    }


def _segment_file(
    segment: SegmentFunction, content: tf.Tensor, class_count: int
) -> dict[str, tf.Tensor]:
    """Returns one image's outputs and status. The outputs are zeros if it cannot be decoded."""
    image, status = decode_image(content)
    specs = _make_output_specs(class_count)
    empty_outputs = {name: tf.zeros(spec.shape, spec.dtype) for name, spec in specs.items()}
    outputs = tf.cond(
        status == STATUS_OK,
        lambda: _compute_outputs(segment(image), class_count),
        lambda: empty_outputs,
    )
    return {**outputs, "status": status}


def _compute_outputs(segmentation: SegmentationTensors, class_count: int) -> dict[str, tf.Tensor]:
    labels = tf.ensure_shape(segmentation.labels, [None, None])
    pixel_counts = tf.math.bincount(
        tf.cast(labels, tf.int32), minlength=class_count, maxlength=class_count
    )
    return {
        "mask_bytes": tf.io.encode_png(labels[..., None], compression=3),
        "presence": tf.concat([[1.0], segmentation.presence], axis=0),
        "area": tf.cast(pixel_counts / tf.size(labels), tf.float32),
    }

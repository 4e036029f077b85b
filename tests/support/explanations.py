"""The maps that `explain` draws, as arrays."""

from tests.support.images import encode_image
from wsseg_tf.datasets.shards import ImageRecord
from wsseg_tf.pipelines.finished_run import FinishedRun


def compute_explanation_maps(run, image, captions):
    """Returns the rows of panels for an RGB array, by heading. `captions` maps labels to titles."""
    model = FinishedRun.open(run.path).load_model()
    record = ImageRecord("image.png", encode_image(image), [])
    return model.method.explain(record, model.runtime.encode(image), captions)

"""The examples and the losses of the two branches (Qi et al., section 5.1)."""

import functools
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from wsseg_tf.config.vgg16 import LargeFovSettings, ProposalClassifierSettings
from wsseg_tf.datasets.classes import IGNORE_INDEX
from wsseg_tf.methods.feedback.deeplab.localizer_inputs import LocalizerInputs
from wsseg_tf.methods.feedback.records import ProposalTargets, PseudoMask
from wsseg_tf.models import large_fov
from wsseg_tf.models.trunk import ConvFeatures
from wsseg_tf.models.vgg16 import Vgg16Classifier
from wsseg_tf.models.vgg16_trunk import Vgg16Trunk
from wsseg_tf.training import augmentation, losses
from wsseg_tf.training.input_pipeline import repeat_records
from wsseg_tf.training.trainer import TrainingTask

# Images come in a fixed order within each shard.
_SHUFFLE_BUFFER_IMAGES = 64


class Example(NamedTuple):
    """A network's `inputs` and `targets` for one image, and the `seed` of its dropout."""

    inputs: tf.Tensor
    targets: tf.Tensor
    seed: tf.Tensor


def create_segmentation_task(
    trunk: Vgg16Trunk, tag_frequencies: np.ndarray, settings: LargeFovSettings, seed: int
) -> TrainingTask[large_fov.LargeFov]:
    """Returns softmax cross-entropy on random crops, against the mask at LargeFOV's stride.

    Args:
        trunk: Gives the features.
        tag_frequencies: [tags], the fraction of the images that have each tag.
        settings: The augmentation, the class weights and the schedule.
        seed: Of the initial weights.
    """
    class_weights = losses.compute_class_weights(tag_frequencies, settings.balance)
    crop_size = (settings.crop - 1) // trunk.stride + 1
    label_stride = large_fov.STRIDE // trunk.stride * settings.training_step

    def make_example(features: ConvFeatures, mask: PseudoMask, seed: tf.Tensor) -> Example:
        maps = tf.ensure_shape(features.maps, [None, None, trunk.feature_dim])
        size = augmentation.sample_scaled_size(tf.shape(maps)[:2], settings.largest_scale, seed)
        offset = augmentation.sample_crop_offset(size, crop_size, seed)

        def transform(values: tf.Tensor, padding_value: int) -> tf.Tensor:
            values = augmentation.flip_randomly(tf.image.resize(values, size, "nearest"), seed)
            return augmentation.crop_with_padding(values, offset, crop_size, padding_value)

        labels = transform(mask.labels[..., None], IGNORE_INDEX)[::label_stride, ::label_stride, 0]
        return Example(transform(maps, trunk.padding_value), labels, seed)

    def make_examples(dataset: tf.data.Dataset, seed: int) -> tf.data.Dataset:
        dataset = repeat_records(dataset).shuffle(_SHUFFLE_BUFFER_IMAGES, seed)
        return augmentation.map_with_seed(dataset, make_example, seed)

    def compute_loss(model: large_fov.LargeFov, batch: Example) -> losses.SummedLoss:
        logits = model(batch.inputs, seed=batch.seed[0], stride=settings.training_step)
        return losses.compute_softmax_loss(batch.targets, logits, class_weights)

    build_model = functools.partial(
        large_fov.LargeFov, trunk.weights, trunk.cut, len(tag_frequencies), trunk.precision, seed
    )
    task_settings = (crop_size, settings.largest_scale, label_stride, class_weights.tolist())
    return TrainingTask(build_model, make_examples, compute_loss, settings.schedule, task_settings)


def create_localization_task(
    trunk: Vgg16Trunk,
    localizer_inputs: LocalizerInputs[Any],
    tag_count: int,
    samples_per_image: int,
    settings: ProposalClassifierSettings,
    seed: int,
) -> TrainingTask[Vgg16Classifier]:
    """Returns sigmoid cross-entropy on each image's sampled proposals.

    Args:
        trunk: Builds the classifier.
        localizer_inputs: Gathers the sampled proposals.
        tag_count: The number of classes.
        samples_per_image: Each image's samples are padded to this number with ignored targets.
        settings: The schedule, whose batch size counts images.
        seed: Of the initial weights.
    """

    def make_example(item: Any, samples: ProposalTargets, seed: tf.Tensor) -> Example:
        padding = [0, samples_per_image - tf.size(samples.indices)]
        targets = tf.cast(samples.targets, tf.int32)
        targets = tf.pad(targets, [padding, [0, 0]], constant_values=losses.IGNORE_TARGET)
        inputs = localizer_inputs.gather(item, tf.pad(samples.indices, [padding]))
        return Example(inputs, tf.ensure_shape(targets, [samples_per_image, tag_count]), seed)

    def compute_loss(model: Vgg16Classifier, batch: Example) -> losses.SummedLoss:
        inputs = tf.reshape(batch.inputs, [-1, *batch.inputs.shape[2:]])
        logits = model.compute_tag_logits(inputs, batch.seed[0])
        return losses.compute_caffe_sigmoid_loss(tf.reshape(batch.targets, [-1, tag_count]), logits)

    return TrainingTask(
        build_model=functools.partial(trunk.build_classifier, tag_count, seed),
        make_examples=lambda dataset, seed: augmentation.map_with_seed(dataset, make_example, seed),
        compute_loss=compute_loss,
        schedule=settings.schedule,
        settings=(tag_count, samples_per_image, settings.outside),
    )

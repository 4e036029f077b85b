"""Fine-tunes the fully convolutional VGG16 on tags, through global max pooling (Oquab et al.)."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from wsseg_tf.config.vgg16 import Vgg16ClassifierSettings
from wsseg_tf.execution.executors import StageFunction
from wsseg_tf.execution.feature_extraction import FeatureExtractor
from wsseg_tf.execution.shards import Shards
from wsseg_tf.methods.common.fc6_features import Fc6Features, FrozenFc6
from wsseg_tf.methods.interface import TagRecord
from wsseg_tf.models.trunk import ConvFeatures
from wsseg_tf.models.vgg16 import INPUT_SIZE, Vgg16Classifier
from wsseg_tf.models.vgg16_trunk import Vgg16Trunk
from wsseg_tf.training.augmentation import (
    crop_with_padding,
    flip_randomly,
    map_with_seed,
    sample_crop_offset,
)
from wsseg_tf.training.losses import SummedLoss, compute_caffe_sigmoid_loss
from wsseg_tf.training.trainer import TrainingTask


class _Example(NamedTuple):
    maps: tf.Tensor
    multi_hot_tags: tf.Tensor
    seed: tf.Tensor


class ClassifierTraining:
    """The inputs and the task of the image classifier.

    Where fc6 is frozen, it trains on stored fc6 windows. Otherwise it trains on the trunk's maps,
    padded to a square, with one random scale per batch.
    """

    def __init__(
        self, trunk: Vgg16Trunk, fc6: FrozenFc6, tag_count: int, settings: Vgg16ClassifierSettings
    ) -> None:
        self._trunk = trunk
        self._tag_count = tag_count
        self._settings = settings
        self._uses_windows = trunk.classifier_cut == "fc6"
        self._window_stage = fc6.create_window_stage(settings)

    def get_stage_functions(self) -> Mapping[str, StageFunction]:
        """Returns the function of the stage that `extract_inputs` may run, by stage id."""
        return {self._window_stage.id: self._window_stage.function}

    def extract_inputs(
        self, extractor: FeatureExtractor, features: Shards[ConvFeatures]
    ) -> Shards[Any]:
        """Returns what the classifier trains on, given the trunk's `features`."""
        if self._uses_windows:
            return extractor.extract(self._window_stage, features.split())
        return features

    def create_task(self, seed: int) -> TrainingTask[Vgg16Classifier]:
        """Returns the task, whose source is pairs of `extract_inputs` and `TagRecord`."""
        settings = self._settings
        make_example = self._make_window_example if self._uses_windows else self._make_map_example
        scales = (settings.smallest_scale, settings.largest_scale)
        return TrainingTask(
            build_model=functools.partial(self._trunk.build_classifier, self._tag_count, seed),
            make_examples=lambda dataset, seed: map_with_seed(dataset, make_example, seed),
            compute_loss=self._compute_loss,
            schedule=settings.schedule,
            settings=(scales, self._tag_count, self._trunk.classifier_cut),
        )

    def _make_window_example(
        self, windows: Fc6Features, tags: TagRecord, seed: tf.Tensor
    ) -> _Example:
        channel_count = self._trunk.weights.count_channels("fc6")
        maps = tf.ensure_shape(windows.activations, [None, channel_count])[None]
        return _Example(maps, tf.ensure_shape(tags.multi_hot, [self._tag_count]), seed)

    def _make_map_example(
        self, features: ConvFeatures, tags: TagRecord, seed: tf.Tensor
    ) -> _Example:
        trunk = self._trunk
        crop_size = trunk.long_side // trunk.stride
        maps = tf.ensure_shape(features.maps, [None, None, trunk.feature_dim])
        offset = sample_crop_offset(tf.shape(maps)[:2], crop_size, seed)
        maps = crop_with_padding(maps, offset, crop_size, trunk.padding_value)
        if trunk.cut == "pixels":
            maps = flip_randomly(maps, seed)
        return _Example(maps, tf.ensure_shape(tags.multi_hot, [self._tag_count]), seed)

    def _compute_loss(self, model: Vgg16Classifier, batch: _Example) -> SummedLoss:
        seed = batch.seed[0]
        maps = batch.maps if self._uses_windows else self._rescale_randomly(batch.maps, seed)
        logits = model.compute_tag_logits(maps, seed)
        return compute_caffe_sigmoid_loss(batch.multi_hot_tags, logits)

    def _rescale_randomly(self, maps: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """The result is never smaller than the receptive window of fc6."""
        settings = self._settings
        scale = tf.random.stateless_uniform(
            [], seed + 2, settings.smallest_scale, settings.largest_scale
        )
        size_in_windows = tf.maximum(self._trunk.long_side / INPUT_SIZE * scale, 1)
        size = tf.cast(self._trunk.crop_size * size_in_windows, tf.int32)
        return tf.image.resize(maps, [size, size])


def freeze_conv_blocks(task: TrainingTask[Vgg16Classifier]) -> TrainingTask[Vgg16Classifier]:
    """Returns the same task, in which only the layers above pool5 are trainable."""

    def build_model() -> Vgg16Classifier:
        model = task.build_model()
        model.blocks.trainable = False
        return model

    settings = (task.settings, "frozen blocks")
    return dataclasses.replace(task, build_model=build_model, settings=settings)

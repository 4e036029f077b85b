"""What Shimoda and Yanai's two methods share: the image classifier and its saliency."""

import dataclasses
from collections.abc import Mapping
from typing import TypeVar

import tensorflow as tf

from wsseg_tf.config.saliency import Layer, SaliencyRecipe
from wsseg_tf.core.progress import track_phase
from wsseg_tf.datasets.images import decode_image
from wsseg_tf.datasets.shards import ImageRecord
from wsseg_tf.execution.executors import StageFunction
from wsseg_tf.execution.feature_extraction import FeatureExtractor
from wsseg_tf.execution.sources import zip_sources
from wsseg_tf.methods.common.fc6_features import FrozenFc6
from wsseg_tf.methods.common.fcn import Fcn
from wsseg_tf.methods.common.image_classifier import ClassifierTraining, freeze_conv_blocks
from wsseg_tf.methods.common.saliency import combine_saliency
from wsseg_tf.methods.common.trunk_features import TrunkFeatures
from wsseg_tf.methods.interface import ExplanationMaps, Method, Panel, TrainingSet
from wsseg_tf.models.trunk import IMAGE_SPEC
from wsseg_tf.models.vgg16_trunk import Vgg16Trunk
from wsseg_tf.ops.normalization import normalize_by_max
from wsseg_tf.ops.tracing import trace
from wsseg_tf.training.trainer import Trainer

_Features = TypeVar("_Features")
# Maps by layer name, in rows by heading.
_LayerMaps = dict[str, dict[str, tf.Tensor]]

# The paper's Figure 3 shows these beside the layers that make up the saliency.
_EARLY_LAYERS: tuple[Layer, ...] = ("pixels", "conv2_1")


class SaliencyMethod(Method[_Features]):
    """The base of `fcn_gbp` and `zoom_out`.

    Gradients need every layer, so stored trunk features serve only to train the classifier.

    Attributes:
        fcn: The whole network, from the image to heatmaps and saliency.
    """

    def __init__(
        self, recipe: SaliencyRecipe, trunk: Vgg16Trunk, tag_count: int, logit_shift: float = 0
    ) -> None:
        """`logit_shift` is what the method adds to the logits of the heatmaps."""
        self.trunk = trunk
        self.fcn = Fcn(trunk, trunk.build_classifier(tag_count, seed=0), recipe.heat_maps)
        self._classifier_settings = recipe.tagger
        self._saliency_settings = recipe.saliency
        self._logit_shift = logit_shift
        self._trunk_features = TrunkFeatures(trunk)
        self._classifier_training = ClassifierTraining(
            trunk, FrozenFc6(trunk), tag_count, recipe.tagger
        )
        self._traced_layer_maps = trace(self._compute_layer_maps, [IMAGE_SPEC])

    def get_stage_functions(self) -> Mapping[str, StageFunction]:
        return {
            **self._trunk_features.get_stage_functions(),
            **self._classifier_training.get_stage_functions(),
        }

    def explain(
        self, record: ImageRecord, features: _Features, captions: Mapping[int, str]
    ) -> ExplanationMaps:
        """Returns the heatmaps, and the rows of the paper's Figure 3."""
        heatmaps, layer_maps = self._traced_layer_maps(decode_image(record.image))
        panels = [Panel(title, heatmaps[label - 1].numpy()) for label, title in captions.items()]
        maps = {"Heat maps": panels}
        for heading, row in layer_maps.items():
            maps[heading] = [Panel(name, values.numpy()) for name, values in row.items()]
        return maps

    def _train_classifier(
        self, data: TrainingSet, extractor: FeatureExtractor, trainer: Trainer
    ) -> str:
        """Section IV-B-1: the layers above pool5, then all. Returns the weights' fingerprint."""
        features = self._trunk_features.extract(extractor)
        source = zip_sources(
            self._classifier_training.extract_inputs(extractor, features), data.tags
        )
        task = self._classifier_training.create_task(trainer.seed)
        classifier = self.fcn.classifier
        second_phase_steps = self._classifier_settings.second_phase_steps
        with track_phase("Training", task.schedule.steps + second_phase_steps, "step"):
            result = trainer.fit(
                "tagger: above pool5", freeze_conv_blocks(task), source, classifier
            )
            if second_phase_steps:
                schedule = task.schedule.model_copy(update={"steps": second_phase_steps})
                task = dataclasses.replace(task, schedule=schedule)
                result = trainer.fit("tagger: all layers", task, source, classifier, result)
        return result.fingerprint

    def _compute_layer_maps(self, image: tf.Tensor) -> tuple[tf.Tensor, _LayerMaps]:
        image = self.fcn.resize_input(image)
        settings = self._saliency_settings
        shown_layers = tuple(dict.fromkeys(_EARLY_LAYERS + settings.layers))
        saliency_rows = {}
        for mode in ("plain", "guided"):
            changes = {"layers": shown_layers, "backpropagation": mode}
            output = self.fcn(image, settings.model_copy(update=changes))
            used_maps = [output.layer_saliency[name] for name in settings.layers]
            saliency_rows[f"Saliency by {mode} backpropagation"] = {
                **output.layer_saliency,
                "combined": combine_saliency(used_maps, settings.alpha),
            }
        activations: dict[str, tf.Tensor] = {}
        for name in shown_layers:
            channel_max = tf.reduce_max(output.activations[name], axis=-1)
            activations[name] = normalize_by_max(tf.cast(channel_max, tf.float32))[0]
        heatmaps = tf.sigmoid(output.heatmap_logits + self._logit_shift)
        return heatmaps, {"Activations": activations, **saliency_rows}

"""The `fcn_gbp` method (Shimoda and Yanai, sections III-C and III-E-2)."""

from collections.abc import Mapping

import numpy as np

from wsseg_tf.config.saliency import FcnGbpRecipe
from wsseg_tf.datasets.shards import ImageRecord
from wsseg_tf.execution.feature_extraction import FeatureExtractor
from wsseg_tf.execution.sources import AbsentSource
from wsseg_tf.methods.common.saliency_method import SaliencyMethod
from wsseg_tf.methods.fcn_gbp.head import FcnGbpHead, ResizedImage
from wsseg_tf.methods.fcn_gbp.objectness import compute_objectness
from wsseg_tf.methods.interface import ExplanationMaps, Panel, TrainingResult, TrainingSet
from wsseg_tf.models.vgg16_trunk import Vgg16Trunk
from wsseg_tf.training.trainer import Trainer


class FcnGbpMethod(SaliencyMethod[ResizedImage]):
    """Trains only the image classifier."""

    def __init__(self, recipe: FcnGbpRecipe, trunk: Vgg16Trunk, tag_count: int) -> None:
        super().__init__(recipe, trunk, tag_count, logit_shift=recipe.fcn_gbp.shift)
        self.head = FcnGbpHead(self.fcn, recipe)
        self.encoder = self.head
        self._settings = recipe.fcn_gbp

    def train(
        self, data: TrainingSet, extractor: FeatureExtractor, trainer: Trainer
    ) -> TrainingResult[ResizedImage]:
        self._train_classifier(data, extractor, trainer)
        return TrainingResult(AbsentSource(data.images.sizes))

    def explain(
        self, record: ImageRecord, features: ResizedImage, captions: Mapping[int, str]
    ) -> ExplanationMaps:
        """Adds the proposal prior, if the recipe uses it."""
        maps = super().explain(record, features, captions)
        if self._settings.prior == "proposals":
            objectness = compute_objectness(np.asarray(features.image), self._settings.proposals)
            maps["The prior that replaces saliency"] = [Panel("objectness", objectness)]
        return maps

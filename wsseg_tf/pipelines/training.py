"""The training pipeline: features, the method, pseudo-masks, validation and the run directory."""

from pathlib import Path
from typing import Any

import numpy as np

from wsseg_tf.artifacts.cache import get_feature_store, get_weights_directory
from wsseg_tf.artifacts.run_directory import RunDirectory
from wsseg_tf.config.base import Recipe
from wsseg_tf.config.migrations import serialize_for_fingerprint
from wsseg_tf.core.fingerprints import compute_fingerprint
from wsseg_tf.core.progress import mute_progress, track_phase
from wsseg_tf.datasets.labels import encode_multi_hot
from wsseg_tf.datasets.shards import ImageRecord, ImageShards, MaskRecord, MaskShards
from wsseg_tf.execution.cluster import Cluster
from wsseg_tf.execution.feature_extraction import FeatureExtractor
from wsseg_tf.execution.shards import Shards
from wsseg_tf.execution.sources import AbsentSource, Source, read_all
from wsseg_tf.execution.stage import Stage
from wsseg_tf.methods.feedback.method import FeedbackMethod
from wsseg_tf.methods.interface import TagRecord, TrainingResult, TrainingSet
from wsseg_tf.metrics.evaluation_dataset import EvaluationDataset
from wsseg_tf.metrics.iou import Scores
from wsseg_tf.models.precision import PRECISIONS
from wsseg_tf.models.pretrained import locate_checkpoint
from wsseg_tf.pipelines import mask_stages
from wsseg_tf.pipelines.evaluation import predict_from_store
from wsseg_tf.pipelines.model import build_model
from wsseg_tf.pipelines.replicas import create_model_executor
from wsseg_tf.pipelines.round_validation import RoundValidator
from wsseg_tf.pipelines.run_outputs import write_run_outputs
from wsseg_tf.pipelines.training_inputs import TrainingInputs
from wsseg_tf.training.trainer import Trainer


class TrainingPipeline:
    """The steps of one training. Each is made of stages, so it resumes and reuses earlier work.

    Call the steps inside `store.open()`.

    Attributes:
        model: Its head is untrained until `fit` returns.
        store: The feature store.
    """

    def __init__(
        self, inputs: TrainingInputs, recipe: Recipe, work_directory: Path, cluster: Cluster
    ) -> None:
        """Builds the networks, and downloads the trunk's weights if necessary.

        Args:
            inputs: The validated data.
            recipe: Every setting.
            work_directory: Where the stages store their results: a local path or a URL.
            cluster: The devices, workers and Beam options.
        """
        self.store = get_feature_store()
        checkpoint_directory = locate_checkpoint(recipe.trunk, get_weights_directory())
        self.model = build_model(recipe, inputs.dataset.classes, checkpoint_directory)
        self._dataset = inputs.dataset
        self._validation = inputs.validation
        self._annotated_masks = None
        if inputs.annotated_masks is not None:
            self._annotated_masks = MaskShards(inputs.dataset.images, inputs.annotated_masks)
        self._work_directory = work_directory
        self._cluster = cluster
        self._executor = create_model_executor(self.model, cluster, work_directory)

    def compute_fingerprints(self) -> list[str]:
        """Returns the hash of all inputs, which `run.json` stores. No release may change it.

        It is followed by the hashes that the same inputs have on other machines, if the recipe
        leaves the precision to the machine.
        """
        images = self._dataset.images
        recipe = self.model.recipe
        trunk = self.model.method.trunk
        input_files = self.model.method.fingerprint_input_files(images)
        shard_fingerprints = [images.fingerprints, *input_files]
        if self._annotated_masks is not None:
            shard_fingerprints.append(self._annotated_masks.fingerprints)
        precisions = [trunk.precision]
        if recipe.trunk.precision == "auto":
            precisions += [precision for precision in PRECISIONS if precision != trunk.precision]
        return [
            compute_fingerprint(
                (self._dataset.classes, shard_fingerprints),
                serialize_for_fingerprint(recipe),
                trunk.compute_fingerprint(precision),
                self._validation and self._validation.fingerprint,
            )
            for precision in precisions
        ]

    def fit(self, log_directory: Path, score_rounds: bool = False) -> TrainingResult[Any]:
        """Trains the head.

        Args:
            log_directory: Where TensorBoard summaries are written.
            score_rounds: Add the validation scores to each round's metrics.
        """
        method = self.model.method
        if score_rounds and self._validation and isinstance(method, FeedbackMethod):
            extractor = self._create_extractor(self._validation.images)
            method.round_callback = RoundValidator(
                self.model, method, self._validation, extractor, self._work_directory
            )
        trainer = Trainer(
            self._work_directory, log_directory, self.model.recipe.seed, self._cluster
        )
        extractor = self._create_extractor(self._dataset.images)
        return method.train(self._build_training_set(), extractor, trainer)

    def predict_pseudo_masks(
        self, result: TrainingResult[Any]
    ) -> Shards[mask_stages.PseudoMaskRecord]:
        """Returns a mask of each training image, limited to its tags. `result` is from `fit`."""
        images = self._dataset.images
        sources = (images, result.features, self._store_annotated_masks())
        with track_phase("Predicting pseudo-masks", sum(images.sizes)):
            return mask_stages.PSEUDO_MASKS.map(
                self.model, self._work_directory, self._executor, *sources
            )

    def validate(self, dataset: EvaluationDataset) -> Scores:
        """Returns the trained model's scores on `dataset`, whose tags are not used."""
        extractor = self._create_extractor(dataset.images)
        masks = predict_from_store(mask_stages.MASKS, self.model, extractor, self._work_directory)
        with mute_progress():
            return dataset.score(self.model.classes, read_all(masks))

    def _create_extractor(self, images: ImageShards) -> FeatureExtractor:
        return FeatureExtractor(self.store, images, self._executor)

    def _build_training_set(self) -> TrainingSet:
        images = self._dataset.images
        tag_count = self._dataset.tag_count

        def encode_tags(record: ImageRecord) -> TagRecord:
            return TagRecord(record.tags, encode_multi_hot(record.tags, tag_count))

        tags = Stage(self._work_directory, "tags", TagRecord, tag_count).map(encode_tags, images)
        tag_matrix = np.array([record.multi_hot for record in read_all(tags)], bool)
        return TrainingSet(images, tags, tag_matrix, self._store_annotated_masks())

    def _store_annotated_masks(self) -> Source[MaskRecord | None]:
        """Several stages read them, so they are decoded and remapped only once."""
        if self._annotated_masks is None:
            return AbsentSource(self._dataset.images.sizes)
        stage = Stage(self._work_directory, "annotated masks", MaskRecord)
        return stage.map(lambda record: record, self._annotated_masks)


def train_run(
    inputs: TrainingInputs,
    recipe: Recipe,
    directory: RunDirectory,
    *,
    cluster: Cluster,
    work_directory: Path,
    score_rounds: bool,
    overwrite: bool,
) -> None:
    """Fills a run directory, unless it holds this run already. The chief must have locked it.

    `api.training.train` describes the arguments.
    """
    workers = cluster.workers
    pipeline = TrainingPipeline(inputs, recipe, work_directory, cluster)
    fingerprint, *equivalent_fingerprints = pipeline.compute_fingerprints()
    if not overwrite and directory.is_finished(fingerprint, *equivalent_fingerprints):
        directory.delete_work_directory()  # The last command may have been killed during cleanup.
        pipeline.store.evict_entries()
        return
    if workers.is_chief:
        directory.check_replaceable([image.name for image in inputs.dataset.images.images])
        directory.create_work_directory()
    workers.wait_for_all()

    with pipeline.store.open():
        result = pipeline.fit(directory.log_directory, score_rounds)
        pseudo_masks = pipeline.predict_pseudo_masks(result)
        scores = pipeline.validate(inputs.validation) if inputs.validation else None
        workers.wait_for_all()
        if workers.is_chief:
            with directory.stage_outputs() as staging, mute_progress():
                write_run_outputs(
                    staging,
                    fingerprint,
                    pipeline.model,
                    inputs,
                    pseudo_masks,
                    result.rounds,
                    scores,
                )

"""Shows that each network of a DeepLab recipe can overfit one small batch.

Usage: python -m tools.overfit --voc=VOC_ROOT --split=tune --recipe=feedback_paper

It uses the recipe's own examples, losses and optimizers, at their initial learning rates. The
targets come from the ground truth, so that only the networks are tested.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

from tools.command_line import define_integer, define_text, run_tool
from tools.markdown import print_header, print_row
from wsseg_tf import DataSource, RecipeError
from wsseg_tf.artifacts.cache import get_weights_directory
from wsseg_tf.cli import options
from wsseg_tf.cli.parsing import define_string
from wsseg_tf.config.base import SelectionSettings
from wsseg_tf.config.loading import load_recipe
from wsseg_tf.config.vgg16 import DeepLabFeedbackRecipe
from wsseg_tf.core.records import Record
from wsseg_tf.datasets.images import decode_image
from wsseg_tf.datasets.labels import encode_multi_hot, find_present_labels
from wsseg_tf.datasets.shards import ImageRecord
from wsseg_tf.execution.cluster import Cluster
from wsseg_tf.execution.shards import Shards, write_records
from wsseg_tf.execution.sources import Source, zip_sources
from wsseg_tf.methods.common.fc6_features import FrozenFc6
from wsseg_tf.methods.common.image_classifier import ClassifierTraining
from wsseg_tf.methods.feedback import selection
from wsseg_tf.methods.feedback.deeplab import tasks
from wsseg_tf.methods.feedback.deeplab.localizer_inputs import CropInputs
from wsseg_tf.methods.feedback.deeplab.proposal_sources import ProposalSource
from wsseg_tf.methods.feedback.records import ProposalTargets, PseudoMask
from wsseg_tf.methods.interface import TagRecord
from wsseg_tf.metrics.evaluation_dataset import EvaluationDataset
from wsseg_tf.models.pretrained import locate_checkpoint
from wsseg_tf.models.trunk import ConvFeatures
from wsseg_tf.models.vgg16_trunk import Vgg16Trunk
from wsseg_tf.ops.proposals import Proposals
from wsseg_tf.training.input_pipeline import stream_records
from wsseg_tf.training.loop import run_training_loop
from wsseg_tf.training.optimizers import build_optimizer
from wsseg_tf.training.trainer import TrainingTask

_IMAGE_COUNT = 2
_SAMPLES_PER_IMAGE = 4
_REPORTED_INTERVAL_COUNT = 5
_SEED = 0

_Experiment = tuple[TrainingTask[Any], Source[Any]]


def build_experiments(
    recipe: DeepLabFeedbackRecipe, dataset: EvaluationDataset, directory: Path
) -> dict[str, _Experiment]:
    """Sets up the training of each network on the first images of a dataset.

    Args:
        recipe: The networks and their schedules. Its fc6 must not be frozen.
        dataset: The images and their ground truth.
        directory: Where the records to train on are written.

    Returns:
        The task and its records, by network.
    """
    settings = recipe.feedback
    tag_count = len(dataset.ground_truth.classes) - 1
    trunk = Vgg16Trunk(locate_checkpoint(recipe.trunk, get_weights_directory()), recipe.trunk)
    proposal_source = ProposalSource(settings.proposals)
    selection_settings = settings.selection.model_copy(update={"batch": _SAMPLES_PER_IMAGE})

    features = []
    tags = []
    masks = []
    proposals = []
    targets = []
    for image in dataset.images.images[:_IMAGE_COUNT]:
        content = image.read()
        labels = dataset.ground_truth.masks[image.name]()
        indices = [label for label in find_present_labels(labels) if label != 0]
        tag_record = TagRecord(indices, encode_multi_hot(indices, tag_count))
        boxed = proposal_source.generate(ImageRecord(image.name, content, indices))
        features.append(ConvFeatures(np.asarray(trunk.encode(decode_image(content)).maps)))
        tags.append(tag_record)
        masks.append(PseudoMask(labels, repeat_count=1))
        proposals.append(boxed)
        targets.append(_select_targets(boxed.proposals, labels, tag_record, selection_settings))

    classifier_training = ClassifierTraining(trunk, FrozenFc6(trunk), tag_count, settings.tagger)
    segmentation_task = tasks.create_segmentation_task(
        trunk, np.ones(tag_count), settings.segmentation, _SEED
    )
    crop_inputs = CropInputs(trunk, settings.localization.outside)
    localization_task = tasks.create_localization_task(
        trunk, crop_inputs, tag_count, _SAMPLES_PER_IMAGE, settings.localization, _SEED
    )
    feature_shards = _write_shard(directory, features)
    localizer_inputs = zip_sources(feature_shards, _write_shard(directory, proposals))
    return {
        "Image classifier": (
            classifier_training.create_task(_SEED),
            zip_sources(feature_shards, _write_shard(directory, tags)),
        ),
        "LargeFOV": (
            segmentation_task,
            zip_sources(feature_shards, _write_shard(directory, masks)),
        ),
        "Proposal classifier": (
            localization_task,
            zip_sources(localizer_inputs, _write_shard(directory, targets)),
        ),
    }


def train_on_one_batch(task: TrainingTask[Any], source: Source[Any], count: int) -> list[float]:
    """Takes `count` gradient steps on the first batch of `source`, and returns each step's loss."""
    examples = task.make_examples(stream_records(source, _SEED), _SEED)
    batches = examples.batch(_IMAGE_COUNT).take(1).cache().repeat(count)
    strategy = Cluster().strategy
    with strategy.scope():
        model = task.build_model()
        optimizer = build_optimizer(task.schedule)
    return list(run_training_loop(model, task.compute_loss, batches, optimizer, strategy))


def _select_targets(
    proposals: Proposals, labels: np.ndarray, tags: TagRecord, settings: SelectionSettings
) -> ProposalTargets:
    """Runs sample selection with the ground truth `labels` as the segmentation."""
    class_maps = np.array([labels == tag for tag in tags.indices], np.float32)
    scores = np.ones((len(tags.indices), len(proposals.members)))
    sample_types = selection.label_proposals(proposals, scores, class_maps, settings)
    indices = selection.sample_proposals(sample_types, settings, np.random.default_rng(_SEED))
    targets = selection.build_targets(sample_types[:, indices], tags.indices, len(tags.multi_hot))
    return ProposalTargets(indices, targets)


def _write_shard(directory: Path, records: Sequence[Record]) -> Shards[Record]:
    record_type = type(records[0])
    path = directory / f"{record_type.__name__}.tfrecord"
    write_records(path, records)
    return Shards(record_type, [[path]], [len(records)])


def define_flags(values: flags.FlagValues) -> None:
    """Adds the tool's flags to `values`."""
    define_string(values, "voc", "A VOC root.", required=True)
    define_string(values, "split", "Its split.")
    define_text(values, "recipe", "feedback_paper", "A recipe's name, or a TOML file.")
    define_integer(values, "steps", 20, "The number of gradient steps of each network.")
    options.define_settings_flag(values, "Override a setting of the recipe")


def main(values: flags.FlagValues) -> None:
    """Prints a table with the loss curve of each network."""
    recipe = load_recipe(values.recipe, options.parse_settings(values))
    if not isinstance(recipe, DeepLabFeedbackRecipe) or recipe.trunk.cut == "fc6":
        raise RecipeError("The recipe must have feedback.architecture = deeplab, and train fc6.")
    dataset = EvaluationDataset.read(DataSource(values.voc, values.split))
    reported_steps = range(0, values.steps + 1, max(values.steps // _REPORTED_INTERVAL_COUNT, 1))
    print_header("Network", "Learning rate", *(f"Loss at step {step}" for step in reported_steps))
    with tempfile.TemporaryDirectory() as directory:
        for name, (task, source) in build_experiments(recipe, dataset, Path(directory)).items():
            losses = train_on_one_batch(task, source, values.steps + 1)
            cells = [f"{losses[step]:.3f}" for step in reported_steps]
            print_row(name, f"{task.schedule.learning_rate:g}", *cells)


if __name__ == "__main__":
    run_tool(__doc__, define_flags, main)

"""Scores a recipe on small datasets with other class lists, to detect settings that overfit VOC.

Usage: python -m tools.other_classes --tagged=DIR --voc=VOC_ROOT --work=DIR
"""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from absl import flags

from tools.command_line import define_list, define_text, run_tool
from tools.markdown import print_header, print_row
from tools.trials import ABLATIONS, TrialRunner, define_trial_flags
from wsseg_tf import DataSource
from wsseg_tf.cli.process import configure_process
from wsseg_tf.datasets.classes import BACKGROUND
from wsseg_tf.datasets.labels import build_label_table, find_present_labels
from wsseg_tf.datasets.records import MaskReader, MaskSet, RawDataset
from wsseg_tf.datasets.shards import ImageShards
from wsseg_tf.datasets.synthetic.dataset import write_demo_datasets
from wsseg_tf.datasets.validation import TaggedDataset, validate_dataset
from wsseg_tf.metrics.evaluation_dataset import EvaluationDataset


@dataclasses.dataclass(frozen=True)
class ClassSubset:
    """A dataset that is derived from VOC by merging some classes and dropping the others.

    Attributes:
        image_count: The maximum number of training images.
        classes: The VOC classes that each new class merges. All others become background.
        requires_tag: Exclude images without any of `classes` from training and validation.
    """

    image_count: int
    classes: Mapping[str, Sequence[str]]
    requires_tag: bool = False

    def derive_training_set(self, dataset: TaggedDataset) -> TaggedDataset:
        """Returns a sample of `dataset`, tagged with the new classes."""
        images = []
        for image in dataset.images.images:
            tags = {self._get_new_class(tag) for tag in image.file.tags} - {BACKGROUND}
            if tags or not self.requires_tag:
                images.append(dataclasses.replace(image.file, tags=tuple(sorted(tags))))
        return validate_dataset(RawDataset(tuple(images[: self.image_count])), skip_bad=False)

    def derive_validation_set(self, dataset: EvaluationDataset) -> EvaluationDataset:
        """Returns `dataset` with its ground truth in the new classes."""
        classes = (BACKGROUND, *self.classes)
        merged_names = [self._get_new_class(name) for name in dataset.ground_truth.classes]
        label_table = build_label_table(merged_names, classes)
        readers: dict[str, MaskReader] = {}
        for name, read_mask in dataset.ground_truth.masks.items():
            labels = label_table[read_mask()]
            has_foreground = any(label != 0 for label in find_present_labels(labels))
            if has_foreground or not self.requires_tag:
                readers[name] = functools.partial(np.copy, labels)
        images = ImageShards.partition(i for i in dataset.images.images if i.name in readers)
        return dataclasses.replace(dataset, images=images, ground_truth=MaskSet(classes, readers))

    def _get_new_class(self, voc_class: str) -> str:
        for name, voc_classes in self.classes.items():
            if voc_class in voc_classes:
                return name
        return BACKGROUND


def _keep_classes(*names: str) -> dict[str, Sequence[str]]:
    return {name: [name] for name in names}


_SUPERCATEGORIES = {
    "animal": ["bird", "cat", "cow", "dog", "horse", "sheep"],
    "furniture": ["chair", "diningtable", "sofa"],
    "vehicle": ["aeroplane", "bicycle", "boat", "bus", "car", "motorbike", "train"],
}
_SUBSETS = {
    "Animal, furniture, vehicle": ClassSubset(300, _SUPERCATEGORIES),
    "Person, or no tag": ClassSubset(200, _keep_classes("person")),
    "Cat, dog": ClassSubset(100, _keep_classes("cat", "dog"), requires_tag=True),
    "Boat, bus, train": ClassSubset(90, _keep_classes("boat", "bus", "train"), requires_tag=True),
    "Bottle, plant, monitor": ClassSubset(
        150, _keep_classes("bottle", "pottedplant", "tvmonitor"), requires_tag=True
    ),
    "Bird, in every image": ClassSubset(40, _keep_classes("bird"), requires_tag=True),
}


def generate_datasets(
    tagged_source: DataSource, voc_source: DataSource, scene_directory: Path
) -> Iterator[tuple[str, TaggedDataset, EvaluationDataset]]:
    """Yields the title, the training set and the validation set of each experiment.

    Args:
        tagged_source: Training images with VOC's tags.
        voc_source: Validation images with VOC's masks.
        scene_directory: Where the demo's synthetic scenes are written.
    """
    dataset = validate_dataset(tagged_source.read(), skip_bad=False)
    validation = EvaluationDataset.read(voc_source)
    train_directory, val_directory = write_demo_datasets(scene_directory)
    scenes = validate_dataset(DataSource(train_directory).read(), skip_bad=False)
    yield "The demo's scenes", scenes, EvaluationDataset.read(DataSource(val_directory))
    for title, subset in _SUBSETS.items():
        yield title, subset.derive_training_set(dataset), subset.derive_validation_set(validation)


def define_flags(values: flags.FlagValues) -> None:
    """Adds the tool's flags to `values`."""
    define_trial_flags(values)
    define_text(values, "split", "val", "The validation split.")
    help_text = f"The components to ablate in turn, of: {', '.join(ABLATIONS)}."
    define_list(values, "without", [], help_text, ABLATIONS)


def main(values: flags.FlagValues) -> None:
    """Prints a table of mIoU with one row per class list."""
    configure_process()
    runner = TrialRunner.from_flags(values)
    variants = [{}, *(ABLATIONS[component] for component in values.without)]
    ablation_titles = [f"Without {component}" for component in values.without]
    print_header("Classes", "Training images", "Validation images", "mIoU", *ablation_titles)
    datasets = generate_datasets(
        DataSource(values.tagged),
        DataSource(values.voc, values.split),
        runner.work_directory / "scenes",
    )
    for title, dataset, validation in datasets:
        scores = [runner.score_variant(dataset, validation, overrides) for overrides in variants]
        image_counts = (sum(dataset.images.sizes), sum(validation.images.sizes))
        print_row(title, *image_counts, *(f"{score.miou:.1f}" for score in scores))


if __name__ == "__main__":
    run_tool(__doc__, define_flags, main)

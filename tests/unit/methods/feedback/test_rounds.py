"""The round loop, with fake networks."""

import dataclasses

import numpy as np
import pytest

from tests.support.progress import ProgressRecorder
from tests.support.proposals import make_strip_proposals
from tests.support.stages import ListSource, store_shards
from wsseg_tf.config.loading import load_recipe
from wsseg_tf.core.errors import RecipeError
from wsseg_tf.core.fingerprints import compute_fingerprint
from wsseg_tf.core.progress import report_progress, track_phase, update_progress
from wsseg_tf.datasets.classes import IGNORE_INDEX
from wsseg_tf.datasets.masks import encode_mask
from wsseg_tf.datasets.shards import MaskRecord
from wsseg_tf.execution.sources import AbsentSource, read_all
from wsseg_tf.methods.feedback.architecture import StepCounts
from wsseg_tf.methods.feedback.components import CachedFunction, FeedbackComponents
from wsseg_tf.methods.feedback.rounds import FeedbackRounds, count_training_steps
from wsseg_tf.methods.interface import TagRecord, TrainingSet

SETTINGS = load_recipe("feedback_paper").feedback
STEP_COUNTS = StepCounts(initialization=1000, segmentation=100, localization=10)
# The first image has an object in its first three pixels, and the second has no tag.
TAGS = [TagRecord([2], np.float32([0, 1])), TagRecord([], np.float32([0, 0]))]
NO_INPUTS = AbsentSource([len(TAGS)])


@dataclasses.dataclass
class FakeBranch:
    """Reports `step_count` steps per training, and records its targets by stage id."""

    scorer: CachedFunction
    step_count: int
    targets: dict = dataclasses.field(default_factory=dict)

    def train(self, stage_id, targets):
        self.targets[stage_id] = list(read_all(targets))
        update_progress(self.step_count)
        return self.scorer.extend_settings(compute_fingerprint(targets.fingerprints)), 0.5


def create_constant_scorer(values):
    def repeat_per_tag(_, tags):
        return np.repeat(np.float32([values]), len(tags.indices), axis=0)

    return CachedFunction(repeat_per_tag, NO_INPUTS, values)


def create_rounds(directory, annotated_masks=NO_INPUTS, **changes):
    localizer = create_constant_scorer([0.9, 0, 0, 0, 0])
    segmenter = create_constant_scorer([[1, 1, 1, 0, 0, 0]])
    components = FeedbackComponents(
        proposals=store_shards(directory, [make_strip_proposals()] * len(TAGS)),
        initial_scorer=localizer,
        initial_maps=NO_INPUTS,
        seed_refiner=CachedFunction(lambda _, seeds: seeds, NO_INPUTS),
        segmentation=FakeBranch(segmenter, STEP_COUNTS.segmentation),
        localization=FakeBranch(localizer, STEP_COUNTS.localization),
    )
    tag_matrix = np.array([tags.multi_hot for tags in TAGS], bool)
    data = TrainingSet(None, store_shards(directory, TAGS), tag_matrix, annotated_masks)
    return FeedbackRounds(components, data, SETTINGS.model_copy(update=changes), 0, directory)


def get_initial_pseudo_masks(rounds):
    masks = rounds.components.segmentation.targets["round 0: segmentation"]
    return [(mask.labels.tolist(), mask.repeat_count) for mask in masks]


@pytest.mark.parametrize("round_count", [0, 1, 3])
@pytest.mark.parametrize("branches", ["both", "localization"])
def test_count_training_steps_equals_the_reported_progress(tmp_path, branches, round_count):
    rounds = create_rounds(tmp_path, branches=branches, rounds=round_count)
    total = count_training_steps(rounds.settings, STEP_COUNTS, image_count=len(TAGS))
    for _ in range(2):  # The second run reuses every stage.
        recorder = ProgressRecorder()
        with report_progress(recorder), track_phase("Training", total):
            update_progress(STEP_COUNTS.initialization)
            rounds.run()
        recorder.assert_complete()


@pytest.mark.parametrize(("branches", "expected"), [("both", [0, 1, 2]), ("localization", [2])])
def test_single_branch_trains_the_segmentation_only_in_the_last_round(tmp_path, branches, expected):
    rounds = create_rounds(tmp_path, branches=branches, rounds=2)
    history = rounds.run(lambda index, is_trained: {"index": index, "is_trained": is_trained})
    components = rounds.components
    assert list(components.segmentation.targets) == [f"round {i}: segmentation" for i in expected]
    assert list(components.localization.targets) == [f"round {i}: localization" for i in (1, 2)]
    assert [metrics["index"] for metrics in history if metrics["is_trained"]] == expected


def test_metrics_are_means_over_all_images(tmp_path):
    rounds = create_rounds(tmp_path, rounds=1)
    initial_metrics = {"object share": 0.25, "unlabelled share": 0, "segmentation loss": 0.5}
    feedback_metrics = {
        "positives a photo": 0.5,
        "hard negatives a photo": 0,
        "localization loss": 0.5,
    }
    assert rounds.run() == [initial_metrics, initial_metrics | feedback_metrics]


def test_annotated_mask_overrides_the_pseudo_mask_and_oversamples_its_image(tmp_path):
    rounds = create_rounds(tmp_path, rounds=0, given_mask_weight=3)
    rounds.run()
    assert get_initial_pseudo_masks(rounds) == [([[2, 2, 2, 0, 0, 0]], 1), ([[0] * 6], 1)]

    annotated_mask = encode_mask(np.uint8([[0, *[IGNORE_INDEX] * 4, 2]]))
    annotated_masks = ListSource([MaskRecord("a.png", annotated_mask), MaskRecord("b.png", b"")])
    rounds = create_rounds(tmp_path, annotated_masks, rounds=0, given_mask_weight=3)
    rounds.run()
    assert get_initial_pseudo_masks(rounds) == [([[0, 2, 2, 0, 0, 2]], 3), ([[0] * 6], 1)]


def test_thresholds_that_select_no_proposal_are_an_error(tmp_path, monkeypatch):
    # An image without tags always gives negatives.
    monkeypatch.setitem(globals(), "TAGS", [TAGS[0]] * 2)
    thresholds = {"eta1": 1, "eta2": -1}
    selection = SETTINGS.selection.model_copy(update=thresholds)
    with pytest.raises(RecipeError, match=r"feedback\.selection"):
        create_rounds(tmp_path, rounds=1, selection=selection).run()


def test_changed_aggregation_settings_do_not_reuse_pseudo_masks(tmp_path):
    create_rounds(tmp_path, rounds=0).run()
    aggregation = SETTINGS.aggregation.model_copy(update={"least_score": 0.95})
    rounds = create_rounds(tmp_path, rounds=0, aggregation=aggregation)
    rounds.run()
    assert get_initial_pseudo_masks(rounds) == [([[0] * 6], 1)] * 2

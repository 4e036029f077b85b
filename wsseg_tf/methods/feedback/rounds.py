"""Augmented feedback (Qi et al., Algorithm 2): two branches alternately supervise each other."""

import dataclasses
import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from wsseg_tf.config.base import FeedbackSettings
from wsseg_tf.core.errors import RecipeError
from wsseg_tf.datasets.classes import IGNORE_INDEX
from wsseg_tf.datasets.masks import decode_palette_png
from wsseg_tf.datasets.shards import MaskRecord
from wsseg_tf.execution.shards import Shards
from wsseg_tf.execution.sources import AbsentSource, Source, read_all, zip_sources
from wsseg_tf.execution.stage import Stage
from wsseg_tf.methods.feedback import aggregation, selection
from wsseg_tf.methods.feedback.annotated_masks import apply_annotated_mask
from wsseg_tf.methods.feedback.architecture import StepCounts
from wsseg_tf.methods.feedback.components import CachedFunction, FeedbackComponents, Scorer
from wsseg_tf.methods.feedback.records import (
    ProposalScores,
    ProposalTargets,
    PseudoMask,
    ScoreMaps,
    Selection,
)
from wsseg_tf.methods.interface import TagRecord, TrainingSet
from wsseg_tf.ops.proposals import Proposals

RoundMetrics = dict[str, float]
# Takes a round's index and whether it trained the segmentation, and returns further metrics.
RoundCallback = Callable[[int, bool], RoundMetrics]
_ScoredProposals = tuple[Proposals, ProposalScores]

_logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class FeedbackRounds:
    """The round loop. Its stages store their results in `work_directory`."""

    components: FeedbackComponents
    data: TrainingSet
    settings: FeedbackSettings
    seed: int
    work_directory: Path

    def run(self, callback: RoundCallback | None = None) -> list[RoundMetrics]:
        """Trains both branches.

        Round 0 trains the segmentation on the initial scores, which is the paper's classification
        baseline. Round n follows n trainings of the localizer. In the single-branch baseline the
        localizer's own maps select its samples, and only the last round trains the segmentation.

        Args:
            callback: Is called after each round.

        Returns:
            The metrics of each round.
        """
        components = self.components
        uses_both_branches = self.settings.branches == "both"
        scored_proposals = self._score_proposals("round 0", components.initial_scorer)
        score_maps = components.initial_maps
        segmenter: Scorer | None = None
        history = []
        for index in range(self.settings.rounds + 1):
            name = f"round {index}"
            metrics: RoundMetrics = {}
            if index > 0:
                samples = self._select_samples(name, segmenter, scored_proposals)
                targets = samples.view(ProposalTargets)
                _check_has_samples(targets)
                localizer, loss = components.localization.train(f"{name}: localization", targets)
                scored_proposals = self._score_proposals(name, localizer)
                score_maps = samples.view(ScoreMaps) if segmenter else AbsentSource(samples.sizes)
                metrics = {**_summarize_samples(samples), "localization loss": loss}
            trains_segmentation = uses_both_branches or index == self.settings.rounds
            if trains_segmentation:
                masks = self._aggregate_proposals(name, scored_proposals, score_maps)
                segmenter, loss = components.segmentation.train(f"{name}: segmentation", masks)
                metrics = {**_summarize_masks(masks), "segmentation loss": loss, **metrics}
            if callback:
                metrics |= callback(index, trains_segmentation)
            summary = ", ".join(f"{key} {value:.3g}" for key, value in metrics.items())
            _logger.info("Round %d: %s", index, summary)
            history.append(metrics)
        return history

    def _score_proposals(self, round_name: str, scorer: Scorer) -> Source[_ScoredProposals]:
        def score_image(item: Any, tags: TagRecord, proposals: Proposals) -> ProposalScores:
            if not tags.indices:
                return ProposalScores(np.zeros((0, len(proposals.members)), np.float32))
            return ProposalScores(scorer.function(item, tags).astype(np.float32))

        stage = Stage(self.work_directory, f"{round_name}: scores", ProposalScores, scorer.settings)
        scores = stage.map(score_image, scorer.inputs, self.data.tags, self.components.proposals)
        return zip_sources(self.components.proposals, scores)

    def _aggregate_proposals(
        self,
        round_name: str,
        scored_proposals: Source[_ScoredProposals],
        score_maps: Source[ScoreMaps | None],
    ) -> Shards[PseudoMask]:
        """Section 4.1. Annotated masks override the result, and their images are oversampled."""
        refiner = self.components.seed_refiner
        annotated_repeat_count = self.settings.given_mask_weight

        def make_pseudo_mask(
            scored: _ScoredProposals,
            maps: ScoreMaps | None,
            refiner_input: Any,
            supervision: tuple[TagRecord, MaskRecord | None],
        ) -> PseudoMask:
            tags, annotation = supervision
            proposals, _ = scored
            labels = np.zeros(proposals.superpixels.shape, np.uint8)
            if tags.indices:
                fused_maps = self._fuse_maps(scored, maps)
                trimaps = refiner.function(refiner_input, aggregation.find_seeds(fused_maps))
                labels = aggregation.merge_trimaps(trimaps, fused_maps, tags.indices)
            if annotation is None or not annotation.mask:
                return PseudoMask(labels, repeat_count=1)
            labels = apply_annotated_mask(labels, decode_palette_png(annotation.mask))
            return PseudoMask(labels, annotated_repeat_count)

        settings = (self.settings.aggregation, refiner.settings, annotated_repeat_count)
        stage = Stage(self.work_directory, f"{round_name}: aggregation", PseudoMask, settings)
        supervision = zip_sources(self.data.tags, self.data.annotated_masks)
        return stage.map(
            make_pseudo_mask, scored_proposals, score_maps, refiner.inputs, supervision
        )

    def _select_samples(
        self, round_name: str, segmenter: Scorer | None, scored_proposals: Source[_ScoredProposals]
    ) -> Shards[Selection]:
        """Section 4.2. Without a `segmenter`, the proposals' own accumulated scores are used."""
        settings = self.settings.selection
        map_scorer = segmenter or CachedFunction(
            lambda scored, _: self._fuse_maps(scored, None),
            scored_proposals,
            self.settings.aggregation,
        )

        def select_proposals(item: Any, tags: TagRecord, scored: _ScoredProposals) -> Selection:
            proposals, (scores,) = scored
            score_maps = map_scorer.function(item, tags)
            sample_types = selection.label_proposals(proposals, scores, score_maps, settings)
            rng = np.random.default_rng([self.seed, zlib.crc32(scores.tobytes())])
            indices = selection.sample_proposals(sample_types, settings, rng)
            tag_count = len(tags.multi_hot)
            return Selection(
                indices=indices,
                targets=selection.build_targets(sample_types[:, indices], tags.indices, tag_count),
                score_maps=score_maps if segmenter else score_maps[:0],
                type_counts=np.bincount(sample_types.ravel(), minlength=len(selection.SampleType)),
            )

        stage_settings = (settings, map_scorer.settings, self.seed)
        stage = Stage(self.work_directory, f"{round_name}: selection", Selection, stage_settings)
        return stage.map(select_proposals, map_scorer.inputs, self.data.tags, scored_proposals)

    def _fuse_maps(self, scored: _ScoredProposals, maps: ScoreMaps | None) -> np.ndarray:
        proposals, (scores,) = scored
        segmentation_maps = None if maps is None else maps.score_maps
        settings = self.settings.aggregation
        return aggregation.aggregate_scores(proposals, scores, segmentation_maps, settings)


def count_training_steps(settings: FeedbackSettings, counts: StepCounts, image_count: int) -> int:
    """Returns the total progress of `Architecture.build_components` and `FeedbackRounds.run`."""
    segmentation_count = settings.rounds + 1 if settings.branches == "both" else 1
    # Each per-image stage counts its images: scoring, selection and aggregation.
    initialization = counts.initialization + image_count
    localization = counts.localization + 2 * image_count
    segmentation = counts.segmentation + image_count
    return initialization + settings.rounds * localization + segmentation_count * segmentation


def _check_has_samples(targets: Shards[ProposalTargets]) -> None:
    """The input pipeline would otherwise wait forever for a first example."""
    if not any(len(record.indices) for record in read_all(targets)):
        raise RecipeError(
            "No proposal passes the thresholds in feedback.selection, so the localizer has nothing"
            " to train on. Lower gamma1 and eta1, or raise gamma2 and eta2."
        )


# The names of the metrics are part of `run.json` and of `Run.rounds`.
def _summarize_masks(masks: Shards[PseudoMask]) -> RoundMetrics:
    object_total = 0.0
    ignored_total = 0.0
    for mask in read_all(masks):
        ignored_fraction = float(np.mean(mask.labels == IGNORE_INDEX))
        object_total += 1 - float(np.mean(mask.labels == 0)) - ignored_fraction
        ignored_total += ignored_fraction
    image_count = sum(masks.sizes)
    return {
        "object share": object_total / image_count,
        "unlabelled share": ignored_total / image_count,
    }


def _summarize_samples(samples: Shards[Selection]) -> RoundMetrics:
    mean_counts = np.mean([record.type_counts for record in read_all(samples)], axis=0)
    return {
        "positives a photo": float(mean_counts[selection.SampleType.POSITIVE]),
        "hard negatives a photo": float(mean_counts[selection.SampleType.HARD_NEGATIVE]),
    }

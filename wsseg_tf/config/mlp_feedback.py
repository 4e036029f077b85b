"""The settings of the `feedback` method with MLP heads on a frozen DINOv2."""

from typing import Annotated, Literal

from pydantic import Field

from wsseg_tf.config.base import FeedbackRecipe, FeedbackSettings, Schedule, TrunkSettings
from wsseg_tf.config.schema import (
    Fraction,
    HiddenDim,
    InputResolution,
    IterationCount,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    Settings,
)

TrainingScale = Annotated[float, Field(ge=0.25, le=1)]


class SecondTrunkSettings(Settings):
    """An optional second DINOv2, whose features are concatenated with the first's."""

    repository: str = Field(description="Hugging Face repository of the second checkpoint.")
    revision: str = Field(description="Commit of that repository.")
    folder: str = Field(description="Local checkpoint directory. It replaces the download.")
    long_side: InputResolution = Field(description="Input resolution: the long side in pixels.")
    training_scale: TrainingScale = Field(
        description="Training resolution, as a fraction of long_side."
    )

    @property
    def is_used(self) -> bool:
        """Whether a checkpoint is configured."""
        return bool(self.repository or self.folder)


class DinoV2TrunkSettings(TrunkSettings):
    """A frozen DINOv2 backbone."""

    network: Literal["dinov2"] = Field(description="Backbone architecture.")
    training_scale: TrainingScale = Field(
        description="Training resolution, as a fraction of long_side. Feature extraction time is"
        " proportional to its square."
    )
    second: SecondTrunkSettings = Field(
        description="Second backbone, used if it has a repository or a folder. Its features are"
        " concatenated with the first's."
    )


class MlpClassifierSettings(Settings):
    """The image classifier, which also learns objectness from the CLS token's attention."""

    top_share: Fraction = Field(description="Fraction of patches in top-k pooling.")
    salient_above: PositiveFloat = Field(
        description="Attention threshold of positive objectness targets. The mean attention is 1."
    )
    plain_below: PositiveFloat = Field(
        description="Attention threshold of negative objectness targets."
    )
    schedule: Schedule = Field(
        description="AdamW schedule of the image classifier. A batch counts bags of patches."
    )


class RandomWalkSettings(Settings):
    """A random walk on the affinities between patches."""

    temperature: PositiveFloat = Field(description="Softmax temperature of the cosine affinity.")
    nearness: NonNegativeFloat = Field(description="Spatial weight of the affinity.")
    steps: IterationCount = Field(description="Propagation steps.")


class InitialScoreSettings(Settings):
    """The initial scores: class activation maps (CAMs) times an objectness prior."""

    prior_power: NonNegativeFloat = Field(
        description="Exponent of the objectness prior. 0 gives plain CAMs."
    )
    spread: RandomWalkSettings = Field(description="Random walk that propagates the CAMs.")


class SeedRefinementSettings(Settings):
    """Seed refinement by a random walk, which replaces the paper's GrabCut."""

    ambiguous_vote: Fraction = Field(
        description="Foreground score of ambiguous seeds. Object seeds have 1, and background"
        " seeds 0."
    )
    margin: float = Field(
        ge=0,
        le=0.5,
        description="Ignore margin. Propagated scores this close to 0.5 get the ignore index.",
    )
    spread: RandomWalkSettings = Field(description="Random walk that propagates the seeds.")


class PrototypeSettings(Settings):
    """Class prototypes, whose logit is `sharpness * (similarity - threshold)`."""

    whitening: Fraction = Field(
        description="Exponent of the inverse covariance. 1 is Fisher's discriminant."
    )
    threshold: Fraction = Field(description="Similarity threshold. Lower values enlarge masks.")
    sharpness: PositiveFloat = Field(description="Logit scale (inverse temperature).")
    share: Fraction = Field(
        description="Weight of the prototype logits. The MLP logits have 1 minus this weight."
    )
    spread: RandomWalkSettings = Field(
        description="Random walk that propagates the similarity maps."
    )


class SegmentationSettings(Settings):
    """The segmentation branch: an MLP patch classifier and class prototypes."""

    hidden: HiddenDim = Field(description="Hidden dimension of the MLP.")
    context_power: NonNegativeFloat = Field(
        description="Exponent of context suppression. Higher values remove more of the patches"
        " whose objectness is below their class's mean."
    )
    prototypes: PrototypeSettings = Field(
        description="Class prototypes. A patch's logit is sharpness * (similarity - threshold),"
        " with similarity in 0..1."
    )
    schedule: Schedule = Field(
        description="AdamW schedule of the patch classifier. A batch counts bags of patches."
    )


class LocalizationSettings(Settings):
    """The localization branch: an MLP on the pooled features of each proposal."""

    hidden: HiddenDim = Field(description="Hidden dimension of the MLP.")
    schedule: Schedule = Field(
        description="AdamW schedule of the localizer. A batch counts proposals."
    )


class PredictionSettings(Settings):
    """The two gates on class probabilities for images without tags, each `min(gain * p, 1)`."""

    presence_gain: PositiveFloat = Field(
        description="Gain of the image-level gate. Its p is the probability of the class in the"
        " image."
    )
    support_gain: PositiveFloat = Field(
        description="Gain of the localizer's gate. Its p is the best score among the proposals"
        " that cover the patch."
    )
    smoothing_steps: IterationCount = Field(
        description="Random-walk steps on the final probabilities."
    )


class MlpFeedbackSettings(FeedbackSettings):
    """The `feedback` table of the architecture `mlp`."""

    leaves: PositiveInt = Field(
        description="Superpixels per image. Their region hierarchy has 2 * leaves - 1 proposals."
    )
    tagger: MlpClassifierSettings = Field(
        description="Image classifier: learns the tags, and objectness from the CLS token's"
        " attention."
    )
    first_scores: InitialScoreSettings = Field(
        description="Initial scores: class activation maps (CAMs) times an objectness prior."
    )
    cut: SeedRefinementSettings = Field(
        description="Seed refinement: turns seeds into pseudo-masks."
    )
    segmentation: SegmentationSettings = Field(
        description="Segmentation head: an MLP patch classifier and class prototypes."
    )
    localization: LocalizationSettings = Field(description="Localizer: an MLP proposal classifier.")
    prediction: PredictionSettings = Field(
        description="Prediction without tags: class probabilities are multiplied by two gates, each"
        " min(gain * p, 1). Higher gains admit less certain classes."
    )


class MlpFeedbackRecipe(FeedbackRecipe):
    """A recipe of the `feedback` method with the architecture `mlp`."""

    trunk: DinoV2TrunkSettings = Field(description="Frozen backbone: a ViT with 14-pixel patches.")
    feedback: MlpFeedbackSettings = Field(description="Augmented feedback (Qi et al.).")

    PREDICTION_KEYS = (
        *FeedbackRecipe.PREDICTION_KEYS,
        "feedback.prediction",
        "trunk.long_side",
        "trunk.second.long_side",
    )

"""The settings of networks on VGG16, and of the `feedback` method with DeepLab-LargeFOV."""

from typing import Annotated, Literal

from pydantic import Field

from wsseg_tf.config.base import CaffeSchedule, FeedbackRecipe, FeedbackSettings, TrunkSettings
from wsseg_tf.config.schema import Fraction, PositiveInt, Settings, WorkingResolution

Scale = Annotated[float, Field(ge=0.1, le=4)]
Stride = Annotated[int, Field(ge=1, le=4)]


class Vgg16TrunkSettings(TrunkSettings):
    """A VGG16 backbone, whose layers up to `cut` are frozen."""

    network: Literal["vgg16"] = Field(description="Backbone architecture.")
    keras_file: str = Field(
        description="Keras VGG16 weight file, with its top layers. It holds the papers' Caffe"
        " weights, and replaces the download."
    )
    cut: Literal["pixels", "pool1", "pool2", "pool3", "pool4", "pool5", "fc6"] = Field(
        description="Last frozen layer. With pixels, all layers are fine-tuned; fc6 also freezes"
        " the classifiers' fc6."
    )


class Vgg16ClassifierSettings(Settings):
    """The fine-tuning of VGG16 as a multi-label image classifier."""

    smallest_scale: Scale = Field(description="Minimum scale of the random resize augmentation.")
    largest_scale: Scale = Field(description="Maximum scale of the random resize augmentation.")
    schedule: CaffeSchedule = Field(description="Schedule of the image classifier.")


class SelectiveSearchSettings(Settings):
    """Region proposals from selective search."""

    partitions: int = Field(
        ge=1,
        le=4,
        description="Initial oversegmentations of selective search. Each gives two hierarchies.",
    )
    most_border: Fraction = Field(
        description="Maximum fraction of the image border in a selective-search region."
    )
    count: PositiveInt = Field(description="Maximum number of proposals per image.")
    long_side: WorkingResolution = Field(
        description="Resolution of the proposals: the long side in pixels."
    )


class ProposalSettings(SelectiveSearchSettings):
    """Region proposals from selective search, or from precomputed MCG files."""

    source: Literal["selective_search", "mcg"] = Field(
        description="Proposal algorithm. The paper's tables 1 and 2 use MCG."
    )
    folder: str = Field(
        description="Directory of precomputed MCG proposals. Each image has a .mat file with its"
        " name."
    )


class GrabCutSettings(Settings):
    """Seed refinement by GrabCut."""

    passes: PositiveInt = Field(description="GrabCut iterations.")
    long_side: WorkingResolution = Field(description="Working resolution: the long side in pixels.")


class LargeFovSettings(Settings):
    """The segmentation branch: DeepLab-LargeFOV."""

    crop: int = Field(ge=9, le=1400, description="Training crop size in pixels.")
    largest_scale: float = Field(
        ge=1,
        le=4,
        description="Maximum factor of the random resize augmentation. Images are enlarged or"
        " reduced by up to this factor; 1 disables it.",
    )
    balance: Fraction = Field(
        description="Class-balancing exponent. A class's loss weight is its inverse tag frequency"
        " to this power."
    )
    training_step: Stride = Field(description="Stride between the logits that enter the loss.")
    feedback_step: Stride = Field(
        description="Stride of the score maps for the next round. Prediction uses stride 1."
    )
    schedule: CaffeSchedule = Field(description="Schedule of the segmentation network.")


class ProposalClassifierSettings(Settings):
    """The localization branch: VGG16 on the box of each proposal."""

    outside: Fraction = Field(
        description="Weight of the pixels outside a proposal's mask. 1 scores the plain box."
    )
    schedule: CaffeSchedule = Field(description="Schedule of the localizer. A batch counts images.")


class DeepLabFeedbackSettings(FeedbackSettings):
    """The `feedback` table of the architecture `deeplab`."""

    tagger: Vgg16ClassifierSettings = Field(
        description="Image classifier: gives the initial proposal scores."
    )
    proposals: ProposalSettings = Field(
        description="Region proposals. Pseudo-masks have their resolution."
    )
    cut: GrabCutSettings = Field(
        description="Seed refinement: GrabCut turns seeds into pseudo-masks."
    )
    segmentation: LargeFovSettings = Field(description="Segmentation network: DeepLab-LargeFOV.")
    localization: ProposalClassifierSettings = Field(
        description="Localizer: a VGG16 proposal classifier."
    )


class DeepLabFeedbackRecipe(FeedbackRecipe):
    """A recipe of the `feedback` method with the architecture `deeplab`."""

    trunk: Vgg16TrunkSettings = Field(
        description="Backbone. Input sizes are rounded to multiples of 8."
    )
    feedback: DeepLabFeedbackSettings = Field(description="Augmented feedback (Qi et al.).")

    PREDICTION_KEYS = (*FeedbackRecipe.PREDICTION_KEYS, "feedback.proposals")

"""The settings of Shimoda and Yanai's methods, `fcn_gbp` and `zoom_out`."""

from typing import Literal

from pydantic import Field

from wsseg_tf.config.base import Recipe
from wsseg_tf.config.schema import (
    Fraction,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Settings,
)
from wsseg_tf.config.vgg16 import (
    SelectiveSearchSettings,
    Vgg16ClassifierSettings,
    Vgg16TrunkSettings,
)

Layer = Literal[
    "pixels",
    "conv1_1",
    "conv1_2",
    "conv2_1",
    "conv2_2",
    "conv3_1",
    "conv3_2",
    "conv3_3",
    "conv4_1",
    "conv4_2",
    "conv4_3",
    "conv5_1",
    "conv5_2",
    "conv5_3",
]


class TwoPhaseSettings(Vgg16ClassifierSettings):
    """Fine-tuning of the layers above pool5, and then of all that are not frozen."""

    second_phase_steps: NonNegativeInt = Field(
        description="Optimizer steps of the second phase. It fine-tunes all layers above trunk.cut,"
        " after schedule.steps of those above pool5."
    )


class HeatMapSettings(Settings):
    """The class heatmaps of the fully convolutional classifier."""

    long_side: int = Field(
        ge=32,
        le=1400,
        description="Prediction resolution: the long side in pixels. It is rounded to a multiple"
        " of 32.",
    )
    margin: int = Field(
        ge=0,
        le=3,
        description="Padding of pool5. At 3, an fc6 window is centered on every position.",
    )


class SaliencySettings(Settings):
    """Object saliency from backpropagated class scores."""

    least_presence: Fraction = Field(
        description="Class probability threshold. Classes above it are backpropagated."
    )
    start: Literal["maximum", "heat_maps"] = Field(
        description="Backpropagation target. It is the maximum of each heatmap, or all windows"
        " weighted by their probability."
    )
    backpropagation: Literal["guided", "plain"] = Field(description="Backpropagation rule of ReLU.")
    layers: tuple[Layer, ...] = Field(
        min_length=1, description="Layers whose gradients give the saliency."
    )
    first: Literal["enlarge", "maximum"] = Field(
        description="First operation of equation 4. It is upsampling, as published, or the maximum"
        " over channels, which is faster."
    )
    alpha: PositiveFloat = Field(description="Gain of the tanh in equation 5.")


class SaliencyRecipe(Recipe):
    """The settings that `fcn_gbp` and `zoom_out` share."""

    trunk: Vgg16TrunkSettings = Field(
        description="Backbone. Input sizes are rounded to multiples of 8."
    )
    tagger: TwoPhaseSettings = Field(description="Image classifier (section IV-B-1).")
    heat_maps: HeatMapSettings = Field(
        description="Class heatmaps of the fully convolutional classifier."
    )
    saliency: SaliencySettings = Field(description="Object saliency maps by backpropagation.")


class FcnGbpSettings(Settings):
    """The fusion of class heatmaps with a class-agnostic prior."""

    prior: Literal["saliency", "proposals", "none"] = Field(
        description="Objectness prior. The paper compares saliency with proposals."
    )
    shift: NonNegativeFloat = Field(
        description="Bias added to every logit. Higher values admit less certain classes."
    )
    delta: float = Field(
        ge=1e-6,
        le=1,
        description="Background threshold of equation 10. Lower values enlarge masks.",
    )
    proposals: SelectiveSearchSettings = Field(
        description="Selective search, for the proposal prior."
    )


class FcnGbpRecipe(SaliencyRecipe):
    """A recipe of the `fcn_gbp` method."""

    fcn_gbp: FcnGbpSettings = Field(description="Fusion of the heatmaps with an objectness prior.")

    PREDICTION_KEYS = (*Recipe.PREDICTION_KEYS, "heat_maps", "saliency", "fcn_gbp")


class MiSvmSettings(Settings):
    """The multiple-instance SVM (mi-SVM) of each class."""

    positives: PositiveInt = Field(description="Maximum number of positive images per class.")
    negatives: PositiveInt = Field(description="Maximum number of negative images per class.")
    negative_ratio: PositiveFloat = Field(
        description="Maximum ratio of negative to positive images' superpixels. Negatives are"
        " subsampled to it."
    )
    iterations: PositiveInt = Field(description="mi-SVM iterations. Each is one epoch of SGD.")
    learning_rate: PositiveFloat = Field(description="SGD learning rate.")
    regularisation: PositiveFloat = Field(description="L2 regularization strength.")


class ZoomOutSettings(Settings):
    """Zoom-out features of superpixels, their classifiers and the superpixel CRF."""

    superpixels: PositiveInt = Field(description="SLIC superpixels per image.")
    compactness: PositiveFloat = Field(
        description="SLIC compactness. Higher values give more regular superpixels."
    )
    dimensions: int = Field(
        ge=0, le=16_384, description="PCA dimension of the features. 0 keeps all 8,832."
    )
    svm: MiSvmSettings = Field(description="Multiple-instance SVM (mi-SVM) of each class.")
    smoothness: NonNegativeFloat = Field(
        description="Pairwise weight of the superpixel CRF (equation 9)."
    )


class ZoomOutRecipe(SaliencyRecipe):
    """A recipe of the `zoom_out` method."""

    zoom_out: ZoomOutSettings = Field(description="Zoom-out features and the superpixel CRF.")

    PREDICTION_KEYS = (*Recipe.PREDICTION_KEYS, "saliency", "zoom_out.smoothness")

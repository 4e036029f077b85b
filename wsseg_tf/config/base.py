"""The settings that several methods or architectures share."""

from typing import ClassVar, Literal

from pydantic import Field, field_validator

from wsseg_tf.config.schema import (
    BandNumber,
    Fraction,
    InputResolution,
    IterationCount,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Settings,
    WorkingResolution,
)


class TrunkSettings(Settings):
    """The pretrained backbone. Each subclass restricts `network` to the backbones it describes."""

    network: str = Field(description="Backbone architecture.")
    repository: str = Field(description="Hugging Face repository of the pretrained checkpoint.")
    revision: str = Field(
        description="Commit of that repository. If empty, or if only"
        " the repository is changed, its main branch."
    )
    folder: str = Field(
        description="Local checkpoint directory. It holds config.json and model.safetensors, and"
        " replaces the download."
    )
    long_side: InputResolution = Field(
        description="Input resolution: the long side in pixels. Raise it for small objects."
    )
    precision: Literal["auto", "float32", "bfloat16"] = Field(
        description="Compute dtype. With auto, it is bfloat16 if the GPUs, or else the CPU, support"
        " that, and otherwise float32."
    )


class ImageSettings(Settings):
    """How image files become the RGB input of the backbone."""

    bands: tuple[BandNumber, ...] = Field(
        description="Bands of multi-band images, numbered from 1: three different ones for red,"
        " green and blue, or one for gray. If empty, the image's own color bands."
    )

    @field_validator("bands")
    @classmethod
    def _check_band_count(cls, bands: tuple[int, ...]) -> tuple[int, ...]:
        if len(bands) not in (0, 1, 3):
            raise ValueError(f"{len(bands)} bands")
        return bands


class CrfSettings(Settings):
    """The dense conditional random field (CRF) that refines predicted masks."""

    engine: Literal["tensorflow", "pydensecrf"] = Field(
        description="CRF implementation. pydensecrf needs the `crf` extra."
    )
    passes: IterationCount = Field(description="Mean-field iterations. 0 disables the CRF.")
    long_side: WorkingResolution = Field(
        description="Working resolution: the long side in pixels. Masks always have full size."
    )
    least_peak: Fraction = Field(
        description="Minimum peak probability of a class. Classes below it are excluded."
    )
    colour_weight: NonNegativeFloat = Field(
        description="Weight of the appearance (bilateral) kernel."
    )
    colour_reach: float = Field(
        ge=0.005,
        description="Spatial sigma of the appearance kernel. It is a fraction of the long side.",
    )
    colour_sigma: float = Field(
        ge=1, description="Color sigma of the appearance kernel. RGB values are in 0..255."
    )
    smooth_weight: NonNegativeFloat = Field(
        description="Weight of the smoothness (Gaussian) kernel."
    )
    smooth_reach: PositiveFloat = Field(
        description="Spatial sigma of the smoothness kernel. It is a fraction of the long side."
    )


class Schedule(Settings):
    """A training schedule for AdamW, with linear warm-up and cosine decay."""

    steps: PositiveInt = Field(description="Optimizer steps.")
    batch: PositiveInt = Field(description="Batch size.")
    learning_rate: PositiveFloat = Field(description="Peak learning rate.")
    weight_decay: NonNegativeFloat = Field(description="Weight decay.")


class CaffeSchedule(Schedule):
    """A training schedule for Caffe's SGD with step decay, or for AdamW."""

    optimiser: Literal["sgd", "adamw"] = Field(
        description="Optimizer. It is Caffe's SGD with step decay, or AdamW with cosine decay."
    )
    momentum: float = Field(ge=0.01, le=1, description="SGD momentum.")
    decay_steps: PositiveInt = Field(
        description="Steps between tenfold decays of SGD's learning rate."
    )


class AggregationSettings(Settings):
    """Proposal aggregation (Qi et al., section 4.1)."""

    least_score: Fraction = Field(
        description="Proposal score threshold. Proposals at or below it are not aggregated."
    )
    localization_weight: Fraction = Field(
        description="Fusion weight of the localization map. 1 is the paper's product of both"
        " branches, and 0 ignores the localizer."
    )
    localization_power: Fraction = Field(
        description="Exponent of the localization map. Below 1, it flattens the map before fusion."
    )


class SelectionSettings(Settings):
    """Sample selection (Qi et al., algorithm 1)."""

    gamma1: Fraction = Field(description="Mask IoU threshold of positives.")
    gamma2: Fraction = Field(description="Maximum mask IoU of negatives.")
    eta1: Fraction = Field(description="Localizer score threshold of positives and hard negatives.")
    eta2: Fraction = Field(description="Maximum localizer score of easy negatives.")
    batch: PositiveInt = Field(description="Proposals sampled per image.")
    positive_share: Fraction = Field(description="Maximum fraction of positives among them.")


class FeedbackSettings(Settings):
    """The settings of augmented feedback (Qi et al.) that every architecture has."""

    architecture: Literal["mlp", "deeplab"] = Field(
        description="Networks of both branches. With mlp, they are MLP heads on frozen patch"
        " tokens; with deeplab, DeepLab-LargeFOV and a VGG16 proposal classifier."
    )
    rounds: NonNegativeInt = Field(
        description="Self-training rounds. Each trains the localizer and then the segmentation"
        " network again; 0 trains on the initial pseudo-masks only."
    )
    branches: Literal["both", "localization"] = Field(
        description="Branches that give feedback. With localization, the paper's single-branch"
        " baseline, the localizer selects its own samples and nothing is fused."
    )
    given_mask_weight: PositiveInt = Field(
        description="Sample weight of an image with an annotated mask. Other images have weight 1."
    )
    aggregation: AggregationSettings = Field(
        description="Proposal aggregation: fuses proposal scores and segmentation into score maps."
    )
    selection: SelectionSettings = Field(
        description="Sample selection (algorithm 1): labels the localizer's training proposals."
    )


class Recipe(Settings):
    """All settings of a run. `method` and `feedback.architecture` select the subclass."""

    method: Literal["feedback", "fcn_gbp", "zoom_out"] = Field(
        description="Weakly supervised algorithm."
    )
    seed: int = Field(ge=0, le=2**30, description="Random seed.")
    images: ImageSettings = Field(description="Image decoding.")
    trunk: TrunkSettings = Field(description="Pretrained backbone.")
    crf: CrfSettings = Field(description="Dense CRF: refines the boundaries of predicted masks.")

    # The settings and tables that may change after training, since no weight depends on them.
    PREDICTION_KEYS: ClassVar[tuple[str, ...]] = ("crf", "images", "trunk.precision")


class FeedbackRecipe(Recipe):
    """A recipe of the `feedback` method."""

    feedback: FeedbackSettings = Field(description="Augmented feedback (Qi et al.).")

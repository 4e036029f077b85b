"""Scales the default recipe's schedules with the size of the dataset."""

from wsseg_tf.config.mlp_feedback import MlpFeedbackSettings

# A recipe's `steps` are for datasets of up to this size.
_REFERENCE_IMAGE_COUNT = 3000


def scale_schedules(settings: MlpFeedbackSettings, image_count: int) -> MlpFeedbackSettings:
    """Returns `settings` with as many epochs for a larger dataset as the reference size gets."""
    scale = max(image_count / _REFERENCE_IMAGE_COUNT, 1)
    scaled_tables = {}
    for name in ("tagger", "segmentation", "localization"):
        table = getattr(settings, name)
        schedule = table.schedule.model_copy(update={"steps": round(scale * table.schedule.steps)})
        scaled_tables[name] = table.model_copy(update={"schedule": schedule})
    return settings.model_copy(update=scaled_tables)

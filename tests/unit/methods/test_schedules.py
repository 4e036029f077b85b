import pytest

from wsseg_tf.config.loading import load_recipe
from wsseg_tf.methods.feedback.mlp.schedules import scale_schedules


@pytest.mark.parametrize(("image_count", "factor"), [(16, 1), (3000, 1), (30_000, 10)])
def test_steps_grow_with_datasets_above_the_reference_size(image_count, factor):
    settings = load_recipe().feedback
    scaled = scale_schedules(settings, image_count)
    for name in ("tagger", "segmentation", "localization"):
        schedule = getattr(settings, name).schedule
        expected = schedule.model_copy(update={"steps": factor * schedule.steps})
        assert getattr(scaled, name).schedule == expected

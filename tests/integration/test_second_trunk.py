"""Training with two DINOv2 networks as one trunk, as the recipe `best` does."""

import shutil

import numpy as np

import wsseg_tf
from tests.support.checkpoints import write_tiny_dinov2
from tests.support.files import write_file
from tests.support.images import draw_squares


def test_best_recipe_predicts_and_exports_without_source_checkpoint(
    tmp_path, train_directory, quick_recipe, predict_with_saved_model
):
    recipe = write_file(tmp_path / "best.toml", f'extends = "best"\n{quick_recipe.read_text()}')
    second_directory = write_tiny_dinov2(tmp_path / "second", register_count=0)
    second_table = {"folder": str(second_directory), "long_side": 112}
    settings = {"trunk": {"training_scale": 1, "second": second_table}}
    run = wsseg_tf.train(train_directory, tmp_path / "run", recipe=recipe, settings=settings)
    shutil.rmtree(second_directory)

    image, ground_truth = draw_squares(102, ["red", "blue"])
    labels = wsseg_tf.Segmenter.load(run.path)(image).labels
    assert np.mean(labels == ground_truth) > 0.85  # Predicting only background scores 0.6.
    np.testing.assert_array_equal(predict_with_saved_model(run, image), labels)

"""A seeded training of each method reproduces what release 0.1.0 stored for it.

A refactoring must not change the masks, the fingerprint of the run, or the names of its weights.
After an intended change of an algorithm, delete that case's PNG in `recorded_masks/`: the test then
records it and fails once. The JSON files describe stored runs, and never change.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import wsseg_tf
from tests.support.checkpoints import write_tiny_dinov2, write_tiny_vgg16
from tests.support.files import write_file
from tests.support.images import decode_labels, draw_squares, write_squares
from wsseg_tf.datasets.masks import encode_mask

RECORDED_MASKS = Path(__file__).parent / "recorded_masks"
IMAGE_COUNT = 16
# With the same CPU kernels, no pixel differs. oneDNN's kernels round differently, which changes up
# to 0.1% of the pixels.
MAX_CHANGED_FRACTION = 0.003

DINOV2_SETTINGS = {
    "trunk": {"folder": "dinov2", "long_side": 140, "precision": "float32"},
    "feedback.leaves": 8,
    "feedback.tagger.schedule": {"steps": 100, "batch": 8, "learning_rate": 0.03},
    "feedback.segmentation.schedule": {"steps": 30, "batch": 8},
    "feedback.localization.schedule": {"steps": 30, "batch": 32},
}
VGG16_SETTINGS = {"trunk": {"folder": "vgg16", "long_side": 280, "precision": "float32"}}
SALIENCY_SETTINGS = VGG16_SETTINGS | {
    "heat_maps.long_side": 288,
    "tagger.schedule": {"steps": 60, "learning_rate": 0.003},
}
CASES = {
    "default": {"recipe": "default", "settings": DINOV2_SETTINGS, "val_data": "val"},
    "best_with_annotated_masks": {
        "recipe": "best",
        "settings": DINOV2_SETTINGS | {"trunk.second": {"folder": "second", "long_side": 112}},
        "masks": "annotated",
    },
    "feedback_cpu": {
        "recipe": "feedback_cpu",
        "settings": VGG16_SETTINGS
        | {
            "feedback.rounds": 1,
            "feedback.proposals.count": 40,
            "feedback.selection": {"gamma1": 0.01, "gamma2": 0, "eta1": 0.1, "eta2": 0.1},
            "feedback.aggregation.least_score": 0.2,
            "feedback.segmentation.crop": 281,
            "feedback.segmentation.schedule": {"steps": 80, "learning_rate": 0.002},
            "feedback.tagger.schedule": {"steps": 100, "learning_rate": 0.003},
            "feedback.localization.schedule.steps": 40,
        },
    },
    "fcn_gbp_cpu": {"recipe": "fcn_gbp_cpu", "settings": SALIENCY_SETTINGS},
    "zoom_out_cpu": {"recipe": "zoom_out_cpu", "settings": SALIENCY_SETTINGS},
}


def write_inputs(directory):
    write_squares(directory / "data", IMAGE_COUNT)
    write_squares(directory / "val", 4, first_seed=100, with_masks=True)
    write_tiny_dinov2(directory / "dinov2")
    write_tiny_dinov2(directory / "second", register_count=0)
    write_tiny_vgg16(directory / "vgg16")
    write_file(directory / "annotated" / "classes.txt", "background\nblue\nred\n")
    write_file(directory / "annotated" / "0.png", encode_mask(draw_squares(0, ["red"])[1]))


def compute_masks(run):
    """Stacks the pseudo-masks and the predictions for four new images."""
    masks = [decode_labels((run.masks / f"{n}.png").read_bytes()) for n in range(IMAGE_COUNT)]
    segmenter = wsseg_tf.Segmenter.load(run.path)
    for seed in range(100, 104):
        image, _ = draw_squares(seed, ["red", "blue"])
        masks.append(segmenter(image).labels)
    return np.vstack(masks)


@pytest.mark.parametrize("case", CASES)
def test_seeded_training_reproduces_recorded_run(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs(tmp_path)
    arguments = CASES[case]
    run = wsseg_tf.train("data", "run", score_rounds="val_data" in arguments, **arguments)

    recorded = json.loads((RECORDED_MASKS / f"{case}.json").read_bytes())
    weights = safetensors.numpy.load_file(run.path / "head.safetensors")
    assert {name: list(weights[name].shape) for name in weights} == recorded["weight_shapes"]
    assert json.loads((run.path / "run.json").read_bytes())["key"] == recorded["fingerprint"]

    actual = compute_masks(run)
    path = RECORDED_MASKS / f"{case}.png"
    if not path.exists():
        write_file(path, encode_mask(actual))
        pytest.fail(f"Recorded {path}. Inspect it and commit it.")
    expected = decode_labels(path.read_bytes())
    assert set(np.unique(expected)) == {0, 1, 2}
    assert np.mean(actual != expected) <= MAX_CHANGED_FRACTION

"""SAM 2.1 Tiny with its pretrained weights, which are downloaded once."""

from pathlib import Path

import huggingface_hub
import numpy as np
import pytest

from tests.support.images import draw_squares
from wsseg_tf.inference.sam_predictor import SamPredictor
from wsseg_tf.models.checkpoints import CHECKPOINT_FILES
from wsseg_tf.models.sam.model import REPOSITORY, REVISION, Sam
from wsseg_tf.ops.resizing import resize_image

# Its grids of 32 and 16 tokens are padded to windows of 14 and 7.
INPUT_SIZE = 512
IMAGE, LABELS = draw_squares(0, ["red", "blue"])


def find_center(label):
    return tuple(np.argwhere(label == LABELS).mean(axis=0)[::-1])


def compute_iou(mask, label):
    return np.sum(mask & (label == LABELS)) / np.sum(mask | (label == LABELS))


@pytest.fixture(scope="module")
def checkpoint_directory():
    for name in CHECKPOINT_FILES:
        path = huggingface_hub.hf_hub_download(REPOSITORY, name, revision=REVISION)
    return Path(path).parent


@pytest.fixture(scope="module")
def sam(checkpoint_directory):
    return Sam.load(checkpoint_directory, INPUT_SIZE)


@pytest.fixture(scope="module")
def predictor(sam):
    predictor = SamPredictor(sam)
    predictor.set_image(IMAGE)
    return predictor


@pytest.fixture(scope="module")
def run_reference(checkpoint_directory):
    """A function that returns the logits and the predicted IoU of Hugging Face's implementation."""
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    config = transformers.Sam2Config.from_pretrained(checkpoint_directory)
    config.prompt_encoder_config.image_size = INPUT_SIZE
    config.vision_config.backbone_feature_sizes = [[INPUT_SIZE // n] * 2 for n in (4, 8, 16)]
    model = transformers.Sam2Model.from_pretrained(checkpoint_directory, config=config)
    model.eval().requires_grad_(False)
    pixels = resize_image(IMAGE, [INPUT_SIZE] * 2).numpy() / 255
    pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    embeddings = model.get_image_embeddings(torch.tensor(pixels).float().permute(2, 0, 1)[None])
    scale = INPUT_SIZE / np.array(IMAGE.shape[1::-1])

    def run_decoder(
        positive_points=(), negative_points=(), box=None, mask_logits=None, multimask_output=False
    ):
        prompts = {}
        if points := [*positive_points, *negative_points]:
            labels = [1] * len(positive_points) + [0] * len(negative_points)
            prompts["input_points"] = torch.tensor(points * scale).float()[None, None]
            prompts["input_labels"] = torch.tensor(labels)[None, None]
        if box is not None:
            prompts["input_boxes"] = torch.tensor(box * np.tile(scale, 2)).float()[None, None]
        if mask_logits is not None:
            prompts["input_masks"] = torch.tensor(mask_logits)[None, None]
        output = model(image_embeddings=embeddings, multimask_output=multimask_output, **prompts)
        order = output.iou_scores[0, 0].argsort(descending=True)
        return output.pred_masks[0, 0, order].numpy(), output.iou_scores[0, 0, order].numpy()

    return run_decoder


@pytest.mark.parametrize("multimask_output", [False, True])
@pytest.mark.parametrize(
    "prompt",
    [
        {"positive_points": [(30, 60)]},
        {"positive_points": [(70, 3)]},
        {"box": (5, 10, 70, 100)},
        {"positive_points": [(30, 60)], "negative_points": [(100, 50)], "box": (0, 0, 130, 100)},
        {
            "positive_points": [(30, 60)],
            "mask_logits": np.random.default_rng(0).normal(0, 5, (128, 128)).astype(np.float32),
        },
    ],
    ids=["point", "background point", "box", "points and box", "mask"],
)
def test_predictions_match_transformers(predictor, run_reference, prompt, multimask_output):
    prediction = predictor.predict(**prompt, multimask_output=multimask_output)
    logits, predicted_iou = run_reference(**prompt, multimask_output=multimask_output)
    np.testing.assert_allclose(prediction.logits, logits, atol=2e-3)
    np.testing.assert_allclose(prediction.predicted_iou, predicted_iou, atol=1e-4)


@pytest.mark.parametrize("label", [1, 2])
def test_click_selects_its_object(predictor, label):
    (mask,) = predictor.predict([find_center(label)]).masks
    assert compute_iou(mask, label) > 0.9


def test_prompts_in_a_batch_are_independent(sam, predictor):
    points = np.float32([[[0.2, 0.5]], [[0.8, 0.4]]])
    labels = np.ones((2, 1), np.int32)
    batch_logits, _ = sam.decode_prompts(predictor.get_embedding(), points, labels)
    logits, _ = sam.decode_prompts(predictor.get_embedding(), points[1:], labels[1:])
    np.testing.assert_allclose(batch_logits[1:], logits, atol=1e-3)


def test_stored_embedding_replaces_the_image_encoder(sam, predictor):
    other = SamPredictor(sam)
    with pytest.raises(RuntimeError, match="set_image"):
        other.predict([(0, 0)])
    other.set_image(np.zeros_like(IMAGE), predictor.get_embedding())
    assert compute_iou(other.predict([find_center(1)]).masks[0], 1) > 0.9
    with pytest.raises(ValueError, match="A prompt needs"):
        other.predict()

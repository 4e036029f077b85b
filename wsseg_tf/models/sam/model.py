"""The three parts of SAM 2.1, as one model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

import keras
import numpy as np
import tensorflow as tf

from wsseg_tf.core.json_format import JsonObject
from wsseg_tf.models.checkpoints import WEIGHTS_FILE, read_config, read_weights, select_weights
from wsseg_tf.models.sam.image_encoder import ImageEmbedding, ImageEncoder
from wsseg_tf.models.sam.mask_decoder import MaskDecoder
from wsseg_tf.models.sam.prompt_encoder import PromptEncoder
from wsseg_tf.models.trunk import IMAGE_SPEC
from wsseg_tf.ops.resizing import resize_image
from wsseg_tf.ops.tracing import trace

# SAM 2.1 Tiny on Hugging Face, under Apache-2.0.
REPOSITORY = "facebook/sam2.1-hiera-tiny"
REVISION = "de431c4043854a71d8101e17995dfe596bf101a5"

_COARSEST_STRIDE = 32


class Sam(keras.Model):
    """The frozen network, in stock ops and float32.

    Attributes:
        input_size: The side of the square to which an image is resized. Masks have a quarter of it.
    """

    def __init__(
        self, config: JsonObject, weights: Mapping[str, np.ndarray], input_size: int
    ) -> None:
        """Builds the network from the parsed files of a checkpoint. `load` reads those."""
        if input_size <= 0 or input_size % _COARSEST_STRIDE:
            raise ValueError(f"input_size={input_size} is not a multiple of {_COARSEST_STRIDE}.")
        super().__init__(trainable=False)
        self.input_size = input_size
        grid_size = input_size // 16
        backbone_config = config["vision_config"]["backbone_config"]
        self.image_encoder = ImageEncoder(backbone_config, weights, input_size)
        self.prompt_encoder = PromptEncoder(select_weights(weights, "prompt_encoder."), grid_size)
        decoder_weights = select_weights(weights, "mask_decoder.")
        self.mask_decoder = MaskDecoder(config["mask_decoder_config"], decoder_weights, grid_size)
        self.built = True

    @classmethod
    def load(cls, checkpoint_directory: Path, input_size: int) -> Self:
        """Loads a checkpoint in Hugging Face's layout.

        Args:
            checkpoint_directory: The directory of its `config.json` and `model.safetensors`.
            input_size: A multiple of 32. SAM was trained at 1024.

        Raises:
            CheckpointError: If the weights are missing or corrupt.
            ValueError: If `input_size` is invalid.
        """
        weights = read_weights(checkpoint_directory / WEIGHTS_FILE)
        return cls(read_config(checkpoint_directory), weights, input_size)

    @trace(input_signature=[IMAGE_SPEC])
    def encode_image(self, image: tf.Tensor) -> ImageEmbedding:
        """Encodes uint8 RGB [height, width, 3], which is resized to a square of `input_size`."""
        embedding: ImageEmbedding = self.image_encoder(resize_image(image, [self.input_size] * 2))
        return embedding

    @trace(reduce_retracing=True)
    def decode_prompts(
        self,
        embedding: ImageEmbedding,
        points: tf.Tensor,
        labels: tf.Tensor,
        mask_logits: tf.Tensor | None = None,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Predicts the masks of a batch of prompts on one image.

        Args:
            embedding: The result of `encode_image`.
            points: float32 [prompts, points, 2] of (x, y), as fractions of the image's sides.
            labels: int32 [prompts, points] of `PointLabel`.
            mask_logits: An earlier mask to refine for each prompt, [prompts, size, size], where
                size is `input_size / 4`.

        Returns:
            The logits [prompts, 4, size, size], and their predicted IoU [prompts, 4]. The first
            mask is for an unambiguous prompt, and the other three are alternatives.
        """
        encoder = self.prompt_encoder
        mask_embeddings = encoder.no_mask_embedding.value
        if mask_logits is not None:
            mask_embeddings = encoder.embed_masks(mask_logits)
        # SAM was trained on the centers of its input's pixels.
        point_embeddings = encoder.embed_points(points + 0.5 / self.input_size, labels)
        logits, predicted_iou = self.mask_decoder(
            embedding, encoder.grid_positions.value, point_embeddings, mask_embeddings
        )
        return logits, predicted_iou

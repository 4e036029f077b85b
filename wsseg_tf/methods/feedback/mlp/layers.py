"""Small networks on a frozen trunk's tokens. Labels are the background and then the tags.

The layers' `name`s are the keys of the stored weights.
"""

import keras
import tensorflow as tf

from wsseg_tf.ops.normalization import compute_top_k_mean

# Most tags are absent from most images.
_INITIAL_TAG_BIAS = -3.0


class ImageClassifier(keras.Model):
    """Linear classifiers for the tags, whose weights give CAMs, and a linear objectness."""

    def __init__(self, feature_dim: int, tag_count: int, top_fraction: float, seed: int) -> None:
        """`top_fraction` is the fraction of the patches over which a tag's logit is pooled."""
        super().__init__(name="tagger")
        self.top_fraction = top_fraction
        self.patch_layer = _build_dense("local", feature_dim, tag_count, seed, _INITIAL_TAG_BIAS)
        self.cls_layer = _build_dense("whole", feature_dim, tag_count, seed + 1, _INITIAL_TAG_BIAS)
        self.objectness_layer = _build_dense("objectness", feature_dim, 1, seed + 2)
        self.built = True

    def call(self, patch_tokens: tf.Tensor, cls_token: tf.Tensor) -> tf.Tensor:
        """Classifies a batch of images twice.

        Args:
            patch_tokens: [batch, patches, feature_dim].
            cls_token: [batch, feature_dim].

        Returns:
            Logits [batch, 2, tags]: by top-k pooling over the patches, and from the class token.
        """
        patch_count = tf.cast(tf.shape(patch_tokens)[-2], tf.float32)
        top_count = tf.cast(tf.round(patch_count * self.top_fraction), tf.int32)
        patch_logits = tf.linalg.matrix_transpose(self.patch_layer(patch_tokens))
        pooled_logits = compute_top_k_mean(patch_logits, top_count)
        return tf.stack([pooled_logits, self.cls_layer(cls_token)], axis=-2)

    def compute_presence(self, patch_tokens: tf.Tensor, cls_token: tf.Tensor) -> tf.Tensor:
        """Maps [rows, columns, feature_dim] and [feature_dim] to probabilities [tags]."""
        logits = self(tf.reshape(patch_tokens, [1, -1, patch_tokens.shape[-1]]), cls_token[None])
        return tf.sigmoid(tf.reduce_mean(logits[0], axis=0))

    def compute_objectness(self, patch_tokens: tf.Tensor) -> tf.Tensor:
        """Maps [rows, columns, feature_dim] to the probability of any object, [rows, columns]."""
        return tf.sigmoid(self.objectness_layer(patch_tokens)[..., 0])

    def compute_cams(self, patch_tokens: tf.Tensor) -> tf.Tensor:
        """Maps [rows, columns, feature_dim] to class activation maps [tags, rows, columns]."""
        return tf.nn.relu(tf.einsum("rcd,dt->trc", patch_tokens, self.patch_layer.kernel))


class PatchClassifier(keras.Model):
    """A two-layer MLP that classifies each patch independently."""

    def __init__(self, feature_dim: int, tag_count: int, hidden_dim: int, seed: int) -> None:
        super().__init__(name="classifier")
        self.hidden_layer = _build_dense("hidden", feature_dim, hidden_dim, seed, activation="relu")
        self.output_layer = _build_dense("classify", hidden_dim, tag_count + 1, seed + 1)
        self.built = True

    def call(self, patch_tokens: tf.Tensor) -> tf.Tensor:
        """Maps [n, m, feature_dim] to logits [n, m, labels]."""
        flat_tokens = tf.reshape(patch_tokens, [-1, patch_tokens.shape[-1]])
        logits = self.output_layer(self.hidden_layer(flat_tokens))
        return tf.reshape(logits, [tf.shape(patch_tokens)[0], -1, self.output_layer.units])


class Prototypes(keras.Model):
    """One linear discriminant per tag. `prototypes.fit_prototypes` solves for its weights."""

    def __init__(self, feature_dim: int, tag_count: int) -> None:
        super().__init__(name="prototypes")
        self.discriminant = _build_dense("discriminant", feature_dim, tag_count, seed=0)
        self.built = True

    def call(self, patch_tokens: tf.Tensor) -> tf.Tensor:
        """Maps [rows, columns, feature_dim] to similarities [tags, rows, columns] in 0..1.

        They are clipped at the class's mean. Otherwise each round would shrink the masks towards
        the most discriminative part, such as a person's head.
        """
        return tf.clip_by_value(tf.transpose(self.discriminant(patch_tokens), [2, 0, 1]), 0, 1)


class ProposalClassifier(keras.Model):
    """The localizer: a two-layer MLP on the features inside and around a proposal."""

    def __init__(
        self, feature_dim: int, tag_count: int, hidden_dim: int, seed: int, initial_bias: float
    ) -> None:
        super().__init__(name="localizer")
        input_dim = 2 * feature_dim
        self.hidden_layer = _build_dense("hidden", input_dim, hidden_dim, seed, activation="relu")
        self.output_layer = _build_dense("classify", hidden_dim, tag_count, seed + 1, initial_bias)
        self.built = True

    def call(self, pooled_features: tf.Tensor) -> tf.Tensor:
        """Maps the result of `pool_proposal_features` to logits [proposals, tags]."""
        return self.output_layer(self.hidden_layer(pooled_features))


def pool_proposal_features(
    patch_tokens: tf.Tensor, superpixels: tf.Tensor, members: tf.Tensor
) -> tf.Tensor:
    """Concatenates each proposal's mean feature with that of the superpixels adjacent to it.

    Args:
        patch_tokens: float32 [rows, columns, feature_dim].
        superpixels: int32 [rows, columns].
        members: bool [proposals, superpixels].

    Returns:
        float32 [proposals, 2 * feature_dim].
    """
    count = tf.shape(members)[1]
    sums = tf.math.unsorted_segment_sum(patch_tokens, superpixels, count)
    areas = tf.math.unsorted_segment_sum(tf.ones_like(patch_tokens[..., :1]), superpixels, count)

    vertical_pairs = tf.reshape(superpixels[:-1] * count + superpixels[1:], [-1])
    horizontal_pairs = tf.reshape(superpixels[:, :-1] * count + superpixels[:, 1:], [-1])
    pairs = tf.concat([vertical_pairs, horizontal_pairs], axis=0)
    adjacency = tf.scatter_nd(pairs[:, None], tf.ones_like(pairs, tf.float32), [count * count])
    adjacency = tf.reshape(adjacency, [count, count])

    interior = tf.cast(members, tf.float32)
    context = tf.sign(interior @ (adjacency + tf.transpose(adjacency))) * (1 - interior)
    means = [(region @ sums) / tf.maximum(region @ areas, 1) for region in (interior, context)]
    return tf.concat(means, axis=1)


def _build_dense(
    name: str,
    input_dim: int,
    output_dim: int,
    seed: int,
    initial_bias: float = 0.0,
    activation: str | None = None,
) -> keras.Layer:
    bound = input_dim**-0.5
    layer = keras.layers.Dense(
        output_dim,
        activation,
        kernel_initializer=keras.initializers.RandomUniform(-bound, bound, seed),
        bias_initializer=keras.initializers.Constant(initial_bias),
        dtype="float32",
        name=name,
    )
    layer.build((None, input_dim))
    return layer

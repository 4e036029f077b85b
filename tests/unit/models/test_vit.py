import numpy as np
import scipy.special
import tensorflow as tf

from wsseg_tf.models import vit

FEATURE_DIM = 6
HEAD_COUNT = 2
EPSILON = 1e-5


def make_linear_weights(rng, input_dim=FEATURE_DIM, output_dim=FEATURE_DIM):
    kernel = rng.normal(0, 0.5, (input_dim, output_dim))
    return vit.LinearWeights(np.float32(kernel), np.float32(rng.normal(size=output_dim)))


def make_norm_weights(rng):
    return vit.NormWeights(*np.float32(rng.normal(size=(2, FEATURE_DIM))))


def apply_linear(tokens, weights):
    return tokens @ weights.kernel + weights.bias


def apply_layer_norm(tokens, weights):
    centered = tokens - tokens.mean(axis=-1, keepdims=True)
    std = np.sqrt(tokens.var(axis=-1, keepdims=True) + EPSILON)
    return centered / std * weights.scale + weights.bias


def apply_attention(tokens, weights):
    head_shape = (len(tokens), HEAD_COUNT, -1)
    query = apply_linear(tokens, weights.query).reshape(head_shape)
    key = apply_linear(tokens, weights.key).reshape(head_shape)
    value = apply_linear(tokens, weights.value).reshape(head_shape)
    logits = np.einsum("qhd,khd->hqk", query, key) / np.sqrt(query.shape[-1])
    attention = scipy.special.softmax(logits, axis=-1)
    attended = np.einsum("hqk,khd->qhd", attention, value).reshape(tokens.shape)
    return apply_linear(attended, weights.output), attention


def test_transformer_block_matches_numpy():
    rng = np.random.default_rng(0)
    weights = vit.BlockWeights(
        attention_norm=make_norm_weights(rng),
        attention=vit.AttentionWeights(*[make_linear_weights(rng) for _ in range(4)]),
        mlp_norm=make_norm_weights(rng),
        mlp=vit.MlpWeights(
            hidden=make_linear_weights(rng, output_dim=10),
            output=make_linear_weights(rng, input_dim=10),
        ),
    )
    tokens = np.float32(rng.normal(size=(5, FEATURE_DIM)))
    normalized = apply_layer_norm(tokens, weights.attention_norm)
    attended, expected_attention = apply_attention(normalized, weights.attention)
    expected = tokens + attended
    hidden = np.tanh(apply_linear(apply_layer_norm(expected, weights.mlp_norm), weights.mlp.hidden))
    expected += apply_linear(hidden, weights.mlp.output)

    block = vit.TransformerBlock(
        weights, head_count=HEAD_COUNT, epsilon=EPSILON, activation=tf.tanh, dtype="float32"
    )
    actual, attention = block(tokens)
    np.testing.assert_allclose(actual, expected, atol=1e-4)
    np.testing.assert_allclose(attention, expected_attention, atol=1e-5)
    assert not block.trainable_weights


def test_scale_outputs_equals_scaling_the_result():
    rng = np.random.default_rng(0)
    weights = make_linear_weights(rng, 3, 2)
    tokens = rng.normal(size=(4, 3))
    factors = np.float32([2, -0.5])
    actual = apply_linear(tokens, weights.scale_outputs(factors))
    np.testing.assert_allclose(actual, apply_linear(tokens, weights) * factors)


def test_extract_patches_flattens_in_row_major_order():
    image = np.arange(4 * 6 * 3).reshape(4, 6, 3)
    patches = vit.extract_patches(image, 2)
    assert patches.shape == (6, 12)
    np.testing.assert_array_equal(patches[4], image[2:4, 2:4].ravel())

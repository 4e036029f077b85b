import numpy as np

from wsseg_tf.config.loading import load_recipe
from wsseg_tf.methods.zoom_out.features import LAYERS, Projection, pool_zoom_out_features


def test_each_superpixel_gets_layer_means_luv_color_and_saliency():
    image = np.zeros((32, 32, 3), np.uint8)
    image[:, 16:] = 255
    activations = {
        name: np.full((1, 2, 3, 2), index, np.float32) for index, name in enumerate(LAYERS)
    }
    settings = load_recipe("zoom_out_paper").zoom_out.model_copy(update={"superpixels": 4})
    pooled = pool_zoom_out_features(image, activations, np.float32(image[..., 0] / 510), settings)
    corners = pooled.superpixels.numpy()[0, [0, -1]]
    np.testing.assert_allclose(pooled.descriptors[0], np.repeat(range(15), 2), atol=1e-3)
    np.testing.assert_allclose(pooled.colors.numpy()[corners], [[0, 0, 0], [100, 0, 0]], atol=0.1)
    np.testing.assert_allclose(pooled.saliency.numpy()[corners], [0, 0.5], atol=1e-3)


def test_projection_equalizes_layer_variances_and_keeps_the_principal_components():
    rng = np.random.default_rng(0)
    sample = (rng.normal(size=(400, 2)) @ rng.normal(size=(2, 6))).astype(np.float32)
    sample[:, 2:] = 1000 * sample[:, 2:] + 7

    def project_sample(component_count):
        projection = Projection([2, 4], component_count)
        projection.set_weights(projection.estimate_weights(sample, seed=0))
        return projection(sample).numpy()

    standardized = project_sample(component_count=0)
    layer_variances = np.add.reduceat(standardized.var(axis=0), [0, 2])
    np.testing.assert_allclose(layer_variances, [0.5, 0.5], rtol=1e-3)
    reduced = project_sample(component_count=2)
    assert reduced.shape == (400, 2)
    np.testing.assert_allclose(reduced @ reduced.T, standardized @ standardized.T, atol=1e-3)

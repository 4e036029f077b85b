"""The training report: one self-contained HTML page, rendered from `template.html`."""

import base64
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import jinja2
import numpy as np

from wsseg_tf.config.base import Recipe
from wsseg_tf.config.loading import flatten_recipe
from wsseg_tf.core.files import write_atomically
from wsseg_tf.core.version import VERSION
from wsseg_tf.datasets.classes import normalize_name
from wsseg_tf.datasets.mask_decoding import PALETTE
from wsseg_tf.datasets.validation import TaggedDataset
from wsseg_tf.metrics.iou import Scores
from wsseg_tf.reporting.class_diagnostics import Diagnostics
from wsseg_tf.reporting.overlays import FOREGROUND_COLOR, HIGHLIGHT_COLOR, encode_overlay_thumbnail


def write_report(
    path: Path,
    dataset: TaggedDataset,
    read_pseudo_mask: Callable[[str], np.ndarray],
    diagnostics: Diagnostics,
    rounds: Sequence[Mapping[str, float]],
    validation_scores: Scores | None,
    recipe: Recipe,
) -> None:
    """Writes the report of a run atomically. Its images are embedded, so it works offline.

    Args:
        path: The HTML file.
        dataset: The training set.
        read_pseudo_mask: Returns the labels, uint8 [H, W], for an image name.
        diagnostics: The result of `compute_diagnostics` for `dataset`.
        rounds: The metrics of each feedback round, by name. Empty for the other methods.
        validation_scores: The metrics on the validation set, if there is one.
        recipe: The settings of the run.

    Raises:
        DatasetError: If an image has changed since it was validated.
    """
    images_by_name = {image.name: image for image in dataset.images.images}

    def render_overlay_url(image_name: str, class_name: str | None = None) -> str:
        label = dataset.classes.index(class_name) if class_name else None
        labels = read_pseudo_mask(image_name)
        jpeg = encode_overlay_thumbnail(images_by_name[image_name].read(), labels, label)
        return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()

    def get_tag_names(image_name: str) -> list[str]:
        return [dataset.classes[tag] for tag in images_by_name[image_name].tags]

    page = _load_template().render(
        dataset=dataset,
        diagnostics=diagnostics,
        rounds=rounds,
        validation_scores=validation_scores,
        settings=flatten_recipe(recipe),
        version=VERSION,
        class_colors=[_format_css_color(color) for color in PALETTE[: len(dataset.classes)]],
        highlight_color=_format_css_color(HIGHLIGHT_COLOR),
        foreground_color=_format_css_color(FOREGROUND_COLOR),
        render_overlay_url=render_overlay_url,
        get_tag_names=get_tag_names,
        format_class_iou=_format_class_iou,
    )
    write_atomically(path, page)


def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("wsseg_tf.reporting", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("template.html")


def _format_class_iou(scores: Scores, class_name: str) -> str:
    """Returns the IoU of a class, which the ground truth may spell differently, or else a dash."""
    for name, iou in scores.iou.items():
        if normalize_name(name) == normalize_name(class_name):
            return f"{iou:.1f}"
    return "\N{EN DASH}"


def _format_css_color(rgb: Iterable[int]) -> str:
    return "#" + "".join(f"{channel:02x}" for channel in rgb)

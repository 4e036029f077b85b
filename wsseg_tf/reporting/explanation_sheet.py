"""The figure that `explain` writes per image: its mask, above rows of intermediate heatmaps."""

import io
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from wsseg_tf.reporting.overlays import draw_overlay

_MIN_CLASS_COUNT = 3
_MAX_CLASS_COUNT = 5
_HEATMAP_OPACITY = 0.75
_MASK_ROW_HEADING = "Result: the named class in pink, others in blue"

# The layout, in pixels.
_TILE_SIZE = 256
_MARGIN = 8
_LINE_HEIGHT = 20
_HEADING_FONT_SIZE = 15
_CAPTION_FONT_SIZE = 13

# A caption, and a 2-D map or an RGB image.
_Tile = tuple[str, np.ndarray]


def select_top_classes(labels: np.ndarray, presence: np.ndarray) -> list[int]:
    """Selects the foreground classes to show, by descending area and then presence.

    Args:
        labels: uint8 [H, W], the predicted mask.
        presence: float [tag_count], the probability that each class is in the image.

    Returns:
        Class indices from 1: up to five that are in `labels`, padded to three with absent ones.
    """
    class_count = len(presence) + 1
    histogram = cv2.calcHist([labels], [0], None, [class_count], [0, class_count])
    areas = histogram.ravel()[1:]
    selected_count = np.clip(np.count_nonzero(areas), _MIN_CLASS_COUNT, _MAX_CLASS_COUNT)
    ranking = np.lexsort((-presence, -areas))
    return [int(index) + 1 for index in ranking[:selected_count]]


def format_class_caption(classes: Sequence[str], label: int) -> str:
    """Returns "NAME [LABEL]". The index identifies a name for which the font has no glyphs."""
    return f"{classes[label]} [{label}]"


def draw_explanation_sheet(
    image: np.ndarray,
    labels: np.ndarray,
    presence: np.ndarray,
    captions: Mapping[int, str],
    maps: Mapping[str, Sequence[tuple[str, np.ndarray]]],
) -> bytes:
    """Draws a row with the image and one mask overlay per class, and below it rows of heatmaps.

    Args:
        image: uint8 [H, W, 3], RGB.
        labels: uint8 [H, W], the predicted mask.
        presence: float [tag_count], the probability that each class is in the image.
        captions: The caption of each class to show, by class index.
        maps: By row heading, the title and the values of each heatmap. The values are float
            [height, width] at any resolution, from 0 to 1.

    Returns:
        The content of a PNG file.
    """
    height, width = np.maximum(np.array(labels.shape) * _TILE_SIZE // max(labels.shape), 1)
    thumbnail = np.asarray(Image.fromarray(image).resize((width, height)))
    mask_tiles = [("image", thumbnail)]
    for label, caption in captions.items():
        overlay = draw_overlay(thumbnail, labels, label)
        mask_tiles.append((f"{caption}: presence {presence[label - 1]:.2f}", overlay))
    rows = {_MASK_ROW_HEADING: mask_tiles}
    for heading, heatmaps in maps.items():
        rows[heading] = [(title, _draw_heatmap(thumbnail, values)) for title, values in heatmaps]

    file = io.BytesIO()
    _draw_grid(rows, tile_height=len(thumbnail)).save(file, "PNG", compress_level=3)
    return file.getvalue()


def _draw_heatmap(image: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Returns `values` in the inferno colormap, blended over a grayscale copy of `image`."""
    height, width, _ = image.shape
    resized_values = cv2.resize(np.clip(values, 0, 1).astype(np.float32), (width, height))
    levels = np.rint(255 * resized_values).astype(np.uint8)
    colors = cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)[..., ::-1]  # BGR to RGB.
    gray = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None]
    return np.asarray(_HEATMAP_OPACITY * colors + (1 - _HEATMAP_OPACITY) * gray, np.uint8)


def _draw_grid(rows: Mapping[str, Sequence[_Tile]], tile_height: int) -> Image.Image:
    """Returns the tiles laid out in rows, each under its heading."""
    row_height = tile_height + 2 * _LINE_HEIGHT + _MARGIN
    column_width = _TILE_SIZE + _MARGIN
    column_count = max(len(tiles) for tiles in rows.values())
    size = (column_count * column_width + _MARGIN, len(rows) * row_height + _MARGIN)
    sheet = Image.new("RGB", size, "white")
    draw = ImageDraw.Draw(sheet)
    heading_font = ImageFont.load_default(_HEADING_FONT_SIZE)
    caption_font = ImageFont.load_default(_CAPTION_FONT_SIZE)
    for row_index, (heading, tiles) in enumerate(rows.items()):
        heading_top = _MARGIN + row_index * row_height
        tile_top = heading_top + _LINE_HEIGHT
        caption_top = tile_top + tile_height
        draw.text((_MARGIN, heading_top), heading, "black", heading_font)
        for column_index, (caption, pixels) in enumerate(tiles):
            left = _MARGIN + column_index * column_width
            sheet.paste(Image.fromarray(pixels), (left, tile_top))
            # Erases the overflow of the previous caption.
            caption_box = (left - _MARGIN, caption_top, sheet.width, caption_top + _LINE_HEIGHT)
            draw.rectangle(caption_box, "white")
            draw.text((left, caption_top + 2), caption, "dimgray", caption_font)
    return sheet

"""`boxes.json`, in which `predict` stores each image's boxes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from wsseg_tf.core.errors import ArtifactError
from wsseg_tf.core.json_format import JsonFormat, JsonObject
from wsseg_tf.datasets.boxes import Box

BOXES_FILE = "boxes.json"
_FORMAT = JsonFormat()


def write_boxes(path: Path, boxes: Mapping[str, Sequence[Box]]) -> None:
    """Writes `boxes`, which are keyed by image name, to `path` atomically."""
    entries = {name: list(map(_encode_box, boxes[name])) for name in sorted(boxes)}
    _FORMAT.write(path, {"photos": entries})


def read_boxes(path: Path) -> dict[str, list[Box]]:
    """Reads what `write_boxes` wrote to `path`.

    Returns:
        The boxes, by image name.

    Raises:
        ArtifactError: If the file is missing, corrupt or of a later format.
    """
    if not path.is_file():
        raise ArtifactError(
            f"{path} is missing.", hint="Run predict with `boxes=True` to write it."
        )
    with _FORMAT.read(path) as content:
        return {name: list(map(_decode_box, boxes)) for name, boxes in content["photos"].items()}


def _encode_box(box: Box) -> JsonObject:
    return {"class": box.class_name, "score": box.score, "box": box.xyxy}


def _decode_box(entry: JsonObject) -> Box:
    return Box(entry["class"], tuple(entry["box"]), entry["score"])

"""Measures the latency of single calls, from an image's file to its mask's file.

Usage: python -m tools.benchmark.calls [--api=RUN] [--saved_model=DIR] --image=PATH --report=FILE

The interfaces alternate on each image, because the speed of a shared machine drifts. Each image
counts with the fastest of a few calls. The report has each interface's mean wall and CPU seconds.
"""

import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from absl import flags

import wsseg_tf
from tools.command_line import run_tool
from wsseg_tf.cli.parsing import define_string

_REPEAT_COUNT = 3

# Reads the image at its first path, and writes the mask to its second.
_SegmentFile = Callable[[Path, Path], None]


def _load_segmenter(model_path: str) -> _SegmentFile:
    segmenter = wsseg_tf.Segmenter.load(model_path)

    def segment_file(image_path: Path, mask_path: Path) -> None:
        segmenter(image_path).save(mask_path)

    return segment_file


def _load_saved_model(model_path: str) -> _SegmentFile:
    import tensorflow as tf

    model = tf.saved_model.load(model_path)

    def segment_file(image_path: Path, mask_path: Path) -> None:
        outputs = model.signatures["serving_default"](tf.constant([image_path.read_bytes()]))
        mask_path.write_bytes(outputs["mask_bytes"].numpy()[0])

    return segment_file


_LOADERS = {"api": _load_segmenter, "saved_model": _load_saved_model}


def _time_call(function: _SegmentFile, image_path: Path, mask_path: Path) -> tuple[float, float]:
    """Returns the wall seconds and the CPU seconds of one call."""
    wall_start = time.perf_counter()
    cpu_start = time.process_time()
    function(image_path, mask_path)
    return time.perf_counter() - wall_start, time.process_time() - cpu_start


def define_flags(values: flags.FlagValues) -> None:
    """Adds the tool's flags to `values`."""
    define_string(values, "api", "A run directory, to call through `Segmenter`.")
    define_string(values, "saved_model", "An exported SavedModel.")
    flags.DEFINE_multi_string("image", None, "An image. May be repeated.", values, required=True)
    define_string(values, "report", "The JSON file to write.", required=True)


def main(values: flags.FlagValues) -> None:
    """Writes the report."""
    functions = {
        name: load_model(getattr(values, name))
        for name, load_model in _LOADERS.items()
        if getattr(values, name)
    }
    fastest_calls: dict[str, list[tuple[float, float]]] = {name: [] for name in functions}
    with tempfile.TemporaryDirectory() as directory:
        mask_path = Path(directory, "mask.png")
        for image_path in map(Path, values.image):
            calls: dict[str, list[tuple[float, float]]] = {name: [] for name in functions}
            for _ in range(_REPEAT_COUNT):
                for name, function in functions.items():
                    calls[name].append(_time_call(function, image_path, mask_path))
            for name, timings in calls.items():
                fastest_calls[name].append(min(timings))
    report = {name: np.mean(timings, axis=0).tolist() for name, timings in fastest_calls.items()}
    Path(values.report).write_text(json.dumps(report))


if __name__ == "__main__":
    run_tool(__doc__, define_flags, main)

"""Semantic segmentation learned from image tags alone.

    run = wsseg_tf.train("images/tags.csv", out="run")
    labels = wsseg_tf.Segmenter.load(run.path)("new.jpg").labels

Functions are imported on first use, so that `import wsseg_tf` is fast.
"""

import importlib
from typing import TYPE_CHECKING

from wsseg_tf.core.errors import (
    ArtifactError,
    CancelledError,
    CheckpointError,
    DatasetError,
    ExecutionError,
    OutputExistsError,
    ParameterError,
    RecipeError,
    StorageError,
    UserError,
)
from wsseg_tf.core.version import VERSION

if TYPE_CHECKING:
    from wsseg_tf.api.caching import cache
    from wsseg_tf.api.conversion import convert
    from wsseg_tf.api.demonstration import demo
    from wsseg_tf.api.evaluation import evaluate, evaluate_boxes
    from wsseg_tf.api.explanation import explain
    from wsseg_tf.api.exporting import export
    from wsseg_tf.api.prediction import predict
    from wsseg_tf.api.preparation import prepare
    from wsseg_tf.api.segmenter import Segmenter
    from wsseg_tf.api.training import train
    from wsseg_tf.core.progress import Progress
    from wsseg_tf.formats.data_source import DataSource

__version__ = VERSION
__all__ = [
    "ArtifactError",
    "CancelledError",
    "CheckpointError",
    "DataSource",
    "DatasetError",
    "ExecutionError",
    "OutputExistsError",
    "ParameterError",
    "Progress",
    "RecipeError",
    "Segmenter",
    "StorageError",
    "UserError",
    "cache",
    "convert",
    "demo",
    "evaluate",
    "evaluate_boxes",
    "explain",
    "export",
    "predict",
    "prepare",
    "train",
]

_LAZY_MODULES = {
    "DataSource": "formats.data_source",
    "Progress": "core.progress",
    "Segmenter": "api.segmenter",
    "cache": "api.caching",
    "convert": "api.conversion",
    "demo": "api.demonstration",
    "evaluate": "api.evaluation",
    "evaluate_boxes": "api.evaluation",
    "explain": "api.explanation",
    "export": "api.exporting",
    "predict": "api.prediction",
    "prepare": "api.preparation",
    "train": "api.training",
}

if not TYPE_CHECKING:  # A type checker should still report a misspelled name.

    def __getattr__(name: str) -> object:
        if name not in _LAZY_MODULES:
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        return getattr(importlib.import_module(f"{__name__}.{_LAZY_MODULES[name]}"), name)

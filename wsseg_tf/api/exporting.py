"""A trained model as a SavedModel for TF Serving."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from wsseg_tf.core.errors import ParameterError
from wsseg_tf.pipelines.export import export_run
from wsseg_tf.pipelines.finished_run import FinishedRun

_DTYPES = ("float32", "bfloat16")


@dataclasses.dataclass(frozen=True)
class Export:
    """The result of `export`.

    Attributes:
        path: The SavedModel's directory.
        version: Its number, which is that directory's name.
        classes: The name of each label in its masks.
    """

    path: Path
    version: int
    classes: tuple[str, ...]


def export(
    model: str | Path,
    out: str | Path,
    *,
    dtype: str = "float32",
    settings: Mapping[str, object] | None = None,
) -> Export:
    """Writes the whole `Segmenter`, in stock TensorFlow ops, as the next version under `out`.

    Args:
        model: A run directory.
        out: The directory that the server watches.
        dtype: The compute dtype. bfloat16 is faster only on CPUs that support it.
        settings: Overrides of prediction-time settings, such as `{"crf.passes": 0}`.

    Returns:
        The new version.

    Raises:
        ParameterError: If `dtype` is neither float32 nor bfloat16.
        ArtifactError: If `model` is not a finished run.
        RecipeError: If the model calls Python code, as `zoom_out` and pydensecrf do.
    """
    if dtype not in _DTYPES:
        raise ParameterError(
            f"Unknown dtype '{dtype}'.", hint="Pass `dtype='float32'` or `dtype='bfloat16'`."
        )
    run = FinishedRun.open(model, {**(settings or {}), "trunk.precision": dtype})
    path = export_run(run, Path(out).expanduser())
    return Export(path, int(path.name), run.classes)

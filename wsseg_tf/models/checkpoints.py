"""Weights as safetensors files. A checkpoint is a directory with a config and a weights file."""

import json
import shutil
import zlib
from collections.abc import Mapping
from pathlib import Path

import keras
import numpy as np
import safetensors
import safetensors.numpy

from wsseg_tf.core.errors import CheckpointError
from wsseg_tf.core.files import write_atomically
from wsseg_tf.core.json_format import JsonObject
from wsseg_tf.core.limits import SETTINGS_LIMIT

CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
CHECKPOINT_FILES = (CONFIG_FILE, WEIGHTS_FILE)
# Where a joined checkpoint holds its second network: a key of the config, and a weight name prefix.
SECOND_CONFIG_KEY = "second"
SECOND_WEIGHT_PREFIX = "second."
_CHECKSUM_KEY = "crc32"


def copy_checkpoint(source: Path, target: Path) -> None:
    """Copies the checkpoint in the directory `source` into `target`, which is created."""
    target.mkdir(parents=True, exist_ok=True)
    for name in CHECKPOINT_FILES:
        shutil.copyfile(source / name, target / name)


def join_checkpoints(first: Path, second: Path, target: Path) -> None:
    """Writes two checkpoints as one.

    Args:
        first: The checkpoint whose config keys and weight names are kept.
        second: The checkpoint that goes under `SECOND_CONFIG_KEY` and `SECOND_WEIGHT_PREFIX`.
        target: The output directory, which is created.

    Raises:
        CheckpointError: If a config or a weights file is corrupt.
    """
    try:
        config = read_config(first)
        config[SECOND_CONFIG_KEY] = read_config(second)
    except (ValueError, TypeError) as error:
        raise CheckpointError(
            f"The {CONFIG_FILE} in {first} or {second} is corrupt ({error})."
        ) from error
    weights = read_weights(first / WEIGHTS_FILE)
    for name, value in read_weights(second / WEIGHTS_FILE).items():
        weights[SECOND_WEIGHT_PREFIX + name] = value
    write_atomically(target / CONFIG_FILE, json.dumps(config))
    write_atomically(target / WEIGHTS_FILE, safetensors.numpy.save(weights))


def read_config(directory: Path) -> JsonObject:
    """Returns the parsed config of the checkpoint in `directory`.

    Raises:
        StorageError: If the file exceeds the size limit, or is not a regular file.
        ValueError: If it is not JSON.
    """
    config: JsonObject = json.loads(SETTINGS_LIMIT.read(directory / CONFIG_FILE))
    return config


def read_weights(path: Path) -> dict[str, np.ndarray]:
    """Returns the arrays of a safetensors file by name, as float32.

    Raises:
        CheckpointError: If the file is missing, corrupt or not a regular file.
    """
    if not path.is_file():  # Opening a pipe would block indefinitely.
        raise CheckpointError(f"The weights {path} are missing, or are not a regular file.")
    try:
        weights = safetensors.numpy.load_file(path)
    except (safetensors.SafetensorError, TypeError, AttributeError) as error:
        raise CheckpointError(f"The weights {path} are corrupt ({error}).") from error
    return {name: value.astype(np.float32, copy=False) for name, value in weights.items()}


def select_weights(weights: Mapping[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    """Returns the `weights` whose names start with `prefix`, with the prefix removed."""
    return {
        name.removeprefix(prefix): value
        for name, value in weights.items()
        if name.startswith(prefix)
    }


def save_model(model: keras.Model, path: Path) -> None:
    """Writes the weights of `model` atomically to the safetensors file `path`, by layer name."""
    weights = {name: variable.numpy() for name, variable in _collect_variables(model).items()}
    metadata = {_CHECKSUM_KEY: _compute_checksum(weights)}
    write_atomically(path, safetensors.numpy.save(weights, metadata))


def restore_model(model: keras.Model, path: Path) -> None:
    """Assigns stored weights to a model.

    Args:
        model: A built model.
        path: A file that `save_model` wrote.

    Raises:
        CheckpointError: If the file is missing or corrupt, or a weight of `model` is absent from it
            or has another shape.
    """
    weights = read_weights(path)
    with safetensors.safe_open(path, "numpy") as file:
        checksum = (file.metadata() or {}).get(_CHECKSUM_KEY)  # Release 0.1.0 stored none.
    if checksum is not None and checksum != _compute_checksum(weights):
        raise CheckpointError(f"The weights {path} are corrupt: they fail their checksum.")
    for name, variable in _collect_variables(model).items():
        if name not in weights or weights[name].shape != variable.shape:
            raise CheckpointError(
                f"The weights {path} do not match the run's settings: expected '{name}' with shape"
                f" {tuple(variable.shape)}."
            )
        variable.assign(weights[name])


def _compute_checksum(weights: Mapping[str, np.ndarray]) -> str:
    """Returns the CRC-32 of the float32 values in the order of their names."""
    checksum = 0
    for name in sorted(weights):
        checksum = zlib.crc32(np.ascontiguousarray(weights[name], np.float32).data, checksum)
    return f"{checksum:08x}"


def _collect_variables(model: keras.Model) -> dict[str, keras.Variable]:
    """Names the variables by their layers' names alone. Keras's paths depend on the build scope."""
    variables: dict[str, keras.Variable] = {}
    for layer in model.layers:
        if isinstance(layer, keras.Model):
            layer_variables = _collect_variables(layer)
        else:
            layer_variables = {variable.name: variable for variable in layer.weights}
        for name, variable in layer_variables.items():
            variables[f"{layer.name}.{name}"] = variable
    return variables

"""Locates a recipe's pretrained weights: on Hugging Face, or in a local directory or file."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from wsseg_tf.config.base import TrunkSettings
from wsseg_tf.config.mlp_feedback import DinoV2TrunkSettings, SecondTrunkSettings
from wsseg_tf.config.vgg16 import Vgg16TrunkSettings
from wsseg_tf.core.errors import CheckpointError, OutputExistsError
from wsseg_tf.core.files import stage_outputs
from wsseg_tf.core.fingerprints import compute_file_digest, compute_fingerprint
from wsseg_tf.core.locks import lock_shared
from wsseg_tf.models.checkpoints import (
    CHECKPOINT_FILES,
    CONFIG_FILE,
    WEIGHTS_FILE,
    join_checkpoints,
    read_config,
)
from wsseg_tf.models.dinov2 import DinoV2Config
from wsseg_tf.models.vgg16_weights import convert_keras_weights


def locate_checkpoint(settings: TrunkSettings, weights_directory: Path) -> Path:
    """Finds a trunk's checkpoint, and downloads or derives it on first use.

    Args:
        settings: The recipe's `trunk` table.
        weights_directory: The local cache of derived checkpoints, which are converted Keras files
            and joined pairs of networks. Each goes to `weights_directory/<fingerprint>/`.

    Returns:
        The directory that holds `CONFIG_FILE` and `WEIGHTS_FILE`.

    Raises:
        CheckpointError: If the download fails, or a local checkpoint is incomplete or corrupt.
        StorageError: If `weights_directory` is needed and is not writable.
    """
    if isinstance(settings, Vgg16TrunkSettings) and settings.keras_file:
        keras_file = Path(settings.keras_file).expanduser()
        write_converted = functools.partial(convert_keras_weights, keras_file)
        return _derive_checkpoint(weights_directory, [keras_file], write_converted)
    first = _fetch_checkpoint(settings, "trunk")
    if isinstance(settings, DinoV2TrunkSettings) and settings.second.is_used:
        second = _fetch_checkpoint(settings.second, "trunk.second")
        sources = [directory / name for directory in (first, second) for name in CHECKPOINT_FILES]
        write_joined = functools.partial(join_checkpoints, first, second)
        return _derive_checkpoint(weights_directory, sources, write_joined)
    return first


def _derive_checkpoint(
    weights_directory: Path, sources: Sequence[Path], write_checkpoint: Callable[[Path], None]
) -> Path:
    """Returns the checkpoint that is computed from the files `sources`, and writes it if absent."""
    directory = weights_directory / compute_fingerprint(*map(compute_file_digest, sources))
    # Read first: a directory that appears later is another process's, and is complete.
    existed = directory.exists()
    if (directory / WEIGHTS_FILE).exists():
        return directory
    try:
        with (
            lock_shared(weights_directory),
            stage_outputs(weights_directory, overwrite=existed) as staging_directory,
        ):
            write_checkpoint(staging_directory / directory.name)
    except (OutputExistsError, OSError):
        # Another process may have published the same checkpoint first.
        if not (directory / WEIGHTS_FILE).exists():
            raise
    return directory


def _fetch_checkpoint(settings: TrunkSettings | SecondTrunkSettings, table_name: str) -> Path:
    """Returns a checkpoint in Hugging Face's layout. `table_name` is the recipe's key for it."""
    if not settings.folder:
        return _download_checkpoint(settings, table_name)
    directory = Path(settings.folder).expanduser()
    missing = [name for name in CHECKPOINT_FILES if not (directory / name).is_file()]
    if missing:
        raise CheckpointError(f"The trunk's directory {directory} lacks {' and '.join(missing)}.")
    return directory


def _download_checkpoint(settings: TrunkSettings | SecondTrunkSettings, table_name: str) -> Path:
    """The config comes first, so that an unsupported network fails before its weights download."""
    directory = _download_file(settings, CONFIG_FILE, table_name).parent
    if not isinstance(settings, Vgg16TrunkSettings):
        try:
            DinoV2Config.from_json(read_config(directory))
        except (ValueError, TypeError, AttributeError) as error:
            raise CheckpointError(
                f"{settings.repository} is not a DINOv2 that wsseg can run. {error}"
            ) from error
    return _download_file(settings, WEIGHTS_FILE, table_name).parent


def _download_file(
    settings: TrunkSettings | SecondTrunkSettings, name: str, table_name: str
) -> Path:
    import huggingface_hub  # Slow to import, and prediction never needs it.

    revision = settings.revision or "main"
    try:
        return Path(huggingface_hub.hf_hub_download(settings.repository, name, revision=revision))
    except Exception as error:  # The hub's errors and its HTTP client's share no base class.
        raise CheckpointError(
            f"Cannot download the trunk's weights, {' and '.join(CHECKPOINT_FILES)} from"
            f" https://huggingface.co/{settings.repository}/tree/{revision}"
            f" ({type(error).__name__}).",
            hint="Put both files in a directory, and pass"
            f" `settings={{'{table_name}.folder': 'DIRECTORY'}}`.",
        ) from error

"""The trunk classes, by the recipe setting `trunk.network`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from wsseg_tf.config.base import TrunkSettings
from wsseg_tf.models.dinov2_trunk import DinoV2Trunk
from wsseg_tf.models.trunk import Trunk
from wsseg_tf.models.vgg16_trunk import Vgg16Trunk

# Each takes a checkpoint directory and its own subclass of `TrunkSettings`.
_TRUNK_CLASSES: Mapping[str, Callable[[Path, Any], Trunk[Any]]] = {
    "dinov2": DinoV2Trunk,
    "vgg16": Vgg16Trunk,
}


def build_trunk(settings: TrunkSettings, checkpoint_directory: Path) -> Trunk[Any]:
    """Builds the trunk that `settings.network` names, and loads its weights.

    Args:
        settings: The recipe's `trunk` table.
        checkpoint_directory: The result of `locate_checkpoint`, or a run's copy of it.

    Returns:
        The trunk. Its checkpoint has not been hashed.

    Raises:
        CheckpointError: If the checkpoint is corrupt, or is of another network.
    """
    return _TRUNK_CLASSES[settings.network](checkpoint_directory, settings)

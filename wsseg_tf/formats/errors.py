"""The errors of readers that the registry or the user can resolve."""

import re

from wsseg_tf.core.errors import DatasetError

_PARAMETER_NAME = re.compile(r"`([a-z_]+)[`=]")


class AmbiguousDatasetError(DatasetError):
    """A dataset has several meanings, and `hint` names the `DataSource` field that selects one."""

    def __str__(self) -> str:
        names = dict.fromkeys(_PARAMETER_NAME.findall(self.hint))
        if not names:
            return super().__str__()
        flags = ", ".join(f"--{name}" for name in names)
        return self.format_message(f"{self.hint} (On the command line: {flags}.)")


class NoTagsError(DatasetError):
    """A file or a directory holds no tags, so another layout in the same directory may."""

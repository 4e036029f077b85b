"""Versioned JSON files, which ordered migrations bring up to date as they are read."""

import contextlib
import dataclasses
import json
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from wsseg_tf.core.errors import ArtifactError
from wsseg_tf.core.files import write_atomically
from wsseg_tf.core.limits import JSON_LIMIT

JsonObject = dict[str, Any]
Migration = Callable[[JsonObject], JsonObject]


@dataclasses.dataclass(frozen=True)
class JsonFormat:
    """One kind of stored file. Its field `format` holds the version that wrote it.

    Attributes:
        migrations: Entry n converts format n + 1 to n + 2. Append only.
    """

    migrations: Sequence[Migration] = ()

    @property
    def version(self) -> int:
        """The current format."""
        return len(self.migrations) + 1

    def write(self, path: Path, content: Mapping[str, object]) -> None:
        """Writes `content` atomically in the current format."""
        write_atomically(path, json.dumps({"format": self.version, **content}, indent=1))

    @contextlib.contextmanager
    def read(self, path: Path) -> Iterator[JsonObject]:
        """Yields the content in the current format. The file is not changed.

        Raises:
            ArtifactError: If the file is of a later format or is corrupt, which includes a missing
                or mistyped field that the block accesses.
        """
        try:
            content = json.loads(JSON_LIMIT.read(path))
            stored_version = operator.index(content["format"])
            if stored_version > self.version:
                raise ArtifactError(
                    f"{path} has format {stored_version}; this wsseg reads up to {self.version}."
                    " Upgrade wsseg."
                )
            if stored_version < 1:
                raise ValueError(f"invalid format {stored_version}")
            for migrate in self.migrations[stored_version - 1 :]:
                content = migrate(content)
            yield content
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise ArtifactError(f"{path} is corrupt, or was not written by wsseg.") from error

"""The maximum size of each kind of input file. `docs/data.md` states the limits."""

import dataclasses
import stat
from pathlib import Path

from wsseg_tf.core.errors import StorageError


@dataclasses.dataclass(frozen=True)
class SizeLimit:
    """A limit of `megabytes` for files of one kind, which error messages call `description`."""

    description: str
    megabytes: float

    @property
    def max_bytes(self) -> int:
        """The limit in bytes."""
        return round(self.megabytes * 10**6)

    def check(self, size: int, name: str | Path) -> None:
        """Raises `StorageError` if `size`, the bytes in the file `name`, exceeds the limit."""
        if size > self.max_bytes:
            raise StorageError(
                f"{name}: larger than {self.megabytes:g} MB, the limit for {self.description}."
            )

    def read(self, path: Path) -> bytes:
        """Returns the content of a file.

        Raises:
            StorageError: If it exceeds the limit or is not a regular file. It is then not read.
        """
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # A pipe or a device has no size, and may never end.
            raise StorageError(f"{path}: not a regular file.")
        self.check(status.st_size, path)
        return path.read_bytes()


IMAGE_LIMIT = SizeLimit("an image or a mask", 500)
TABLE_LIMIT = SizeLimit("a table or a list", 200)
JSON_LIMIT = SizeLimit("JSON", 1000)
XML_LIMIT = SizeLimit("an image's XML", 10)
MATLAB_LIMIT = SizeLimit("a MATLAB file, compressed or not", 100)
SETTINGS_LIMIT = SizeLimit("settings or class names", 0.1)

"""Translates TensorFlow's file system exceptions."""

import contextlib
from collections.abc import Iterator

from wsseg_tf.core.errors import StorageError


@contextlib.contextmanager
def translate_file_errors() -> Iterator[None]:
    """Raises `StorageError` for a missing file, a full disk, a denied access or a failed URL."""
    from tensorflow import errors

    try:
        yield
    except (
        errors.AbortedError,  # A remote store that has failed all retries.
        errors.FailedPreconditionError,
        errors.NotFoundError,
        errors.PermissionDeniedError,
        errors.ResourceExhaustedError,
        errors.UnimplementedError,  # An unknown URL scheme.
    ) as error:
        raise StorageError(error.message) from error

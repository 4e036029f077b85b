"""Standard error: log messages, and the one message and exit status of a failed command."""

import contextlib
import logging
import sys
from collections.abc import Callable, Iterator
from typing import TextIO

import tqdm

from wsseg_tf.cli.hints import translate_hint
from wsseg_tf.core.errors import UserError

_USER_ERROR_STATUS = 2
_INTERRUPTED_STATUS = 130

_logger = logging.getLogger("wsseg_tf")


def run_in_console(program_name: str, command: Callable[[], None]) -> int:
    """Calls `command`, and writes its log messages of level INFO and above to standard error.

    Args:
        program_name: The prefix of the error message.
        command: The program's work. An error that the user can fix is shown without a traceback.

    Returns:
        The exit status: 0, 2 after an error that the user can fix, or 130 after an interrupt.
    """
    with _log_to_console():
        try:
            command()
        except UserError as error:
            _logger.error("%s: %s", program_name, error.format_message(translate_hint(error.hint)))
            return _USER_ERROR_STATUS
        except OSError as error:
            path_prefix = f"{error.filename}: " if error.filename else ""
            _logger.error("%s: %s%s.", program_name, path_prefix, error.strerror or error)
            return _USER_ERROR_STATUS
        except MemoryError:
            _logger.error("%s: Out of memory. Smaller images need less.", program_name)
            return _USER_ERROR_STATUS
        except KeyboardInterrupt:
            _logger.error("%s: Stopped. Run the same command again to resume.", program_name)
            return _INTERRUPTED_STATUS
    return 0


class _ConsoleHandler(logging.StreamHandler[TextIO]):
    """Writes each message above the progress bar, and not into it."""

    def emit(self, record: logging.LogRecord) -> None:
        with tqdm.tqdm.external_write_mode(file=self.stream):
            super().emit(record)


def _is_for_console(record: logging.LogRecord) -> bool:
    """The methods' losses and counters are for the log and the report."""
    return record.levelno > logging.INFO or not record.name.startswith("wsseg_tf.methods.")


@contextlib.contextmanager
def _log_to_console() -> Iterator[None]:
    handler = _ConsoleHandler(sys.stderr)
    handler.setLevel(logging.INFO)
    handler.addFilter(_is_for_console)
    previous_level = _logger.level
    previous_propagate = _logger.propagate
    _logger.addHandler(handler)
    _logger.setLevel(logging.INFO)
    _logger.propagate = False
    try:
        yield
    finally:
        _logger.removeHandler(handler)
        _logger.setLevel(previous_level)
        _logger.propagate = previous_propagate

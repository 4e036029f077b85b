import errno
import logging

import pytest

from wsseg_tf.cli.console import run_in_console
from wsseg_tf.core.errors import DatasetError


def run_failing_command(error):
    def raise_error():
        raise error

    return run_in_console("wsseg", raise_error)


def test_only_hint_is_translated(capsys):
    error = DatasetError("`out` is corrupt.", hint="Pass `skip_bad=True`:", details=["`data`.jpg"])
    assert run_failing_command(error) == 2
    assert capsys.readouterr() == ("", "wsseg: `out` is corrupt. Pass --skip_bad:\n  `data`.jpg\n")


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (OSError(errno.ENOSPC, "No space left", "run"), 2, "wsseg: run: No space left.\n"),
        (OSError("Broken"), 2, "wsseg: Broken.\n"),
        (KeyboardInterrupt(), 130, "wsseg: Stopped. Run the same command again to resume.\n"),
    ],
)
def test_error_gives_message_and_status(capsys, error, status, message):
    assert run_failing_command(error) == status
    assert capsys.readouterr().err == message


def test_unexpected_error_propagates():
    with pytest.raises(ZeroDivisionError):
        run_failing_command(ZeroDivisionError())


def test_console_omits_debug_messages_and_restores_logger(capsys):
    logger = logging.getLogger("wsseg_tf")
    previous_state = (logger.level, logger.propagate, list(logger.handlers))

    def log_messages():
        logger.setLevel(logging.DEBUG)  # As a log file does.
        logger.getChild("module").debug("counter")
        logger.getChild("module").info("phase")

    assert run_in_console("wsseg", log_messages) == 0
    assert capsys.readouterr() == ("", "phase\n")
    assert (logger.level, logger.propagate, logger.handlers) == previous_state

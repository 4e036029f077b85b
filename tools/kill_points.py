"""Runs a `wsseg` command in a child process that kills itself at a chosen point. It needs Linux."""

import collections
import dataclasses
import enum
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

from wsseg_tf.cli.main import main as run_wsseg
from wsseg_tf.core.files import PARTIAL_NAME

_JOURNAL_FILE = "journal"
_LOG_FILE = "command.log"
_SHARD_SUFFIX = ".tfrecord"
# The child is forked from a server that has imported these, so no attempt waits for TensorFlow.
_PRELOADED_MODULES = ["wsseg_tf.pipelines.training", "wsseg_tf.methods.registry"]


class Trigger(enum.StrEnum):
    """What causes a kill, in the order in which a command first reaches each.

    Attributes:
        TIMER: A delay after the command starts to write its first shard.
        SHARD: The rename that completes a shard or a feature file.
        FILE: The rename that completes any other file, such as a mask or a manifest.
        PUBLISH: A rename that moves an entry out of a staging directory.
        DELETE: The deletion of a shard, in the final cleanup.
    """

    TIMER = enum.auto()
    SHARD = enum.auto()
    FILE = enum.auto()
    PUBLISH = enum.auto()
    DELETE = enum.auto()


@dataclasses.dataclass(frozen=True)
class KillPoint:
    """Kills after `position` seconds for the timer, or else before that occurrence, from 1."""

    trigger: Trigger
    position: float


@dataclasses.dataclass(frozen=True)
class Attempt:
    """What one execution of a command did.

    Attributes:
        was_killed: Whether it reached its kill point.
        started_shards: The shards that it started to write.
        event_counts: How often each trigger but the timer occurred.
        seconds: The time from its first shard to its end, or 0 if it was killed.
    """

    was_killed: bool
    started_shards: set[Path]
    event_counts: collections.Counter[Trigger]
    seconds: float


def run_attempt(arguments: Sequence[str], directory: Path, point: KillPoint | None) -> Attempt:
    """Runs a command until it finishes or is killed with SIGKILL.

    Args:
        arguments: The `wsseg` command, without `--out`.
        directory: Receives its output in `out`, its cache in `cache`, and its log.
        point: Where to kill it, or None.

    Returns:
        What it did.

    Raises:
        SystemExit: If it fails.
    """
    directory.mkdir(parents=True, exist_ok=True)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED_MODULES)
    process = context.Process(target=_run_child, args=(arguments, directory, point))
    process.start()
    process.join()
    if process.exitcode not in (0, -signal.SIGKILL):
        raise SystemExit(f"FAILED: Exit status {process.exitcode}. See {directory / _LOG_FILE}")

    started_shards = set()
    event_counts = collections.Counter[Trigger]()
    seconds = 0.0
    for line in (directory / _JOURNAL_FILE).read_text().splitlines():
        key, _, value = line.partition(" ")
        if key == "start":
            started_shards.add(Path(value))
        elif key == "seconds":
            seconds = float(value)
        else:
            event_counts[Trigger(key)] += 1
    return Attempt(process.exitcode != 0, started_shards, event_counts, seconds)


def find_complete_shards(directory: Path) -> set[Path]:
    """Returns the shards and feature files below `directory`. Each appears only when complete."""
    return set(directory.rglob(f"*{_SHARD_SUFFIX}"))


def _run_child(arguments: Sequence[str], directory: Path, point: KillPoint | None) -> None:
    os.environ["WSSEG_CACHE"] = str(directory / "cache")
    with (directory / _LOG_FILE).open("a") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    # Line buffering keeps the journal complete up to the kill. An audit hook cannot be removed, so
    # the file stays open until the process exits.
    monitor = _Monitor(point, (directory / _JOURNAL_FILE).open("w", buffering=1))
    shard_logger = logging.getLogger("wsseg_tf.execution.shards")
    shard_logger.setLevel(logging.DEBUG)
    shard_logger.addHandler(monitor)
    sys.addaudithook(monitor.handle_audit_event)
    exit_status = run_wsseg([*arguments, f"--out={directory / 'out'}"])
    monitor.finish_journal()
    sys.exit(exit_status)


class _Monitor(logging.Handler):
    """Records the child's file operations in `journal`, and kills the child at `point`."""

    def __init__(self, point: KillPoint | None, journal: TextIO) -> None:
        super().__init__()
        self._point = point
        self._journal = journal
        self._event_counts = collections.Counter[Trigger]()
        self._start_time: float | None = None
        self._timer: threading.Timer | None = None

    def emit(self, record: logging.LogRecord) -> None:
        """Receives the message that `write_records` logs for each shard."""
        self._journal.write(f"start {record.getMessage().removeprefix('Writing ')}\n")
        if self._start_time is None:
            self._start_time = time.monotonic()
            if self._point and self._point.trigger == Trigger.TIMER:
                self._timer = threading.Timer(self._point.position, _kill_own_process)
                self._timer.start()

    def handle_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Is called before each audited operation."""
        trigger = _classify_event(event, arguments)
        if trigger is None:
            return
        self._journal.write(f"{trigger}\n")
        self._event_counts[trigger] += 1
        if self._point == KillPoint(trigger, self._event_counts[trigger]):
            _kill_own_process()

    def finish_journal(self) -> None:
        """Cancels the timer, and records the time since the first shard."""
        if self._timer:
            self._timer.cancel()
        if self._start_time is not None:
            self._journal.write(f"seconds {time.monotonic() - self._start_time}\n")


def _classify_event(event: str, arguments: tuple[Any, ...]) -> Trigger | None:
    if event == "os.remove" and os.fsdecode(arguments[0]).endswith(_SHARD_SUFFIX):
        return Trigger.DELETE
    if event != "os.rename":
        return None
    source = Path(os.fsdecode(arguments[0]))
    target = Path(os.fsdecode(arguments[1]))
    if PARTIAL_NAME.fullmatch(source.name):
        return Trigger.SHARD if target.suffix == _SHARD_SUFFIX else Trigger.FILE
    if PARTIAL_NAME.fullmatch(source.parent.name):
        return Trigger.PUBLISH
    return None


def _kill_own_process() -> None:
    os.kill(os.getpid(), signal.SIGKILL)

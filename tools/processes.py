"""Measures the time and the memory of a command. It needs Linux."""

import dataclasses
import os
import resource
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

WSSEG_COMMAND = (sys.executable, "-m", "wsseg_tf")


@dataclasses.dataclass(frozen=True)
class ResourceUsage:
    """What a command consumed.

    Attributes:
        wall_seconds: The elapsed time.
        cpu_seconds: The user and system time of the process and all its descendants.
        peak_gigabytes: The peak resident memory of the largest of those processes.
    """

    wall_seconds: float
    cpu_seconds: float
    peak_gigabytes: float


def measure_command(command: Sequence[object], cache_directory: Path) -> ResourceUsage:
    """Runs a command, and forwards both of its output streams to standard error.

    Args:
        command: The program and its arguments, which are converted to text.
        cache_directory: Its `WSSEG_CACHE`.

    Returns:
        What it consumed.

    Raises:
        SystemExit: If it fails.
    """
    arguments = list(map(str, command))
    # A child inherits its parent's peak memory, so a small launcher process is the parent.
    launcher = subprocess.run(
        [sys.executable, "-P", __file__, *arguments],
        env={**os.environ, "WSSEG_CACHE": str(cache_directory)},
        stdout=subprocess.PIPE,
        text=True,
    )
    if launcher.returncode:
        raise SystemExit(f"Exit status {launcher.returncode}: {shlex.join(arguments)}")
    return ResourceUsage(*map(float, launcher.stdout.split()))


def _launch_command(command: Sequence[str]) -> int:
    """Runs `command`, prints the fields of its `ResourceUsage`, and returns its exit status."""
    start_time = time.perf_counter()
    exit_status = subprocess.call(command, stdout=sys.stderr)
    wall_seconds = time.perf_counter() - start_time
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(wall_seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)
    return exit_status


if __name__ == "__main__":
    sys.exit(_launch_command(sys.argv[1:]))

"""Trains as `wsseg train` does, and records the time of each progress phase.

Usage: python -m tools.benchmark.phases --data=PATH --out=RUN --report=FILE
"""

import dataclasses
import json
import time
from pathlib import Path

from absl import flags

import wsseg_tf
from tools.command_line import define_text, run_tool
from wsseg_tf import Progress
from wsseg_tf.cli import options
from wsseg_tf.cli.parsing import define_string
from wsseg_tf.cli.process import configure_process
from wsseg_tf.config.loading import DEFAULT_RECIPE


@dataclasses.dataclass(frozen=True)
class PhaseTiming:
    """One progress phase.

    Attributes:
        label: See `Progress.phase`.
        unit: See `Progress.unit`.
        computed_count: The completed units that were not cached.
        wall_seconds: The time from its first update to its last.
        cpu_seconds: The CPU time of the process in that interval.
    """

    label: str
    unit: str
    computed_count: int
    wall_seconds: float
    cpu_seconds: float


class PhaseRecorder:
    """A progress callback.

    Attributes:
        timings: The phases so far, in order.
    """

    def __init__(self) -> None:
        self.timings: list[PhaseTiming] = []
        self._previous: Progress | None = None
        self._wall_start = 0.0
        self._cpu_start = 0.0

    def __call__(self, progress: Progress) -> None:
        """Updates the current phase's timing, or starts that of a new phase."""
        if self._continues_phase(progress):
            self.timings.pop()
        else:
            self._wall_start = time.perf_counter()
            self._cpu_start = time.process_time()
        timing = PhaseTiming(
            label=progress.phase,
            unit=progress.unit,
            computed_count=progress.completed - progress.cached,
            wall_seconds=time.perf_counter() - self._wall_start,
            cpu_seconds=time.process_time() - self._cpu_start,
        )
        self.timings.append(timing)
        self._previous = progress

    def _continues_phase(self, progress: Progress) -> bool:
        if self._previous is None or self._previous.phase != progress.phase:
            return False
        return progress.completed >= self._previous.completed


def read_timings(report_path: Path) -> list[PhaseTiming]:
    """Returns the phases in a report that this tool has written."""
    return [PhaseTiming(**fields) for fields in json.loads(report_path.read_bytes())]


def define_flags(values: flags.FlagValues) -> None:
    """Adds the tool's flags to `values`."""
    options.define_data_flags(values)
    define_string(values, "out", "The run directory.", required=True)
    define_text(values, "recipe", DEFAULT_RECIPE, "A recipe's name, or a TOML file.")
    options.define_settings_flag(values, "Override a setting of the recipe")
    define_string(values, "report", "The JSON file to write.", required=True)


def main(values: flags.FlagValues) -> None:
    """Trains, and writes the report."""
    configure_process()
    recorder = PhaseRecorder()
    wsseg_tf.train(
        options.parse_data_source(values),
        values.out,
        recipe=values.recipe,
        settings=options.parse_settings(values),
        progress=recorder,
    )
    report = [dataclasses.asdict(timing) for timing in recorder.timings]
    Path(values.report).write_text(json.dumps(report))


if __name__ == "__main__":
    run_tool(__doc__, define_flags, main)

"""Kills commands with SIGKILL at random points, and checks that they resume to the same result.

Usage: python -m tools.kills --out=NEW [--commands=feedback,predict] [--kills=20] [--seed=0]

Kills are chained: each restart is killed in turn, until one finishes. Its output and its cache must
then be byte-identical to an uninterrupted run's, with no leftover file or directory, and no restart
may have recomputed a complete shard. It needs Linux.
"""

import collections
import itertools
import random
import shutil
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from tools.command_line import define_integer, define_list, run_tool
from tools.kill_points import Attempt, KillPoint, Trigger, find_complete_shards, run_attempt
from tools.small_models import (
    SMALL_VGG16_RECIPES,
    create_small_dinov2_settings,
    format_setting_flags,
)
from tools.snapshots import Snapshot, find_differences, take_snapshot
from wsseg_tf.cli.parsing import define_string
from wsseg_tf.cli.process import configure_process
from wsseg_tf.datasets.synthetic.dataset import write_scenes

_COMMANDS = ("feedback", "fcn_gbp", "zoom_out", "predict", "prepare")
_DINOV2_IMAGE_COUNT = 48
_VGG16_IMAGE_COUNT = 12
# Enough for several shards of a prepared dataset.
_LARGE_IMAGE_COUNT = 200


def check_recovery(
    arguments: Sequence[str], directory: Path, kill_count: int, seed: int
) -> collections.Counter[Trigger]:
    """Runs a command once without interruption, and then in chains of kills and restarts.

    Args:
        arguments: The `wsseg` command, without `--out`.
        directory: Receives the subdirectories `uninterrupted` and `interrupted`.
        kill_count: The number of kills. They are spread evenly over the triggers that occur.
        seed: Of the kill points.

    Returns:
        The number of kills by trigger.

    Raises:
        SystemExit: If a restart fails or recomputes a shard, or a chain's result differs.
    """
    reference = run_attempt(arguments, directory / "uninterrupted", None)
    if not reference.started_shards:
        raise SystemExit(f"FAILED: No shard was logged in {directory}, which must be new.")
    expected = _snapshot_results(directory / "uninterrupted")
    triggers = [t for t in Trigger if t == Trigger.TIMER or reference.event_counts[t]]
    planned = collections.Counter(itertools.islice(itertools.cycle(triggers), kill_count))

    rng = random.Random(seed)
    chain_directory = directory / "interrupted"
    remaining = planned.copy()
    while remaining.total():
        shutil.rmtree(chain_directory, ignore_errors=True)
        points = [_sample_point(t, reference, planned[t], rng) for t in remaining.elements()]
        remaining.subtract(_run_chain(arguments, chain_directory, points))
        differences = find_differences(expected, _snapshot_results(chain_directory))
        if differences:
            raise SystemExit(f"FAILED: In {chain_directory}, these differ: {differences}")
    return planned


def _sample_point(
    trigger: Trigger, reference: Attempt, trigger_kill_count: int, rng: random.Random
) -> KillPoint:
    if trigger == Trigger.TIMER:
        # The delays of one chain add up to about half of the command.
        return KillPoint(trigger, rng.uniform(0, reference.seconds / trigger_kill_count))
    return KillPoint(trigger, rng.randint(1, reference.event_counts[trigger]))


def _run_chain(
    arguments: Sequence[str], directory: Path, points: Sequence[KillPoint]
) -> list[Trigger]:
    """Restarts a command until it finishes, and returns the triggers of the points it reached."""
    reached = []
    for point in [*points, None]:
        complete_shards = find_complete_shards(directory)
        attempt = run_attempt(arguments, directory, point)
        recomputed = sorted(map(str, complete_shards & attempt.started_shards))
        if recomputed:
            raise SystemExit(f"FAILED: Complete shards were written again: {recomputed}")
        if not attempt.was_killed:
            break
        if point is None:
            raise SystemExit(f"FAILED: Another process killed the command in {directory}.")
        reached.append(point.trigger)
    return reached


def _snapshot_results(directory: Path) -> Snapshot:
    """Returns the output and the cache, without TensorBoard's files, which hold timestamps."""
    return {
        name: digest
        for name, digest in take_snapshot(directory).items()
        if name.startswith(("out/", "cache/")) and not name.startswith("out/logs/")
    }


def _build_arguments(command: str, directory: Path) -> list[str]:
    """Writes the inputs of one of `_COMMANDS` below `directory`, and returns its arguments."""

    def create_data_flag(image_count: int) -> str:
        dataset_path = directory / f"scenes_{image_count}"
        write_scenes(dataset_path, image_count, seed=0, with_masks=True)
        return f"--data={dataset_path}"

    if command == "prepare":
        return ["prepare", create_data_flag(_LARGE_IMAGE_COUNT)]
    if command == "predict":
        training_directory = directory / "feedback" / "uninterrupted"
        if not training_directory.exists():
            run_attempt(_build_arguments("feedback", directory), training_directory, None)
        model_flag = f"--model={training_directory / 'out'}"
        return ["predict", create_data_flag(_LARGE_IMAGE_COUNT), model_flag]
    if command == "feedback":
        setting_flags = format_setting_flags(create_small_dinov2_settings(directory / "trunk"))
        return ["train", create_data_flag(_DINOV2_IMAGE_COUNT), *setting_flags]
    recipe = f"{command}_cpu"
    setting_flags = format_setting_flags(SMALL_VGG16_RECIPES[recipe])
    return ["train", create_data_flag(_VGG16_IMAGE_COUNT), f"--recipe={recipe}", *setting_flags]


def define_flags(values: flags.FlagValues) -> None:
    """Adds the tool's flags to `values`."""
    define_string(values, "out", "A new directory for the data and runs.", required=True)
    help_text = "The commands to kill. A method's name selects `train` with that method."
    define_list(values, "commands", _COMMANDS, help_text, _COMMANDS)
    define_integer(values, "kills", 20, "The number of kills per command.")
    define_integer(values, "seed", 0, "The seed of the kill points.", min_value=0)


def main(values: flags.FlagValues) -> None:
    """Prints each command's kills, and exits with status 1 at the first wrong result."""
    configure_process()
    directory = Path(values.out).absolute()
    for command in _COMMANDS:
        if command in values.commands:
            arguments = _build_arguments(command, directory)
            counts = check_recovery(arguments, directory / command, values.kills, values.seed)
            summary = ", ".join(f"{trigger} {count}" for trigger, count in counts.items())
            print(f"Passed: {command}, after {counts.total()} kills ({summary}).", flush=True)


if __name__ == "__main__":
    run_tool(__doc__, define_flags, main)

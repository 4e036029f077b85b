"""Checks, with real processes on this machine, that distributed runs match a single process.

Usage: python -m tools.scale_out --out=NEW [--ways=beam,workers]

`workers` trains in two processes under TF_CONFIG. It then does so again, kills one of them during
training, and restarts both. `beam` runs train, predict and prepare on Beam with two processes.
"""

import contextlib
import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy
from absl import flags

from tools.command_line import define_integer, define_list, run_tool
from tools.processes import WSSEG_COMMAND
from tools.small_models import create_small_dinov2_settings, format_setting_flags
from tools.snapshots import take_snapshot
from wsseg_tf.artifacts.run_directory import RunDirectory
from wsseg_tf.cli.parsing import define_string
from wsseg_tf.cli.process import configure_process
from wsseg_tf.datasets.masks import decode_palette_png
from wsseg_tf.datasets.synthetic.dataset import write_scenes

_MODES = ("beam", "workers")
_PROCESS_COUNT = 2
_BEAM_FLAG = (
    "--beam=--runner=FnApiRunner --direct_running_mode=multi_processing"
    f" --direct_num_workers={_PROCESS_COUNT}"
)
# Gradients that are summed over two replicas round differently from a single sum. The image
# classifier is trained first, so its weights differ by that alone: 3e-8 was measured.
_CLASSIFIER_WEIGHT_PREFIX = "tagger."
_MAX_WEIGHT_DIFFERENCE = 1e-5
# The later networks amplify it, because their targets are thresholded scores, and a hash of the
# scores seeds the sample selection. On the default 200 scenes, 99.85% was measured.
_MIN_PIXEL_AGREEMENT = 0.995
_TIMEOUT_SECONDS = 1800
_POLL_INTERVAL_SECONDS = 0.05

_Process = subprocess.Popen[bytes]


def check_workers(train_arguments: Sequence[str], reference: Path, directory: Path) -> None:
    """Checks two workers against one process, and their recovery from a killed worker.

    Args:
        train_arguments: The `train` command, without `--out`.
        reference: The run that it gives in one process.
        directory: Receives the runs, caches and logs.

    Raises:
        SystemExit: If a check fails.
    """
    uninterrupted = directory / "workers"
    _check(_run_workers(train_arguments, uninterrupted), "Two workers finish.")
    difference = _compute_classifier_difference(reference, uninterrupted / "out")
    _check(
        difference <= _MAX_WEIGHT_DIFFERENCE,
        f"Their image classifier's weights differ from one process's by {difference:.1e}"
        f" (maximum: {_MAX_WEIGHT_DIFFERENCE:.0e}).",
    )
    agreement = _compute_pixel_agreement(reference, uninterrupted / "out")
    _check(
        agreement >= _MIN_PIXEL_AGREEMENT,
        f"They agree with one process on {agreement:.4%} of the pixels"
        f" (minimum: {_MIN_PIXEL_AGREEMENT:.1%}).",
    )

    interrupted = directory / "killed_worker"
    with _start_workers(train_arguments, interrupted) as (chief, worker):
        _wait_for_second_training(chief, RunDirectory(interrupted / "out"))
        worker.kill()
        exit_status = chief.wait(_TIMEOUT_SECONDS)
    has_message = b"Another worker has stopped" in (interrupted / "worker0.log").read_bytes()
    _check(
        exit_status == 2 and has_message,
        "When one is killed, the other exits with status 2 and reports the cause.",
    )
    _check(_run_workers(train_arguments, interrupted), "After a restart, both finish.")
    _check(
        _have_equal_files(uninterrupted / "out", interrupted / "out", "*.png"),
        "Their masks are byte-identical to those of the uninterrupted workers.",
    )


def check_beam(
    train_arguments: Sequence[str], reference: Path, dataset_path: Path, directory: Path
) -> None:
    """Checks `train`, `predict` and `prepare` on Beam against one process.

    Args:
        train_arguments: The `train` command, without `--out`.
        reference: The run that it gives in one process.
        dataset_path: The dataset to predict and to prepare.
        directory: Receives the outputs, caches and logs.

    Raises:
        SystemExit: If a check fails.
    """

    def compare_outputs(arguments: Sequence[str], expected: Path, pattern: str) -> None:
        command = arguments[0]
        beam_directory = directory / f"beam_{command}"
        _check(_run_command([*arguments, _BEAM_FLAG], beam_directory), f"{command} runs on Beam.")
        _check(
            _have_equal_files(expected, beam_directory / "out", pattern),
            f"Its {pattern} files are byte-identical to those of one process.",
        )

    compare_outputs(train_arguments, reference, "*.png")
    predict_arguments = ["predict", f"--model={reference}", f"--data={dataset_path}"]
    prepare_arguments = ["prepare", f"--data={dataset_path}"]
    for arguments, pattern in ((predict_arguments, "*.png"), (prepare_arguments, "*.tfrecord")):
        local_directory = directory / f"local_{arguments[0]}"
        _check(_run_command(arguments, local_directory), f"{arguments[0]} runs in one process.")
        compare_outputs(arguments, local_directory / "out", pattern)


def _check(condition: bool, description: str) -> None:
    if not condition:
        raise SystemExit(f"FAILED: {description}")
    print(f"Passed: {description}", flush=True)


@contextlib.contextmanager
def _start_command(
    arguments: Sequence[str], directory: Path, log_name: str, **environment: str
) -> Iterator[_Process]:
    """Starts `wsseg` with its output, cache and log in `directory`. Leaving the block kills it."""
    directory.mkdir(parents=True, exist_ok=True)
    command = [*WSSEG_COMMAND, *arguments, f"--out={directory / 'out'}"]
    environment = {**os.environ, "WSSEG_CACHE": str(directory / "cache"), **environment}
    with (
        (directory / log_name).open("ab") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def _start_workers(arguments: Sequence[str], directory: Path) -> Iterator[list[_Process]]:
    cluster = {"worker": [f"127.0.0.1:{port}" for port in _find_free_ports(_PROCESS_COUNT)]}
    with contextlib.ExitStack() as stack:
        processes = []
        for index in range(_PROCESS_COUNT):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            worker = _start_command(arguments, directory, f"worker{index}.log", TF_CONFIG=config)
            processes.append(stack.enter_context(worker))
        yield processes


def _run_command(arguments: Sequence[str], directory: Path) -> bool:
    """Returns whether the command succeeds."""
    with _start_command(arguments, directory, "command.log") as process:
        return process.wait(_TIMEOUT_SECONDS) == 0


def _run_workers(arguments: Sequence[str], directory: Path) -> bool:
    """Returns whether all workers succeed."""
    with _start_workers(arguments, directory) as processes:
        return all(process.wait(_TIMEOUT_SECONDS) == 0 for process in processes)


def _wait_for_second_training(chief: _Process, run: RunDirectory) -> None:
    """Each network's training creates a TensorBoard directory as it starts."""
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while len(list(run.log_directory.glob("*"))) < 2:
        if chief.poll() is not None or time.monotonic() > deadline:
            raise SystemExit(f"FAILED: The second training of {run.path} did not start.")
        time.sleep(_POLL_INTERVAL_SECONDS)


def _find_free_ports(count: int) -> list[int]:
    """The sockets are open at the same time, so that the ports differ."""
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def _have_equal_files(expected_directory: Path, actual_directory: Path, pattern: str) -> bool:
    expected = take_snapshot(expected_directory, pattern)
    return bool(expected) and expected == take_snapshot(actual_directory, pattern)


def _compute_classifier_difference(first_run: Path, second_run: Path) -> float:
    """Returns the maximum absolute difference between two runs' image classifier weights."""
    first = safetensors.numpy.load_file(RunDirectory(first_run).head_path)
    second = safetensors.numpy.load_file(RunDirectory(second_run).head_path)
    names = [name for name in first if name.startswith(_CLASSIFIER_WEIGHT_PREFIX)]
    return max(float(np.abs(first[name] - second[name]).max()) for name in names)


def _compute_pixel_agreement(first_run: Path, second_run: Path) -> float:
    """Returns the fraction of equal labels in two runs' pseudo-masks, averaged over the images."""
    fractions = []
    for first_path in RunDirectory(first_run).mask_directory.rglob("*.png"):
        second_path = second_run / first_path.relative_to(first_run)
        first_labels = decode_palette_png(first_path.read_bytes())
        second_labels = decode_palette_png(second_path.read_bytes())
        fractions.append(np.mean(first_labels == second_labels))
    return float(np.mean(fractions))


def define_flags(values: flags.FlagValues) -> None:
    """Adds the tool's flags to `values`."""
    define_string(values, "out", "A new directory for the data, runs and logs.", required=True)
    define_list(values, "ways", _MODES, "The kinds of distribution to check.", _MODES)
    define_integer(values, "images", 200, "The number of synthetic training images.")


def main(values: flags.FlagValues) -> None:
    """Prints each check, and exits with status 1 at the first that fails."""
    configure_process()
    directory = Path(values.out).absolute()
    dataset_path = directory / "scenes"
    write_scenes(dataset_path, values.images, seed=0, with_masks=False)
    settings = create_small_dinov2_settings(directory / "trunk")
    train_arguments = ["train", f"--data={dataset_path}", *format_setting_flags(settings)]
    _check(_run_command(train_arguments, directory / "local_train"), "train runs in one process.")
    reference = directory / "local_train" / "out"
    if "workers" in values.ways:
        check_workers(train_arguments, reference, directory)
    if "beam" in values.ways:
        check_beam(train_arguments, reference, dataset_path, directory)


if __name__ == "__main__":
    run_tool(__doc__, define_flags, main)

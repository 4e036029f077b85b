"""Progress reporting and cancellation.

A call consists of a few phases. The callback and the current phase are context variables, so that
code deep inside a phase calls `update_progress` without being passed either.
"""

import contextlib
import contextvars
import dataclasses
import sys
from collections.abc import Callable, Iterator

import tqdm

from wsseg_tf.core.errors import CancelledError


@dataclasses.dataclass(frozen=True)
class Progress:
    """The state of the current phase.

    Attributes:
        phase: Its label, such as "Extracting features".
        unit: The unit of the counts, such as "image" or "step".
        total: The count at which the phase is complete.
        completed: The count so far.
        cached: The part of `completed` that was reused from an earlier call.
    """

    phase: str
    unit: str
    total: int
    completed: int = 0
    cached: int = 0


# Returning False cancels the call. It runs on the caller's thread.
ProgressCallback = Callable[[Progress], bool | None]


@dataclasses.dataclass
class _Phase:
    callback: ProgressCallback
    progress: Progress
    is_nested: bool = False

    def notify(self) -> None:
        result = self.callback(self.progress)
        if result is not None and not result:
            raise CancelledError(f"Cancelled in the phase '{self.progress.phase}'.")


_callback = contextvars.ContextVar[ProgressCallback | None]("callback", default=None)
_phase = contextvars.ContextVar[_Phase | None]("phase", default=None)


@contextlib.contextmanager
def report_progress(callback: ProgressCallback | None) -> Iterator[None]:
    """Sends the progress of the block to `callback`. Without one, phases draw progress bars."""
    token = _callback.set(_callback.get() if callback is None else callback)
    try:
        yield
    finally:
        _callback.reset(token)


@contextlib.contextmanager
def track_phase(label: str, total: int, unit: str = "image") -> Iterator[None]:
    """Opens a phase that `update_progress` advances.

    Inside another phase it is not reported: its updates only poll for cancellation.

    Args:
        label: The displayed name of the phase.
        total: The sum of all updates in the block.
        unit: The unit of `total`, such as "image".

    Raises:
        CancelledError: If the callback returns False.
    """
    with contextlib.ExitStack() as stack:
        outer = _phase.get()
        if outer is None:
            callback = _callback.get()
            if callback is None:
                callback = stack.enter_context(_open_bar(label, total, unit))
            phase = _Phase(callback, Progress(label, unit, total))
        else:
            phase = dataclasses.replace(outer, is_nested=True)
        stack.callback(_phase.reset, _phase.set(phase))
        phase.notify()
        yield


@contextlib.contextmanager
def mute_progress() -> Iterator[None]:
    """Hides the phases and updates of a block that is too short, or too minor, to report."""
    with report_progress(lambda _: None), track_phase("", total=0):
        yield


def update_progress(count: int = 1, *, cached: bool = False) -> None:
    """Advances the current phase, if there is one. Call it on the thread that opened the phase.

    Args:
        count: The number of units that were completed.
        cached: Whether they were reused and not computed.

    Raises:
        CancelledError: If the callback returns False.
    """
    phase = _phase.get()
    if phase is None:
        return
    if not phase.is_nested:
        phase.progress = dataclasses.replace(
            phase.progress,
            completed=phase.progress.completed + count,
            cached=phase.progress.cached + (count if cached else 0),
        )
    phase.notify()


@contextlib.contextmanager
def _open_bar(label: str, total: int, unit: str) -> Iterator[ProgressCallback]:
    """Yields a callback that draws a bar on standard error, redrawn rarely in a log file."""
    bar = tqdm.tqdm(
        desc=label,
        total=total,
        unit=unit,
        mininterval=0.2 if sys.stderr.isatty() else 15,
        maxinterval=60,
        smoothing=0.05,
    )

    def draw_bar(progress: Progress) -> None:
        # Cached units take no time, so they must not enter the rate behind the remaining time.
        skipped = progress.cached - bar.initial
        bar.initial += skipped
        bar.n += skipped
        bar.last_print_n += skipped
        bar.update(progress.completed - bar.n)

    with bar:
        yield draw_bar

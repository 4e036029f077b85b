"""A progress callback that records each phase."""


class ProgressRecorder:
    """Keeps the last `Progress` of each phase in `phases`, and can cancel the call.

    Args:
        cancel_phase: The label of the phase in which to return False.
        cancel_fraction: The fraction of that phase to complete first.
    """

    def __init__(self, cancel_phase=None, cancel_fraction=0):
        self.phases = []
        self._cancel_phase = cancel_phase
        self._cancel_fraction = cancel_fraction

    def __call__(self, progress):
        if self.phases and _is_same_phase(self.phases[-1], progress):
            self.phases.pop()
        self.phases.append(progress)
        if progress.phase != self._cancel_phase:
            return True
        return progress.completed < self._cancel_fraction * progress.total

    @property
    def labels(self):
        return [progress.phase for progress in self.phases]

    def get_phase(self, label):
        """Returns the last `Progress` of the only phase with `label`."""
        (progress,) = [progress for progress in self.phases if progress.phase == label]
        return progress

    def count_computed(self, label):
        """Returns the number of units of a phase that were not reused."""
        progress = self.get_phase(label)
        return progress.completed - progress.cached

    def assert_complete(self):
        """Asserts that there were phases, and that each ended exactly at its total."""
        assert self.phases
        mismatched = [progress for progress in self.phases if progress.completed != progress.total]
        assert not mismatched, mismatched


def _is_same_phase(previous, current):
    return previous.phase == current.phase and previous.completed <= current.completed

import threading

import numpy as np
import pytest

from wsseg_tf.core.errors import CancelledError
from wsseg_tf.core.progress import (
    Progress,
    mute_progress,
    report_progress,
    track_phase,
    update_progress,
)


def test_callback_receives_the_start_and_every_update(capsys):
    events = []
    with report_progress(events.append), track_phase("Training", 3, unit="step"):
        update_progress()
        update_progress(2)
    assert events == [Progress("Training", "step", 3, completed) for completed in (0, 1, 3)]
    assert capsys.readouterr().err == ""


def test_cached_units_count_as_completed_too():
    events = []
    with report_progress(events.append), track_phase("Extracting features", 10):
        update_progress(6, cached=True)
        update_progress(1)
        update_progress(3, cached=True)
    counts = [(event.completed, event.cached) for event in events]
    assert counts == [(0, 0), (6, 6), (7, 6), (10, 9)]


def test_each_phase_counts_from_zero():
    events = []
    with report_progress(events.append):
        for label in ("First", "Second"):
            with track_phase(label, 1):
                update_progress()
    states = [(event.phase, event.completed) for event in events]
    assert states == [("First", 0), ("First", 1), ("Second", 0), ("Second", 1)]


def test_update_outside_a_phase_is_ignored():
    events = []
    with report_progress(events.append):
        update_progress()
    assert events == []


def test_update_from_another_thread_is_ignored():
    events = []
    with report_progress(events.append), track_phase("Phase", 1):
        thread = threading.Thread(target=update_progress)
        thread.start()
        thread.join()
    assert [event.completed for event in events] == [0]


def test_nested_phase_does_not_advance_the_outer_phase():
    events = []
    with report_progress(events.append), track_phase("Outer", 2):
        update_progress()
        with track_phase("Inner", 100), track_phase("Innermost", 100):
            update_progress(50, cached=True)
        update_progress()
    assert set(events) == {Progress("Outer", "image", 2, completed) for completed in (0, 1, 2)}
    assert events[-1].completed == 2


def test_returning_false_cancels_at_that_update():
    with report_progress(lambda progress: progress.completed < 2), track_phase("Training", 5):
        update_progress()
        with pytest.raises(CancelledError, match="'Training'"):
            update_progress()


def test_cancellation_at_the_start_skips_the_block_and_closes_the_phase():
    with pytest.raises(CancelledError), report_progress(lambda _: False), track_phase("First", 1):
        pytest.fail("The block must not run.")
    events = []
    with report_progress(events.append), track_phase("Second", 1):
        pass
    assert events == [Progress("Second", "image", 1)]


def test_nested_phase_polls_for_cancellation():
    cancellation = threading.Event()
    with (
        report_progress(lambda _: not cancellation.is_set()),
        track_phase("Outer", 1),
        track_phase("Inner", 1),
    ):
        cancellation.set()
        with pytest.raises(CancelledError, match="'Outer'"):
            update_progress()


def test_inner_callback_overrides_and_none_inherits_the_outer_callback():
    outer_events = []
    inner_events = []
    with report_progress(outer_events.append):
        with report_progress(inner_events.append), track_phase("Overridden", 1):
            pass
        with report_progress(None), track_phase("Inherited", 1):
            pass
    assert [event.phase for event in inner_events] == ["Overridden"]
    assert [event.phase for event in outer_events] == ["Inherited"]


def test_without_a_callback_one_bar_is_drawn_on_standard_error(capsys):
    with track_phase("Outer", 5):
        update_progress(3, cached=True)
        with track_phase("Inner", 100):
            update_progress(100)
        update_progress(2)
    output = capsys.readouterr()
    assert output.out == ""
    assert "Outer: 100%" in output.err
    assert "5/5" in output.err
    assert "Inner" not in output.err


@pytest.mark.parametrize("result", [np.False_, 0])
def test_falsy_result_other_than_none_cancels(result):
    with pytest.raises(CancelledError), report_progress(lambda _: result), track_phase("Phase", 1):
        pass


def test_falsy_callback_object_is_called(capsys):
    class EventList(list):
        __call__ = list.append

    events = EventList()
    with report_progress(events), track_phase("Phase", 1):
        pass
    assert events == [Progress("Phase", "image", 1)]
    assert capsys.readouterr().err == ""


def test_mute_progress_hides_phases_from_the_callback_until_the_block_ends():
    events = []
    with report_progress(events.append):
        with mute_progress(), track_phase("Muted", 1):
            update_progress()
        with track_phase("Reported", 1):
            pass
    assert events == [Progress("Reported", "image", 1)]


def test_mute_progress_draws_no_bar(capsys):
    with mute_progress(), track_phase("Muted", 1):
        update_progress()
    assert capsys.readouterr().err == ""


def test_mute_progress_inside_a_phase_does_not_advance_it():
    events = []
    with report_progress(events.append), track_phase("Outer", 1), mute_progress():
        update_progress()
    assert set(events) == {Progress("Outer", "image", 1)}

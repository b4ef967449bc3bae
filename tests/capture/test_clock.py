import numpy as np
import pytest

from rtavsr.capture.clock import SampleClock, Stopwatch

BLOCK = 0.02


def stamp_all(arrivals, clock=None):
    clock = clock or SampleClock()
    return np.array([clock.stamp(BLOCK, arrival) for arrival in arrivals], float)


def arrivals_of(starts, jitter=0.004):
    """Blocks come in order, each some time after its last sample."""
    delays = np.random.default_rng(0).exponential(jitter, len(starts))
    return np.maximum.accumulate(starts + BLOCK + delays)


@pytest.mark.parametrize("ppm", [-200, 200])
def test_an_hour_of_drift_leaves_the_stamps_on_the_shared_clock(ppm):
    starts = 1 + np.arange(180_000) * BLOCK * (1 + ppm * 1e-6)  # 0.72 s off by the end
    stamps = stamp_all(arrivals_of(starts).tolist())
    assert np.abs(stamps - starts)[500:].max() < 0.002
    assert np.abs(np.diff(stamps) - BLOCK)[500:].max() < 1 / 16000


def test_a_burst_after_a_hold_up_keeps_its_true_times():
    starts = 1 + np.arange(1000) * BLOCK
    arrivals = arrivals_of(starts)
    arrivals[400:500] = arrivals[500]
    assert np.abs(stamp_all(arrivals) - starts)[300:].max() < 0.002


def test_a_driver_that_delivers_in_large_bursts_gives_smooth_stamps():
    starts = 1 + np.arange(2000) * BLOCK
    stamps = stamp_all(np.ceil((starts + BLOCK) / 0.125) * 0.125)
    assert not np.isnan(stamps[20:]).any()
    assert np.abs(np.diff(stamps[20:]) - BLOCK).max() < 0.001
    assert np.abs(stamps - starts)[500:].max() < 0.01


def test_a_backlog_from_before_the_opening_is_left_out():
    starts = 1 + np.arange(300) * BLOCK
    stamps = stamp_all(np.maximum(arrivals_of(starts), 3.0))
    kept = ~np.isnan(stamps)
    assert kept[105:].all()
    assert np.abs(stamps - starts)[105:].max() < 0.03
    assert (np.diff(stamps[kept]) > 0).all()


@pytest.mark.parametrize(("flagged", "blocks_to_mend"), [(True, 16), (False, 105)])
def test_lost_samples_become_a_jump(flagged, blocks_to_mend):
    starts = 1 + np.arange(600) * BLOCK
    starts[300:] += 0.5
    arrivals, clock = arrivals_of(starts), SampleClock()
    stamp_all(arrivals[:300], clock)
    if flagged:
        clock.overflowed()
    errors = stamp_all(arrivals[300:], clock) - starts[300:]
    assert np.abs(errors[blocks_to_mend:]).max() < 0.005


def test_a_stopwatch_counts_from_its_start():
    stopwatch = Stopwatch(iter([100.0, 102.5]).__next__)
    assert stopwatch() == 0
    stopwatch.start()
    assert stopwatch() == 2.5

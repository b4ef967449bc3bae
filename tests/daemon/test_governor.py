from dataclasses import replace

import numpy as np

from rtavsr.daemon.budget import Budget
from rtavsr.daemon.governor import Governor
from rtavsr.effort import Effort

FULL = Effort(beam=60, max_active=1000, aam_iterations=6, video_rate=30)
BUDGET = Budget(frame_ms=5, delay_ms=300, effort=FULL)
STEP = 0.05


def simulate(governor, seconds, load=lambda now: 0.0, backlog=lambda now: 0.0):
    """Each change, with the effort after it."""
    changes = []
    for now in np.arange(STEP, seconds, STEP).tolist():
        if status := governor.observe(now, load(now) * STEP, backlog(now)):
            changes.append((status, governor.effort))
    return changes


def codes(changes):
    return [status.code for status, _ in changes]


def test_work_is_shed_in_the_stated_order_and_running_out_is_said_once():
    changes = simulate(Governor(BUDGET), 60, load=lambda now: 0.9)
    assert codes(changes) == ["budget_shed"] * 4 + ["budget_missed"]
    assert [effort for _, effort in changes[:4]] == [
        Effort(beam=60, max_active=1000, aam_iterations=3, video_rate=30),
        Effort(beam=60, max_active=1000, aam_iterations=3, video_rate=15),
        Effort(beam=45, max_active=500, aam_iterations=3, video_rate=15),
        Effort(beam=45, max_active=500, aam_iterations=3, video_rate=0),
    ]


def test_without_video_only_the_beam_is_left_to_shed():
    changes = simulate(Governor(BUDGET, video=False), 10, backlog=lambda now: 0.4)
    assert codes(changes) == ["budget_shed", "budget_missed"]
    assert changes[0][1] == replace(FULL, beam=45, max_active=500)


def test_a_brief_spike_sheds_nothing():
    def spike(now):
        return 0.5 if 3 < now < 3.2 else 0.02

    assert simulate(Governor(BUDGET), 10, load=spike, backlog=spike) == []


def test_full_effort_returns_when_the_load_passes():
    governor = Governor(BUDGET)
    changes = simulate(governor, 60, load=lambda now: 0.9 if now < 4.5 else 0.1)
    assert codes(changes) == ["budget_shed"] * 4 + ["budget_restored"] * 4
    assert governor.effort == FULL


def test_a_load_just_inside_the_budget_changes_nothing_more():
    governor = Governor(BUDGET)
    changes = simulate(governor, 600, load=lambda now: 0.6 if governor.effort == FULL else 0.4)
    assert codes(changes) == ["budget_shed"]


def test_retries_of_video_that_never_fits_grow_rare():
    governor = Governor(BUDGET)
    changes = simulate(governor, 3600, load=lambda now: 0.9 if governor.effort.video_rate else 0.1)
    retries = [status.at for status, _ in changes if status.code == "budget_restored"]
    assert len(retries) < 20
    assert retries[-1] - retries[-2] > 300

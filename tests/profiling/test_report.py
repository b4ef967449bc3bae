import numpy as np
import pytest

from rtavsr.daemon.budget import Budget
from rtavsr.effort import Effort
from rtavsr.errors import RtavsrError
from rtavsr.events import Final, Status
from rtavsr.profiling.report import summarise
from rtavsr.profiling.run import ProfileRun
from rtavsr.profiling.stages import SPAN, STAGES
from rtavsr.profiling.tuning import most_accurate


def made_run(loads, delays=(), statuses=(), stage="lip features"):
    """One call a second, which takes that second's share of `loads`."""
    number = list(STAGES).index(stage)
    spans = np.array([(number, n, n + load, load) for n, load in enumerate(loads)], SPAN)
    events = [(1 + delay, Final(1.1, 0, 1, "go", 1, 1, ())) for delay in delays]
    events += [(1, Status(1, code, code)) for code in statuses]
    return ProfileRun(len(loads), 1.0, spans, events, [(0, 200), (1, 230), (2, 210)])


def test_the_figures_of_a_known_run():
    report = summarise(made_run(np.arange(101) / 1000, [0.1, 0.2, 0.3]), Budget())
    spread = report.stages_ms["lip features"]
    assert (spread.p50, spread.p95, spread.p99, spread.max) == pytest.approx((50, 95, 99, 100))
    assert (report.real_time_factor, report.frame_ms) == pytest.approx((0.05, 1.0))
    assert (report.delay_ms.count, report.delay_ms.p50) == pytest.approx((3, 200))
    assert report.memory_mb == {"start": 200, "highest": 230, "end": 210}
    assert report.missed == []


@pytest.mark.parametrize(
    ("run", "named"),
    [
        (made_run([0.1, 0.6, 0.1]), "frame_ms"),
        (made_run([0.1], delays=[0.1, 0.4]), "delay_ms"),
        (made_run([0.1], statuses=["face_found", "budget_shed"]), "budget_shed"),
    ],
)
def test_each_way_of_missing_is_named(run, named):
    [way] = summarise(run, Budget()).missed
    assert named in way


def machine(slowness):
    def play(effort, _description):
        video = effort.video_rate * (4 + effort.aam_iterations) / 300
        return made_run([slowness * (video + effort.beam / Effort().beam / 10)])

    return play


def test_a_slower_machine_gets_less_work_and_room_to_spare():
    reports = [most_accurate(Budget(), True, machine(s))[1] for s in (0.1, 0.4, 0.8, 4)]
    full, fewer, thinner, blind = (report.budget.effort for report in reports)
    assert full == Effort()
    assert fewer.aam_iterations < full.aam_iterations and fewer.video_rate == full.video_rate
    assert 0 < thinner.video_rate < full.video_rate and thinner.beam == full.beam
    assert blind.video_rate == 0
    assert all(report.frame_ms <= 4 and not report.missed for report in reports)


def test_a_machine_too_slow_for_any_effort_misses():
    assert most_accurate(Budget(), True, machine(100))[1].missed


def test_video_that_was_not_measured_is_not_promised():
    def faceless(_effort, _description):
        return made_run([0.01], stage="face search")

    assert most_accurate(Budget(), False, faceless)[1].budget.effort.video_rate == 0
    with pytest.raises(RtavsrError, match="no face"):
        most_accurate(Budget(), True, faceless)

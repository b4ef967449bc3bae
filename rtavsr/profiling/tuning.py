"""Finding the greatest effort that keeps within a budget's times."""

from collections.abc import Callable
from dataclasses import replace

from rtavsr.daemon.budget import Budget
from rtavsr.daemon.governor import shedding_levels
from rtavsr.effort import Effort
from rtavsr.errors import RtavsrError
from rtavsr.profiling.report import ProfileReport, summarise
from rtavsr.profiling.run import ProfileRun

HEADROOM = 0.8  # of frame_ms; noise and a moving face cost more than a clean recording


def most_accurate(
    limits: Budget, video: bool, play: Callable[[Effort, str], ProfileRun]
) -> tuple[ProfileRun, ProfileReport]:
    """Give up work in the governor's order until a run fits. Failing that, return the last.

    `play` takes an effort and its description. The effort in `limits` is not used.
    """
    for level in shedding_levels(Effort() if video else Effort(video_rate=0.0), video):
        run = play(level.effort, level.description)
        report = summarise(run, replace(limits, effort=level.effort))
        if level.effort.video_rate and not report.saw_a_face:
            raise RtavsrError(
                "no face was tracked, so the video's cost is unknown; "
                "give a recording that shows one, or --no-camera for a budget without video"
            )
        if not report.missed and report.frame_ms <= HEADROOM * limits.frame_ms:
            break
    return run, report

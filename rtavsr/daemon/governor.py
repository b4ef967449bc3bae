"""Holding a latency budget by shedding work, and taking the work back when load passes."""

from dataclasses import dataclass, replace

from rtavsr.daemon.budget import Budget
from rtavsr.effort import Effort
from rtavsr.events import Status

WINDOW = 1.0  # s of measurements behind each decision
CALM = 0.5  # the share of the budget below which there is room for more
FIRST_HOLD = 5.0  # s of calm before a step is taken back
LONGEST_HOLD = 320.0
PROBATION = 60.0  # s; shedding this soon after a recovery doubles the hold


@dataclass(frozen=True)
class Level:
    effort: Effort
    description: str


def shedding_levels(full: Effort, video: bool) -> list[Level]:
    """From full effort to the least, each level keeping the savings of those before it."""
    levels = [Level(full, "full effort")]

    def add(description: str, effort: Effort) -> None:
        if effort != levels[-1].effort:
            levels.append(Level(effort, description))

    video = video and full.video_rate > 0
    if video:
        iterations, rate = max(1, full.aam_iterations // 2), full.video_rate / 2
        add(f"tracker iterations cut to {iterations}", replace(full, aam_iterations=iterations))
        add(f"video cut to {rate:g} frames a second", replace(levels[-1].effort, video_rate=rate))
    beam, states = round(0.75 * full.beam, 1), full.max_active // 2
    add(f"beam cut to {beam:g}", replace(levels[-1].effort, beam=beam, max_active=states))
    if video:
        add("video off", replace(levels[-1].effort, video_rate=0.0))
    return levels


class Governor:
    """Pure logic: the caller supplies the times, and applies `effort` after each Status."""

    def __init__(self, budget: Budget, *, video: bool = True) -> None:
        self._budget = budget
        self._levels = shedding_levels(budget.effort, video)
        self._level = 0
        self._hold = FIRST_HOLD
        self._recovered_at: float | None = None  # while the last change was a recovery
        self._exhausted = False
        self.restart(0.0)

    @property
    def effort(self) -> Effort:
        return self._levels[self._level].effort

    def restart(self, now: float) -> None:
        """Forget the measurements so far, as after a suspend."""
        self._calm_since = now
        self._begin_window(now)

    def _begin_window(self, now: float) -> None:
        self._window_start = self._last = now
        self._busy = self._backlog_area = 0.0

    def observe(self, now: float, busy: float, backlog: float) -> Status | None:
        """`busy` seconds went into the engine since the last call; its input is `backlog` old."""
        self._busy += busy
        self._backlog_area += backlog * (now - self._last)
        self._last = now
        span = now - self._window_start
        if span < WINDOW:
            return None
        load, backlog = self._busy / span, self._backlog_area / span
        self._begin_window(now)

        strain = max(load / self._budget.load, backlog / self._budget.backlog)
        if strain > CALM:
            self._calm_since = now
        if strain > 1:
            return self._shed(now, f"load {load:.0%}, input {backlog * 1000:.0f} ms behind")
        if self._level > 0 and now - self._calm_since >= self._hold:
            return self._recover(now)
        return None

    def _shed(self, now: float, cause: str) -> Status | None:
        if self._level == len(self._levels) - 1:
            reported, self._exhausted = self._exhausted, True
            message = f"over budget ({cause}) with nothing left to shed"
            return None if reported else Status(now, "budget_missed", message)
        if self._recovered_at is not None:
            relapsed = now - self._recovered_at < PROBATION
            self._hold = min(2 * self._hold, LONGEST_HOLD) if relapsed else FIRST_HOLD
            self._recovered_at = None
        self._level += 1
        description = self._levels[self._level].description
        return Status(now, "budget_shed", f"over budget ({cause}): {description}")

    def _recover(self, now: float) -> Status:
        self._level -= 1
        self._calm_since = self._recovered_at = now
        self._exhausted = False
        description = self._levels[self._level].description
        return Status(now, "budget_restored", f"load has passed: back to {description}")

"""A run's figures, and whether they are within a budget."""

from dataclasses import dataclass

import numpy as np

from rtavsr.daemon.budget import FRAME_MS, Budget
from rtavsr.events import Final, Status
from rtavsr.profiling.machine import machine_name
from rtavsr.profiling.run import ProfileRun
from rtavsr.profiling.stages import STAGES

OVERLOAD_CODES = ("budget_shed", "budget_missed", "overflow")


@dataclass(frozen=True)
class Spread:
    """Of durations, in milliseconds."""

    count: int
    total: float
    p50: float
    p95: float
    p99: float
    max: float

    @staticmethod
    def of(seconds: np.ndarray) -> "Spread":
        quantiles = np.percentile(1000 * seconds, [50, 95, 99, 100]).tolist()
        return Spread(len(seconds), 1000 * float(seconds.sum()), *quantiles)


@dataclass(frozen=True)
class ProfileReport:
    machine: str
    budget: Budget
    input_seconds: float
    stages_ms: dict[str, Spread]  # of those that ran
    real_time_factor: float  # the engine's time over the input's
    process_load: float  # the same for the whole process's CPU time
    frame_ms: float  # engine time for each 10 ms of input, in the busiest second
    delay_ms: Spread | None  # from the end of speech to the final
    memory_mb: dict[str, float]  # resident: at the start, the highest, and at the end
    missed: list[str]  # in which ways the budget was

    @property
    def saw_a_face(self) -> bool:
        return "lip features" in self.stages_ms


def summarise(run: ProfileRun, budget: Budget) -> ProfileReport:
    own = {name: run.spans["own"][run.spans["stage"] == n] for n, name in enumerate(STAGES)}
    factor = float(run.spans["own"].sum()) / run.seconds
    # An engine that falls behind fills every second, and only the factor shows by how much.
    frame_ms = max(float(frame_times(run).max()), factor * FRAME_MS)
    waits = final_delays(run)[:, 1]
    delay = Spread.of(waits) if len(waits) else None

    missed = []
    if frame_ms > budget.frame_ms:
        missed.append(f"{frame_ms:.3g} ms a frame, and frame_ms is {budget.frame_ms:g}")
    if delay and delay.p95 > budget.delay_ms:
        missed.append(f"a delay of {delay.p95:.0f} ms, and delay_ms is {budget.delay_ms:g}")
    overloads = [e for _, e in run.events if isinstance(e, Status) and e.code in OVERLOAD_CODES]
    missed += [status.message for status in overloads[:1]]

    sizes = [size for _, size in run.memory]
    return ProfileReport(
        machine=machine_name(),
        budget=budget,
        input_seconds=run.seconds,
        stages_ms={name: Spread.of(times) for name, times in own.items() if len(times)},
        real_time_factor=factor,
        process_load=run.cpu_seconds / run.seconds,
        frame_ms=frame_ms,
        delay_ms=delay,
        memory_mb={"start": sizes[0], "highest": max(sizes), "end": sizes[-1]},
        missed=missed,
    )


def frame_times(run: ProfileRun) -> np.ndarray:
    """Engine milliseconds a frame in each second of the run, as the governor would see them."""
    seconds = np.maximum(run.spans["begin"], 0).astype(int)
    return FRAME_MS * np.bincount(seconds, run.spans["own"])


def final_delays(run: ProfileRun) -> np.ndarray:
    """[finals, 2]: when the last word ended, and the seconds from then until the final came."""
    rows = [(e.end, came - e.end) for came, e in run.events if isinstance(e, Final)]
    return np.reshape(rows, (-1, 2))

"""A run in Chrome's Trace Event format, which Perfetto opens. Its times are microseconds."""

import json
from typing import Any

import numpy as np

from rtavsr.events import event_to_dict
from rtavsr.profiling.report import final_delays
from rtavsr.profiling.run import ProfileRun
from rtavsr.profiling.stages import STAGES

# Slices on one track must nest, so the waits for finals, which cut across stages, have their own.
_ENGINE, _EVENTS = 1, 2


def trace_json(run: ProfileRun, source: str) -> str:
    names = list(STAGES)
    records = [
        _record("M", "process_name", 0, _ENGINE, args={"name": "rtavsr"}),
        _record("M", "thread_name", 0, _ENGINE, args={"name": "engine"}),
        _record("M", "thread_name", 0, _EVENTS, args={"name": "events"}),
    ]
    for stage, begin, end, _ in np.sort(run.spans, order="begin").tolist():
        records.append(_slice(names[int(stage)], begin, end, _ENGINE))
    for end, wait in final_delays(run).tolist():
        records.append(_slice("speech to final", end, end + wait, _EVENTS))
    for time, event in run.events:
        records.append(_record("i", event.type, time, _EVENTS, args=event_to_dict(event, source)))
    for time, size in run.memory:
        records.append(_record("C", "memory", time, _ENGINE, args={"MB": round(size, 1)}))
    return json.dumps({"traceEvents": records}, separators=(",", ":"))


def _slice(name: str, begin: float, end: float, track: int) -> dict[str, Any]:
    # Rounding both ends, rather than the length, keeps a child within its parent.
    return _record("X", name, begin, track, dur=round(end * 1e6) - round(begin * 1e6))


def _record(phase: str, name: str, time: float, track: int, **more: Any) -> dict[str, Any]:
    return {"ph": phase, "name": name, "ts": round(time * 1e6), "pid": 1, "tid": track, **more}

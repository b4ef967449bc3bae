"""A machine of known speed, so that no test waits or depends on the real one."""

import time

from rtavsr.profiling import run


class TickingClock:
    """Stands in for the `time` module. Every reading takes `tick` seconds."""

    process_time = staticmethod(time.process_time)

    def __init__(self, tick):
        self.tick, self._now = tick, 1000.0

    def perf_counter(self):
        self._now += self.tick
        return self._now

    def sleep(self, seconds):
        self._now += seconds


def use_clock(monkeypatch, tick=1e-6):
    monkeypatch.setattr(run, "time", TickingClock(tick))

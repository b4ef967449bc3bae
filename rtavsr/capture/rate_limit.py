"""Thinning video to a frame rate."""

import math


class RateLimit:
    """Frames that have passed one limit all pass a second of the same rate."""

    def __init__(self) -> None:
        self._due = -math.inf

    def admits(self, time: float, rate: float) -> bool:
        interval = 1 / rate
        # A little early is on time, or jitter would cost a camera at this very rate its frames.
        if self._due - 2 * interval < time < self._due - interval / 4:
            return False
        self._due = min(max(self._due, time - interval / 2), time + interval / 4) + interval
        return True

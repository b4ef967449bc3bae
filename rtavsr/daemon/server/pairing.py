"""The daemon's camera frames, put on the time line of a client's audio."""

import math
from collections import deque

from rtavsr.capture.signals import VideoFrame

KEPT_FRAMES = 40  # while waiting for their audio
WINDOW = 1.0  # s over which the promptest message is sought


class Pairing:
    """Clients send no clock, so sound is taken to have been heard just before it arrived.

    A message can be late but never early, so the promptest recent one shows the offset. Sound
    that comes in a burst finds the frames used up, and is recognised without lips.
    """

    def __init__(self) -> None:
        self.frames: deque[VideoFrame] = deque(maxlen=KEPT_FRAMES)  # the live thread appends
        self._offsets: deque[tuple[float, float]] = deque()  # arrival, offset; both rising
        self._last = -math.inf

    def note_arrival(self, heard: float, now: float) -> None:
        """The client's audio up to `heard` on its time line has come at `now` on the daemon's."""
        offsets = self._offsets
        while offsets and offsets[-1][1] >= now - heard:
            offsets.pop()
        offsets.append((now, now - heard))
        while offsets[0][0] < now - WINDOW:
            offsets.popleft()

    def frames_until(self, heard: float) -> list[VideoFrame]:
        """The frames not yet taken, up to that time of the client's, and stamped with its times."""
        offset = self._offsets[0][1]
        due = []
        while self.frames and self.frames[0].time - offset <= heard:
            frame = self.frames.popleft()
            if (time := frame.time - offset) > self._last and time >= 0:
                self._last = time
                due.append(VideoFrame(frame.image, time))
        return due

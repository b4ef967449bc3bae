"""How hard the engine works."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Effort:
    """The settings that trade accuracy for time. They may change between any two pushes."""

    beam: float = 90.0  # paths this many nats behind the best are dropped
    max_active: int = 1000  # states kept a frame
    aam_iterations: int = 6  # at most, a video frame
    video_rate: float = 30.0  # frames tracked a second, at most; 0 turns the video off

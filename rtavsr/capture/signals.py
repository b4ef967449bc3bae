"""What every source yields. Times are seconds from the start of the source."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, slots=True)
class AudioChunk:
    samples: np.ndarray  # [n] or [n, channels]; float in [-1, 1], or signed integers
    rate: int  # Hz
    time: float  # of the first sample


@dataclass(frozen=True, slots=True)
class VideoFrame:
    image: np.ndarray  # [height, width, 3] uint8, BGR, upright
    time: float


Signal = AudioChunk | VideoFrame

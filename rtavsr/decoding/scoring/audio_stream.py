"""One unbroken run of audio, from samples to features in the decoder's rings."""

import math

import numpy as np

from rtavsr.audio.front_end import AudioFrontEnd
from rtavsr.audio.samples import Resampler
from rtavsr.decoding.scoring.frames import LEVEL, PEAK_SNR, Frames
from rtavsr.jit import kernel
from rtavsr.model.model import AUDIO, Model
from rtavsr.model.projection import Projector

# Nobody is speaking while the recent peak, look-ahead included, stays this near the noise.
STEADY_DB = 2.0
SETTLING_SECONDS = 0.5  # before that, what was taken for the noise may be speech


class AudioStream:
    def __init__(self, model: Model, rate: int, frames: Frames) -> None:
        self.rate, self._frames = rate, frames
        self._resampler = Resampler(rate)
        projection = model.audio.projection
        self._front_end = AudioFrontEnd(projection.offsets, model.frame_step, model.typical_voice)
        self._projector = Projector(projection)
        self._cues = np.zeros(2, np.float32)
        self._samples = 0
        self._origin = 0.0  # the time of the first sample, by the latest time stamp
        self.frame_time = -math.inf  # of the newest frame
        self.level_db = -120.0

    def push(self, samples: np.ndarray, end: float, may_doze: bool) -> None:
        """Take up to half a second of mono float32. Dozing leaves out frames of steady noise."""
        self._samples += len(samples)
        self._origin = end - self._samples / self.rate
        self.level_db = _level_db(samples)
        self._front_end.push(self._resampler.push(samples))
        self._write(may_doze)

    def finish(self) -> None:
        self._front_end.push(self._resampler.push(np.zeros(0, np.float32), last=True))
        self._write()
        self._front_end.finish()
        self._write()

    def _write(self, may_doze: bool = False) -> None:
        frames, front_end, cues = self._frames, self._front_end, self._cues
        while (time := front_end.next_frame(cues)) is not None:
            self.frame_time = self._origin + time
            may_doze = may_doze and time > SETTLING_SECONDS and cues.item(PEAK_SNR) < STEADY_DB
            if may_doze:
                continue
            row = frames.append(self.frame_time, heard=True)
            frames.cues[row, :2] = cues
            frames.cues[row, LEVEL] = self.level_db
            self._projector.apply(front_end.spliced, frames.features[AUDIO][row])


@kernel
def _level_db(samples: np.ndarray) -> float:
    """About the mean, as some microphones add a constant."""
    power = samples.var()
    return 10 * math.log10(power) if power > 1e-12 else -120.0

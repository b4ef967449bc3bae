"""One unbroken run of audio, from samples to features in the decoder's rings."""

import math

import numpy as np

from rtavsr.audio.front_end import CUES, AudioFrontEnd
from rtavsr.audio.samples import Resampler
from rtavsr.decoding.scoring.frames import PEAK_SNR, Frames
from rtavsr.decoding.scoring.projector import Projector
from rtavsr.jit import kernel
from rtavsr.model.model import AUDIO, Model

# Nobody is speaking while the recent peak, look-ahead included, stays this near the noise.
STEADY_DB = 2.0
SETTLING_SECONDS = 0.5  # before that, what was taken for the noise may be speech
NOISE_RISE = 10.0  # dB a second, of the noise level that is displayed
FULL_SCALE, CLIPPING_ALLOWED, MOST_CLIPPED_SECONDS = 0.99, 0.01, 0.02


class AudioStream:
    def __init__(self, model: Model, rate: int, frames: Frames) -> None:
        self.rate, self._frames = rate, frames
        self._resampler = Resampler(rate)
        projection = model.audio.projection
        self._front_end = AudioFrontEnd(model.front_end, projection.offsets, model.frame_step)
        self._projector = Projector(projection)
        self._unused = np.zeros(projection.size, np.float32)
        self._cues = np.zeros(CUES, np.float32)
        self._samples = 0
        self._origin = 0.0  # the time of the first sample, by the latest time stamp
        self.frame_time = -math.inf  # of the newest frame
        self.level_db, self.noise_db = -120.0, 0.0
        self.clipped_seconds = 0.0  # of samples at full scale, less CLIPPING_ALLOWED of the others

    @property
    def overdriven(self) -> bool:
        return self.clipped_seconds >= MOST_CLIPPED_SECONDS

    def push(self, samples: np.ndarray, end: float, may_doze: bool) -> None:
        """Take up to half a second of mono float32. Dozing leaves out frames of steady noise."""
        self._samples += len(samples)
        self._origin = end - self._samples / self.rate
        self.level_db, clipped = _measure(samples)
        self.noise_db = min(self.level_db, self.noise_db + NOISE_RISE * len(samples) / self.rate)
        excess = (clipped - CLIPPING_ALLOWED * len(samples)) / self.rate
        self.clipped_seconds = min(max(self.clipped_seconds + excess, 0.0), MOST_CLIPPED_SECONDS)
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
            if time < 0:  # the network's lead-in
                self._projector.apply(front_end.spliced, self._unused)
                continue
            self.frame_time = self._origin + time
            may_doze = may_doze and time > SETTLING_SECONDS and cues.item(PEAK_SNR) < STEADY_DB
            if may_doze:
                continue
            row = frames.append(self.frame_time, heard=True)
            frames.cues[row, :CUES] = cues
            self._projector.apply(front_end.spliced, frames.features[AUDIO][row])


@kernel
def _measure(samples: np.ndarray) -> tuple[float, int]:
    """The level in dBFS, about the mean as some microphones add a constant; and clipped samples.

    Floats that go well beyond full scale were evidently not held to it.
    """
    power, clipped, beyond = samples.var(), 0, 0
    for sample in samples:
        clipped += abs(sample) >= FULL_SCALE
        beyond += abs(sample) > 1.5
    return 10 * math.log10(power) if power > 1e-12 else -120.0, 0 if beyond else clipped

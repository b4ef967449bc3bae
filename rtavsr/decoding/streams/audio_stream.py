"""One unbroken run of audio, from samples to frames."""

import math
from collections import deque

import numpy as np

from rtavsr.audio.declipping import FULL_SCALE, Declipper
from rtavsr.audio.front_end import AudioFrontEnd
from rtavsr.audio.samples import Resampler
from rtavsr.compiled.jit import kernel
from rtavsr.decoding.streams.frames import LEVEL, Frames
from rtavsr.model.model import Model

# Nobody is speaking while the recent peak, look-ahead included, stays this near the noise.
STEADY_DB = 2.0
# That peak is held to the first, in dB, and falls by the second each second. So the pause after
# any sound is decoded for a third of a second.
HIGHEST_DB, FALL_DB = 4.0, 6.0
SETTLING_SECONDS = 0.5  # Before that, what was taken for the noise may be speech.
RECALL_SECONDS = 0.3  # So much is decoded after all, because moving lips are noticed late.
NOISE_SECONDS, NOISE_PERCENTILE = 4.0, 15  # of the frames' levels, for display
SILENT_DB = -120.0
CLIPPING_ALLOWED, MOST_CLIPPED_SECONDS = 0.01, 0.02


class AudioStream:
    def __init__(self, model: Model, rate: int, frames: Frames) -> None:
        self.rate, self._frames, self._hears = rate, frames, model.hears
        self._declipper, self._resampler = Declipper(rate), Resampler(rate)
        offsets = model.audio.projection.offsets
        self._front_end = AudioFrontEnd(model.front_end, offsets, model.frame_step)
        self._lead_in: np.ndarray | None = frames.sound[:0]  # None once the first frame is written
        # Each skipped frame's time, sound and cues.
        self._skipped: deque[tuple[float, np.ndarray | None, np.ndarray]] = deque(
            maxlen=round(RECALL_SECONDS / frames.seconds)
        )
        self._levels: deque[float] = deque(maxlen=round(NOISE_SECONDS / frames.seconds))
        self._samples, self._peak = 0, 0.0
        self._origin = 0.0  # the time of the first sample, by the latest time stamp
        self.frame_time = -math.inf  # of the newest frame
        self.level_db = SILENT_DB
        self._clipped = 0.0  # seconds of samples at full scale, less CLIPPING_ALLOWED of all

    @property
    def overdriven(self) -> bool:
        return self._clipped >= MOST_CLIPPED_SECONDS

    @property
    def noise_db(self) -> float:
        """The level between words, in dBFS."""
        levels = self._levels or [self.level_db]
        return max(float(np.percentile(levels, NOISE_PERCENTILE)), SILENT_DB)

    @property
    def waiting(self) -> int:
        """How many frames `write` would take."""
        return self._front_end.waiting

    @property
    def skipping(self) -> bool:
        """Whether the newest frame was left out as steady noise."""
        return bool(self._skipped)

    def push(self, samples: np.ndarray, end: float) -> None:
        """Take up to half a second of mono float32 `samples`, which `end` at that time."""
        self._samples += len(samples)
        self._origin = end - self._samples / self.rate
        self.level_db, clipped = _measure(samples)
        if clipped or self._clipped:
            total = self._clipped + (clipped - CLIPPING_ALLOWED * len(samples)) / self.rate
            self._clipped = min(max(total, 0.0), MOST_CLIPPED_SECONDS)
        self._front_end.push(self._resampler.push(self._declipper.push(samples, clipped > 0)))

    def finish(self) -> None:
        """Write the frames that still wait for their look-ahead."""
        self._front_end.push(self._resampler.push(self._declipper.finish(), last=True))
        self.write(may_skip=False, last=True)

    def write(self, may_skip: bool, last: bool = False) -> None:
        """Append the waiting frames. Those of steady noise are left out if `may_skip`."""
        times, sound, cues = self._front_end.take(last)
        snrs, fall = self._front_end.latest_snrs(sound, cues), FALL_DB * self._frames.seconds
        self._levels.extend(cues[:, LEVEL].tolist())
        for n, (time, snr) in enumerate(zip(times, snrs.tolist(), strict=True)):
            if time < 0 and self._lead_in is not None:
                self._lead_in = np.vstack([self._lead_in, sound[n]])
                continue
            self.frame_time = self._origin + time
            self._peak = max(min(snr, HIGHEST_DB), self._peak - fall)
            self._skipped.append((self.frame_time, sound[n] if self._hears else None, cues[n]))
            may_skip = may_skip and time > SETTLING_SECONDS and self._peak < STEADY_DB
            while self._skipped and not may_skip:
                self._frames.append(*self._skipped.popleft(), lead_in=self._lead_in)
                self._lead_in = None


@kernel
def _measure(samples: np.ndarray) -> tuple[float, int]:
    """The level in dBFS, about the mean as some microphones add a constant; and clipped samples.

    Floats that go well beyond full scale were evidently not held to it.
    """
    total, square, clipped, beyond = 0.0, 0.0, 0, 0
    for i in range(len(samples)):
        total += samples[i]
        square += np.float64(samples[i]) ** 2
        clipped += abs(samples[i]) >= FULL_SCALE
        beyond += abs(samples[i]) > 1.5
    power = square / len(samples) - (total / len(samples)) ** 2
    return 10 * math.log10(power) if power > 1e-12 else SILENT_DB, 0 if beyond else clipped

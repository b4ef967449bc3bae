"""Cepstra in their context, freed of the input gain and of the microphone's colour.

A row, one every 10 ms, is [3, cepstra + 1]: the cepstra, then the recent peak of c0; a running
estimate of the noise's cepstra; and their running mean, then the power in dB. All memory but the
voice's is a few seconds long, so a fresh file and an old daemon give much the same rows.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rtavsr.audio.mfcc import HOP, RATE, SILENT_POWER, WINDOW, Mfcc
from rtavsr.compiled.jit import kernel
from rtavsr.model.front_end import ROW_SECONDS, FrontEnd

NOW, NOISE, MEAN = range(3)
PEAK = POWER = -1  # the column after the cepstra; in a `RowMaker`'s state, each mean's weight
FIRST_ROW_SECONDS = WINDOW / 2 / RATE  # a row is timed by the middle of its window
MAX_PUSH = RATE // 2  # samples
CUES = 3  # in dB: the latest peak over the noise, this frame over the noise, and this frame's level


class Levels(NamedTuple):
    """A `FrontEnd`'s settings in the units of c0 and of rows."""

    decibel: float  # what one adds to c0
    silent: float
    peak_decay: float
    dynamic_range: float
    mean_rows: float


@lru_cache(maxsize=16)
def levels(settings: FrontEnd) -> Levels:
    decibel = float(np.sqrt(settings.bands) * np.log(10) / 10)
    return Levels(
        decibel,
        silent=decibel * (10 * float(np.log10(SILENT_POWER)) + 1),
        peak_decay=settings.peak_decay_db * decibel * ROW_SECONDS,
        dynamic_range=settings.dynamic_range_db * decibel,
        mean_rows=settings.mean_seconds / ROW_SECONDS,
    )


def lead_in(offsets: np.ndarray, step: int) -> int:
    """Frames before the first that a network must see, because all its inputs lie ahead."""
    return max(-(-int(offsets[0]) // step), 0)


class RowMaker:
    def __init__(self, settings: FrontEnd, warp: float = 1.0, hop: int = HOP) -> None:
        self._mfcc = Mfcc(settings, warp, hop)
        scale = levels(settings)
        self._state = np.zeros((4, settings.cepstra + 1))  # as a row, then the voice's offset
        self._state[NOW, PEAK] = self._state[NOISE, 0] = scale.silent
        self._state[-1, PEAK] = settings.voice_rows[0]
        rates = np.array([*scale, *settings.noise_rates, settings.voice_rows[1]])
        self._fixed = rates, settings.typical_voice

    def push(self, samples: np.ndarray, rows: np.ndarray) -> int:
        """Fill the first of `rows`, and return how many."""
        count = self._mfcc.push(samples, rows.reshape(len(rows), -1))
        _track_levels(rows, count, self._state, *self._fixed)
        return count


class AudioFrontEnd:
    """Takes 16 kHz samples, and gives one spliced vector every `step` rows."""

    def __init__(self, settings: FrontEnd, offsets: np.ndarray, step: int) -> None:
        self._offsets, self._step, self._levels = offsets, step, np.array(levels(settings))
        self._frames = -lead_in(offsets, step)
        self._behind, self._ahead = max(0, -int(offsets[0])), max(0, int(offsets[-1]))
        self._maker = RowMaker(settings)
        self._centre = self._behind
        self._count = self._padding = self._behind - self._frames * step
        room = self._padding + 2 * self._ahead + step + 4 * MAX_PUSH // HOP
        self._rows = np.zeros((room, 3, settings.cepstra + 1), np.float32)
        self._size = settings.spliced_size(offsets)
        self._samples = np.zeros(2 * MAX_PUSH, np.float32)
        self._held = self._pushed = self._made = 0  # samples, samples in all, and rows in all

    @property
    def waiting(self) -> int:
        """How many frames `take` would give."""
        rows = self._count + max((self._pushed - WINDOW) // HOP + 1, 0) - self._made
        return max(-((self._centre + self._ahead - rows) // self._step), 0)

    def push(self, samples: np.ndarray) -> None:
        """Keep up to MAX_PUSH float32 samples. `take` once half a second is waiting."""
        self._samples[self._held : self._held + len(samples)] = samples
        self._held += len(samples)
        self._pushed += len(samples)

    def take(self, last: bool = False) -> tuple[list[float], np.ndarray, np.ndarray]:
        """The frames' times since the first sample, their spliced vectors, and their cues.

        The time of a frame of the lead-in is negative. At the `last`, the final row is repeated,
        so that the frames which wait for their context come out.
        """
        self._make_rows()
        if last and self._made and self._count > self._centre:
            self._rows[self._count : self._count + self._ahead] = self._rows[self._count - 1]
            self._count += self._ahead
        count, step = self.waiting if self._made else 0, self._step
        spliced = np.empty((count, self._size), np.float32)
        cues = np.empty((count, CUES), np.float32)
        centres = np.arange(self._centre, self._centre + count * step, step)
        _splice_many(self._rows, centres, self._offsets, self._levels, spliced, cues)
        numbers = range(self._frames, self._frames + count)
        self._centre += count * step
        self._frames += count
        return (
            [n * step * ROW_SECONDS + FIRST_ROW_SECONDS * (n >= 0) for n in numbers],
            spliced,
            cues,
        )

    def latest_snrs(self, spliced: np.ndarray, cues: np.ndarray) -> np.ndarray:
        """The dB over the noise of the newest row in each frame that `take` gave."""
        c0 = (len(self._offsets) - 1) * (self._rows.shape[2] - 1)
        return cues[:, 0] + spliced[:, c0] / self._levels.item(0)

    def _make_rows(self) -> None:
        rows = self._rows
        if self._count + self._ahead + self._held // HOP + 1 > len(rows):
            drop = min(self._centre, self._count) - self._behind
            rows[: self._count - drop] = rows[drop : self._count]
            self._count -= drop
            self._centre -= drop
        count = self._maker.push(self._samples[: self._held], rows[self._count :])
        if count and not self._made:
            rows[: self._padding] = rows[self._padding]
        self._count, self._made, self._held = self._count + count, self._made + count, 0


def clip_rows(
    samples: np.ndarray, settings: FrontEnd, warp: float = 1.0, hop: int = HOP
) -> np.ndarray:
    """The rows of a whole recording. A longer `hop` makes its speech faster."""
    rows = np.zeros((len(samples) // hop + 1, 3, settings.cepstra + 1), np.float32)
    return rows[: RowMaker(settings, warp, hop).push(samples, rows)]


def splice_clip(
    rows: np.ndarray, centres: np.ndarray, offsets: np.ndarray, settings: FrontEnd
) -> tuple[np.ndarray, np.ndarray]:
    """[centres, spliced size] and [centres, CUES]. The first and last rows stand in beyond them."""
    spliced = np.empty((len(centres), settings.spliced_size(offsets)), np.float32)
    cues = np.empty((len(centres), CUES), np.float32)
    scale = np.array(levels(settings))
    _splice_many(rows.astype(np.float32, copy=False), centres, offsets, scale, spliced, cues)
    return spliced, cues


@kernel
def _track_levels(
    rows: np.ndarray, count: int, state: np.ndarray, rates: np.ndarray, typical_voice: np.ndarray
) -> None:
    decibel, silent, peak_decay, _, mean_rows, fall, rise, reluctance, slowest, voice_rows = rates
    noise, mean, voice, cepstra = state[NOISE], state[MEAN], state[-1], state.shape[1] - 1
    for t in range(count):
        row = rows[t, NOW]
        for c in range(1, len(typical_voice) + 1):
            row[c] -= voice[c]
        row[PEAK] = state[NOW, PEAK] = max(row[0], state[NOW, PEAK] - peak_decay)
        if row[0] > silent:  # digital silence says nothing of the room
            excess = (row[0] - noise[0]) / decibel
            # The noise estimate falls fast and rises slowly, the more so under speech.
            rate = fall if excess < 0 else max(rise - reluctance * excess, slowest)
            if noise[0] <= silent:
                rate, excess = 1.0, 0.0
            mean[PEAK] = min(mean[PEAK] + 1, max(mean_rows, 1.0))
            share = 1 / mean[PEAK]
            for c in range(cepstra):
                noise[c] += rate * (row[c] - noise[c])
                mean[c] += share * (row[c] - mean[c])
            clearness = min(max(excess / 8 - 1, 0.0), 1.0)
            voice[PEAK] = min(voice[PEAK] + clearness, voice_rows)
            for c in range(1, len(typical_voice) + 1):
                voice[c] += clearness / voice[PEAK] * (row[c] - typical_voice[c - 1])
        for c in range(cepstra):
            rows[t, NOISE, c], rows[t, MEAN, c] = noise[c], mean[c]


@kernel
def _splice(
    rows: np.ndarray,
    centre: int,
    offsets: np.ndarray,
    scale: np.ndarray,
    out: np.ndarray,
    cues: np.ndarray,
) -> None:
    """c0 is taken from the latest peak, but for the part that is taken from the mean."""
    decibel, _, _, dynamic_range, mean_rows = scale
    cepstra, last = rows.shape[2] - 1, len(rows) - 1
    here, latest = rows[min(max(centre, 0), last)], rows[min(max(centre + offsets[-1], 0), last)]
    peak = latest[NOW, PEAK]
    for k in range(len(offsets) + 1):
        source = here[NOISE]
        if k < len(offsets):
            source = rows[min(max(centre + offsets[k], 0), last), NOW]
        target = out[k * cepstra :]
        for c in range(cepstra):
            target[c] = source[c]
        target[0] = max(source[0] - peak, -dynamic_range)
    if mean_rows:
        target = out[(len(offsets) + 1) * cepstra :]
        for c in range(cepstra):
            target[c] = latest[NOW, c] - latest[MEAN, c]
        target[0] = max(target[0], -dynamic_range)
    noise = out[len(offsets) * cepstra]
    cues[0] = -noise / decibel
    cues[1] = (here[NOW, 0] - peak - noise) / decibel
    cues[2] = here[MEAN, POWER]


@kernel
def _splice_many(
    rows: np.ndarray,
    centres: np.ndarray,
    offsets: np.ndarray,
    scale: np.ndarray,
    out: np.ndarray,
    cues: np.ndarray,
) -> None:
    for i in range(len(centres)):
        _splice(rows, centres[i], offsets, scale, out[i], cues[i])

"""Cepstra in their context, freed of the input gain and of the microphone's colour.

A row, one every 10 ms, holds the cepstra, a running estimate of the noise's cepstra, and the
recent peak of c0. All memory but the voice's is a few seconds long, so a fresh file and a
daemon that has run for days give much the same rows.
"""

import numpy as np

from rtavsr.audio.mfcc import BANDS, CEPSTRA, HOP, RATE, SILENT_POWER, WINDOW, Mfcc
from rtavsr.jit import kernel

NOISE = CEPSTRA  # the column where the noise's cepstra start
PEAK = 2 * CEPSTRA
ROW_SIZE = PEAK + 1
ROW_SECONDS = HOP / RATE
FIRST_ROW_SECONDS = WINDOW / 2 / RATE  # a row is timed by the middle of its window

DB = np.sqrt(BANDS) * np.log(10) / 10  # what one decibel adds to c0
SILENT_C0 = np.sqrt(BANDS) * np.log(SILENT_POWER) + DB
DYNAMIC_RANGE = 60 * DB  # below the peak; anything weaker counts as that weak
PEAK_DECAY = 10 * DB * ROW_SECONDS  # 10 dB a second

VOICE_CEPSTRA = 6  # c1 to c6: the broad shape that a microphone or a room imposes
VOICE_PRIOR_ROWS, VOICE_MEMORY_ROWS = 300.0, 1500.0  # counted in rows of clear speech

MAX_PUSH = RATE // 2  # samples


class AudioFrontEnd:
    """Takes 16 kHz samples, and gives one spliced vector every `step` rows."""

    def __init__(
        self, offsets: np.ndarray, step: int, typical_voice: np.ndarray, warp: float = 1.0
    ) -> None:
        self._offsets, self._step, self._typical_voice = offsets, step, typical_voice
        self._behind, self._ahead = max(0, -int(offsets.min())), max(0, int(offsets.max()))
        self._mfcc = Mfcc(warp)
        self._levels = _fresh_levels()
        room = self._behind + 2 * self._ahead + step + 4 * MAX_PUSH // HOP
        self._rows = np.zeros((room, ROW_SIZE), np.float32)
        self._count = self._centre = self._behind  # what comes before is padding
        self._frames = 0
        self.spliced = np.zeros(spliced_size(offsets), np.float32)

    def push(self, samples: np.ndarray) -> None:
        """Take up to MAX_PUSH float32 samples. Drain `next_frame` before pushing again."""
        rows = self._rows
        if self._count + self._ahead + MAX_PUSH // HOP + 1 > len(rows):
            drop = min(self._centre, self._count) - self._behind
            rows[: self._count - drop] = rows[drop : self._count]
            self._count -= drop
            self._centre -= drop
        new = rows[self._count :]
        if count := self._mfcc.push(samples, new):
            _track_levels(new, count, self._levels, self._typical_voice)
            if self._frames == 0 and self._count == self._behind:
                rows[: self._behind] = new[0]
            self._count += count

    def finish(self) -> None:
        """Repeat the last row, so that the frames which wait for their context come out."""
        if self._count > self._centre:
            self._rows[self._count : self._count + self._ahead] = self._rows[self._count - 1]
            self._count += self._ahead

    def next_frame(self, cues: np.ndarray) -> float | None:
        """Fill `spliced` and `cues[:2]`; return the frame's time since the first sample."""
        if self._centre + self._ahead >= self._count:
            return None
        splice(self._rows, self._centre, self._offsets, self.spliced, cues)
        time = FIRST_ROW_SECONDS + self._frames * self._step * ROW_SECONDS
        self._centre += self._step
        self._frames += 1
        return time


def spliced_size(offsets: np.ndarray) -> int:
    return (len(offsets) + 1) * CEPSTRA


def clip_rows(samples: np.ndarray, typical_voice: np.ndarray, warp: float = 1.0) -> np.ndarray:
    """The rows of a whole recording: [rows, ROW_SIZE]."""
    rows = np.zeros((len(samples) // HOP + 1, ROW_SIZE), np.float32)
    count = Mfcc(warp).push(samples, rows)
    _track_levels(rows, count, _fresh_levels(), typical_voice)
    return rows[:count]


def _fresh_levels() -> np.ndarray:
    """The noise and peak as in a row, and the voice's offset, led by its weight, before them."""
    levels = np.zeros(ROW_SIZE)
    levels[0] = VOICE_PRIOR_ROWS
    levels[NOISE] = levels[PEAK] = SILENT_C0
    return levels


@kernel
def _track_levels(
    rows: np.ndarray, count: int, levels: np.ndarray, typical_voice: np.ndarray
) -> None:
    for t in range(count):
        row = rows[t]
        for c in range(1, len(typical_voice) + 1):
            row[c] -= levels[c]
        levels[PEAK] = max(row[0], levels[PEAK] - PEAK_DECAY)
        if row[0] > SILENT_C0:  # digital silence says nothing of the room
            excess = (row[0] - levels[NOISE]) / DB
            # The noise estimate falls fast and rises slowly, the more so under speech.
            rate = 0.15 if excess < 0 else max(0.04 - 0.006 * excess, 0.004)
            if levels[NOISE] <= SILENT_C0:
                rate, excess = 1.0, 0.0
            for c in range(CEPSTRA):
                levels[NOISE + c] += rate * (row[c] - levels[NOISE + c])
            clearness = min(max(excess / 8 - 1, 0.0), 1.0)
            levels[0] = min(levels[0] + clearness, VOICE_MEMORY_ROWS)
            for c in range(1, len(typical_voice) + 1):
                levels[c] += clearness / levels[0] * (row[c] - typical_voice[c - 1])
        for c in range(NOISE, ROW_SIZE):
            row[c] = levels[c]


@kernel
def splice(
    rows: np.ndarray, centre: int, offsets: np.ndarray, out: np.ndarray, cues: np.ndarray
) -> None:
    """The cepstra at each offset, then the noise's, with c0 taken from the latest peak.

    The cues are the peak's and this frame's height above the noise, in dB.
    """
    peak = rows[centre + offsets[-1], PEAK]
    for k in range(len(offsets) + 1):
        source = rows[centre + offsets[k]] if k < len(offsets) else rows[centre, NOISE:]
        target = out[k * CEPSTRA :]
        for c in range(CEPSTRA):
            target[c] = source[c]
        target[0] = max(source[0] - peak, -DYNAMIC_RANGE)
    noise = out[len(offsets) * CEPSTRA]
    cues[0] = -noise / DB
    cues[1] = (rows[centre, 0] - peak - noise) / DB


@kernel
def splice_many(rows: np.ndarray, centres: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """[len(centres), spliced size]. The rows must reach every offset of every centre."""
    out = np.empty((len(centres), (len(offsets) + 1) * CEPSTRA), np.float32)
    cues = np.empty(2, np.float32)
    for i in range(len(centres)):
        splice(rows, centres[i], offsets, out[i], cues)
    return out

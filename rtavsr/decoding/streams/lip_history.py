"""Lip features at whatever times the camera gave them, read out at the sound's times."""

import numpy as np

from rtavsr.compiled.jit import kernel_in_place
from rtavsr.decoding.streams.frames import LIP_OPENING, LIP_RELIABILITY, LIP_STRANGENESS
from rtavsr.decoding.streams.lip_input import lip_input
from rtavsr.model.front_end import ROW_SECONDS
from rtavsr.model.projection import LipInput

CAPACITY = 2048  # Video frames. When it fills, the newer half is kept, which outlasts any command.
# The lips count in full while frames are no further apart than the first, and not at all beyond
# the second: a syllable lasts about that long.
DENSE_SECONDS, SPARSE_SECONDS = 0.09, 0.19
CUE_COLUMNS = 3  # Quality, strangeness and opening follow the features in each row.


class LipHistory:
    """Video frames in the order of their times. None is changed once it has been added."""

    def __init__(self, feature_size: int, offsets: np.ndarray) -> None:
        """The lips' network takes the features at these `offsets`, in steps of 10 ms."""
        self._offsets = offsets * ROW_SECONDS
        self._times = np.zeros(CAPACITY)
        self._rows = np.zeros((CAPACITY, feature_size + CUE_COLUMNS), np.float32)
        self._count = 0
        self.newest = -np.inf  # the time of the last frame
        # The face's look and strangeness, as `LipFrame` has them.
        self.appearance = np.zeros(0, np.float32), 1.0
        self.reach = float(self._offsets[-1])  # seconds of future that a frame needs

    def add(self, time: float, features: np.ndarray, cues: tuple[float, float, float]) -> None:
        if time <= self.newest:
            return
        if self._count == CAPACITY:
            self._count = half = CAPACITY // 2
            self._times[:half], self._rows[:half] = self._times[half:], self._rows[half:]
        self._times[self._count] = self.newest = time
        row = self._rows[self._count]
        row[:-CUE_COLUMNS], row[-CUE_COLUMNS:] = features, cues
        self._count += 1

    def read_cues(self, moments: np.ndarray, cues: np.ndarray) -> None:
        """Fill the lips' columns of [moments, cues], and leave them where no face was seen."""
        if self._count:
            _read_cues(self._times[: self._count], self._rows, moments, cues)

    def spliced(self, moments: np.ndarray) -> np.ndarray:
        """Return the network's input at each of `moments`, which need a face near them."""
        size = self._rows.shape[1] - CUE_COLUMNS
        return _spliced(self._times[: self._count], self._rows, size, moments, self._offsets)

    def side_input(self, lips: LipInput, moments: np.ndarray) -> np.ndarray:
        """Return what the voice's network takes of the `lips` at each of `moments`."""
        times, rows = self._times[: self._count], self._rows
        return lip_input(lips, times, rows[:, :-CUE_COLUMNS], rows[:, -1], rows[:, -3], moments)


def splice_track(
    times: np.ndarray, features: np.ndarray, moments: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Return a whole track's spliced features at each of `moments`. `offsets` are in seconds."""
    return _spliced(times, features, features.shape[1], moments, offsets)


@kernel_in_place
def _read_cues(times: np.ndarray, rows: np.ndarray, moments: np.ndarray, cues: np.ndarray) -> None:
    """The reliability is the picture's quality, as far as the pictures come often enough."""
    for n, time in enumerate(moments):
        before, after, share = _neighbours(times, time)
        gap = times[after] - times[before]
        if after == before:  # Beyond the first or the last frame, which is worth nothing by itself.
            beside = after - 1 if after else 1
            spacing = abs(times[after] - times[beside]) if len(times) > 1 else SPARSE_SECONDS
            gap = max(abs(time - times[after]) * 2, spacing)
        if gap < SPARSE_SECONDS:
            density = min((SPARSE_SECONDS - gap) / (SPARSE_SECONDS - DENSE_SECONDS), 1.0)
            nearest = rows[after if share > 0.5 else before]
            cues[n, LIP_RELIABILITY] = density * nearest[-3]
            cues[n, LIP_STRANGENESS], cues[n, LIP_OPENING] = nearest[-2], nearest[-1]


def _spliced(
    times: np.ndarray, rows: np.ndarray, size: int, moments: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    out = np.empty((len(moments), len(offsets) * size), np.float32)
    _splice(times, rows, moments, offsets, out)
    return out


@kernel_in_place
def _splice(
    times: np.ndarray, rows: np.ndarray, moments: np.ndarray, offsets: np.ndarray, out: np.ndarray
) -> None:
    size = out.shape[1] // len(offsets)
    for n in range(len(moments)):
        for k in range(len(offsets)):
            before, after, share = _neighbours(times, moments[n] + offsets[k])
            earlier, later, target = rows[before], rows[after], out[n, k * size :]
            for d in range(size):
                target[d] = earlier[d] + np.float32(share) * (later[d] - earlier[d])


@kernel_in_place
def _neighbours(times: np.ndarray, time: float) -> tuple[int, int, float]:
    """Return the frames either side of `time`, and how far it is from one to the other."""
    after, end = 0, len(times)
    while after < end:  # np.searchsorted would have numba load SciPy
        middle = (after + end) // 2
        after, end = (middle + 1, end) if times[middle] < time else (after, middle)
    if after == 0 or after == len(times):
        edge = min(after, len(times) - 1)
        return edge, edge, 0.0
    return after - 1, after, (time - times[after - 1]) / (times[after] - times[after - 1])

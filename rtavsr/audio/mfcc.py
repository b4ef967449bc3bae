"""Mel-frequency cepstral coefficients, computed as the samples arrive.

The conventions are Kaldi's: mean removal and pre-emphasis within each frame, a Hamming window,
triangles on the mel axis and an orthonormal DCT, with no liftering.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rtavsr.jit import kernel

RATE = 16_000  # Hz
WINDOW = 400  # samples: 25 ms
HOP = 160  # samples: 10 ms
BANDS = 32
CEPSTRA = 20
FFT_SIZE = 512
LOW_HZ, HIGH_HZ = 60.0, 7600.0
PRE_EMPHASIS = 0.97
# A band counts as no weaker than this share of its frame's power. A floor in absolute terms would
# make quiet recordings differ from loud ones.
BAND_FLOOR = 1e-8
SILENT_POWER = 1e-24  # only digital silence is this weak


class Tables(NamedTuple):
    window: np.ndarray  # [WINDOW]
    twiddles: np.ndarray  # [FFT_SIZE / 2] complex
    bit_reversed: np.ndarray  # [FFT_SIZE / 2]
    filters: np.ndarray  # [BANDS, FFT_SIZE / 2]
    filter_span: np.ndarray  # [BANDS, 2] first and one past the last bin
    dct: np.ndarray  # [CEPSTRA, BANDS]


@lru_cache(maxsize=64)
def tables(warp: float = 1.0) -> Tables:
    """`warp` above 1 moves formants up, as a shorter vocal tract would."""
    half = FFT_SIZE // 2
    hertz = np.arange(half) * RATE / FFT_SIZE
    knee = 0.6 * HIGH_HZ  # above it the warp eases off, so that no band is left empty
    hertz = np.interp(hertz, [0, knee, RATE / 2], [0, knee * warp, RATE / 2])
    edges = np.linspace(np.log1p(LOW_HZ / 700), np.log1p(HIGH_HZ / 700), BANDS + 2)
    distance = np.abs(np.log1p(hertz / 700) - edges[1:-1, None]) / (edges[1] - edges[0])
    filters = np.maximum(1 - distance, 0)
    dct = np.cos(np.outer(np.arange(CEPSTRA), np.arange(BANDS) + 0.5) * np.pi / BANDS)
    return Tables(
        window=np.hamming(WINDOW),
        twiddles=np.exp(-2j * np.pi * np.arange(half) / FFT_SIZE),
        bit_reversed=np.array([int(f"{i:08b}"[::-1], 2) for i in range(half)], np.uint32),
        filters=filters,
        filter_span=np.array([np.flatnonzero(row)[[0, -1]] + [0, 1] for row in filters]),
        dct=dct / np.linalg.norm(dct, axis=1, keepdims=True),
    )


class Mfcc:
    """Turns 16 kHz samples into a frame every 10 ms, with the same result for any chunking."""

    def __init__(self, warp: float = 1.0) -> None:
        self._tables = tuple(tables(warp))  # numba types a plain tuple faster than a named one
        self._pending = np.zeros(WINDOW, np.float32)
        self._held = 0
        self._spectrum = np.zeros(FFT_SIZE // 2, np.complex128)
        self._scratch = np.zeros(FFT_SIZE)

    def push(self, samples: np.ndarray, out: np.ndarray) -> int:
        """Write the frames that `samples` (float32) complete into `out`; return how many.

        `out` is [at least len(samples) / HOP + 1, at least CEPSTRA].
        """
        count, self._held = _push(
            samples, self._pending, self._held, out, self._spectrum, self._scratch, *self._tables
        )
        return count


@kernel
def _push(
    samples: np.ndarray,
    pending: np.ndarray,
    held: int,
    out: np.ndarray,
    spectrum: np.ndarray,
    scratch: np.ndarray,
    window: np.ndarray,
    twiddles: np.ndarray,
    bit_reversed: np.ndarray,
    filters: np.ndarray,
    filter_span: np.ndarray,
    dct: np.ndarray,
) -> tuple[int, int]:
    count = 0
    for sample in samples:
        pending[held] = sample if abs(sample) < 1e12 else 0.0  # NaN would poison all that follows
        held += 1
        if held == WINDOW:
            _taper(pending, window, scratch)
            _power_spectrum(scratch, spectrum, twiddles, bit_reversed)
            _cepstrum(scratch, filters, filter_span, dct, out[count])
            count += 1
            held = WINDOW - HOP
            for i in range(WINDOW - HOP):
                pending[i] = pending[i + HOP]
    return count, held


@kernel
def _taper(frame: np.ndarray, window: np.ndarray, out: np.ndarray) -> None:
    total = 0.0
    for i in range(WINDOW):
        total += frame[i]
    offset = (1 - PRE_EMPHASIS) * total / WINDOW
    out[0] = ((1 - PRE_EMPHASIS) * frame[0] - offset) * window[0]
    for i in range(1, WINDOW):
        out[i] = (frame[i] - PRE_EMPHASIS * frame[i - 1] - offset) * window[i]
    for i in range(WINDOW, FFT_SIZE):
        out[i] = 0.0


@kernel
def _power_spectrum(
    signal: np.ndarray, work: np.ndarray, twiddles: np.ndarray, bit_reversed: np.ndarray
) -> None:
    """In place, into the first half of `signal`. numba cannot call numpy's FFT."""
    half = FFT_SIZE // 2
    for i in range(half):  # a real transform is a complex one of half the length
        work[bit_reversed[i]] = complex(signal[2 * i], signal[2 * i + 1])
    span = 1
    while span < half:
        for k in range(span):
            twiddle = twiddles[np.uint64(k * (half // span))]
            for start in range(k, half, 2 * span):
                low, high = np.uint64(start), np.uint64(start + span)  # unsigned: no wrap-around
                turned = work[high] * twiddle
                work[high] = work[low] - turned
                work[low] += turned
        span *= 2
    for k in range(half):
        ahead, mirrored = work[k], work[(half - k) & (half - 1)].conjugate()
        value = 0.5 * (ahead + mirrored) - 0.5j * twiddles[k] * (ahead - mirrored)
        signal[k] = value.real**2 + value.imag**2


@kernel
def _cepstrum(
    power: np.ndarray, filters: np.ndarray, span: np.ndarray, dct: np.ndarray, out: np.ndarray
) -> None:
    half = FFT_SIZE // 2
    bands = power[half : half + BANDS]  # the unused half serves as scratch
    floor = max(BAND_FLOOR * power[:half].sum(), SILENT_POWER)
    for band in range(BANDS):
        total = 0.0
        for k in range(np.uint64(span[band, 0]), np.uint64(span[band, 1])):
            total += filters[band, k] * power[k]
        bands[band] = np.log(max(total, floor))
    for c in range(CEPSTRA):
        total = 0.0
        for band in range(BANDS):
            total += dct[c, band] * bands[band]
        out[c] = total

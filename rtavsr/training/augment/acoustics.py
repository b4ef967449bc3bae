"""Other rooms, microphones and noises for a clean recording."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy.fft
import soxr

from rtavsr.audio.mfcc import RATE

TRACK = 1 << 18  # samples in each track of noise: about 16 s
SNR_RANGE = (-8.0, 28.0)  # dB, of the speech itself: pauses do not count
# The share of copies that get each treatment.
BURSTS, ROOM, NARROW_BAND = 0.2, 0.3, 0.25
BABBLE = 0.4  # the share of noises
MAX_VOICES = 400
COLOUR_DB = 3.5  # the spread of a random frequency response


class Acoustics:
    def __init__(
        self,
        recordings: Sequence[np.ndarray],
        voices: Sequence[np.ndarray],
        rng: np.random.Generator,
    ) -> None:
        """`recordings` are noises to use beside synthetic ones; babble is mixed from `voices`."""
        kinds = [
            [rng.standard_normal(TRACK) for _ in range(4)]
            + [_coloured(rng.standard_normal(TRACK), rng) for _ in range(12)],
            [_coloured(make(rng), rng) for make in (_crackle, _crackle, _hum, _gusts) * 5],
            [_varied(recording, rng) for recording in recordings for _ in range(8)],
        ]
        self._kinds = [[_unit(track) for track in kind] for kind in kinds if kind]
        chosen = rng.permutation(len(voices))[:MAX_VOICES]
        self._talk = np.concatenate([_unit(voices[n][:TRACK]) for n in chosen])

    def apply(
        self,
        samples: np.ndarray,
        speech_power: float,
        rng: np.random.Generator,
        elsewhere: bool,
        quiet: bool,
    ) -> np.ndarray:
        """Add noise, or little if `quiet`; `elsewhere` also changes the room and microphone."""
        samples = samples / np.float32(np.sqrt(speech_power))
        if elsewhere:
            samples = filtered(samples, _surroundings, rng)
        mixed = samples + self._noise(len(samples), rng, quiet)
        if elsewhere and rng.random() < NARROW_BAND:
            mixed = filtered(mixed, narrow_band, rng)
        return (mixed / max(np.abs(mixed).max(), 1e-9) / 2).astype(np.float32)

    def _noise(self, length: int, rng: np.random.Generator, quiet: bool) -> np.ndarray:
        """For speech of unit power."""
        if quiet and rng.random() < 0.4:
            return np.zeros(length, np.float32)
        # Low ratios are drawn more often, as that is where the errors are.
        snr = rng.uniform(28, 55) if quiet else np.interp(rng.random() ** 1.6, [0, 1], SNR_RANGE)
        noise = self.piece(length, rng) * np.float32(10 ** (-snr / 20))
        if rng.random() < BURSTS:  # a click, a breath, a door, or noise that comes and goes
            span = min(int(RATE * np.exp(rng.uniform(np.log(0.01), np.log(1.5)))), length)
            envelope = np.hanning(span) ** 0.3 * np.exp(-np.linspace(0, rng.uniform(0, 4), span))
            start = rng.integers(length - span + 1)
            loudness = 10 ** (rng.uniform(-25, 5) / 20)
            noise[start : start + span] += self.piece(span, rng) * envelope * loudness
        return noise

    def talker(self, length: int, rng: np.random.Generator) -> np.ndarray:
        """One voice, of about unit power."""
        return _excerpt(self._talk, length, rng)

    def chatter(self, length: int, rng: np.random.Generator) -> np.ndarray:
        """A few people who take breaks, so that one may stand out. Of about unit power."""
        count = rng.integers(4, 10)
        total = np.zeros(length, np.float32)
        for _ in range(count):
            at = -int(rng.integers(4 * RATE))
            while at < length:
                turn = total[max(at, 0) : max(at := at + int(RATE * rng.uniform(1.5, 4)), 0)]
                turn += self.talker(len(turn), rng) * np.float32(10 ** (rng.normal(0, 2) / 20))
                at += int(RATE * rng.uniform(0.3, 3))
        return total / np.float32(np.sqrt(0.65 * count))

    def piece(self, length: int, rng: np.random.Generator) -> np.ndarray:
        """Noise of about unit power."""
        if rng.random() < BABBLE:  # mixed anew each time, as a fixed track is learned by heart
            return _unit(np.sum([self.talker(length, rng) for _ in range(rng.integers(4, 13))], 0))
        kind = self._kinds[rng.integers(len(self._kinds))]
        return _excerpt(kind[rng.integers(len(kind))], length, rng)


def _excerpt(track: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    if len(track) <= length:
        return np.resize(track, length)
    return track[rng.integers(len(track) - length) :][:length]


def _unit(track: np.ndarray) -> np.ndarray:
    return (track / max(track.std(), 1e-9)).astype(np.float32)


def filtered(
    samples: np.ndarray,
    response: Callable[[np.ndarray, np.random.Generator], np.ndarray],
    rng: np.random.Generator,
) -> np.ndarray:
    """With its power kept."""
    size = 2 * scipy.fft.next_fast_len(len(samples) // 2 + RATE // 4, real=True)
    spectrum = scipy.fft.rfft(samples, size)
    before = np.linalg.norm(spectrum)
    spectrum *= response(scipy.fft.rfftfreq(size, 1 / RATE), rng)
    spectrum *= before / (np.linalg.norm(spectrum) + 1e-9)
    return scipy.fft.irfft(spectrum)[: len(samples)]


def _surroundings(hertz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    echo = scipy.fft.rfft(room(rng), 2 * len(hertz) - 2) if rng.random() < ROOM else 1
    return echo * colour(hertz, rng)


def narrow_band(hertz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    low, high = rng.uniform(0, 300), rng.choice([3500, 3850, 3850, 3850, 5500])
    return np.interp(hertz, [low / 2, low + 1, high - 150, high + 150], [0, 1, 1, 0])


def colour(hertz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A smooth random frequency response."""
    corners = np.array([0, 150, 400, 800, 1500, 2500, 4000, 6000, 8000])
    decibels = COLOUR_DB * (rng.standard_normal(9) + rng.standard_normal() * np.linspace(-1, 1, 9))
    return np.interp(hertz, corners, 10 ** (decibels / 20)).astype(np.float32)


def _coloured(track: np.ndarray, rng: np.random.Generator, tilt: float = 1.0) -> np.ndarray:
    hertz = scipy.fft.rfftfreq(TRACK, 1 / RATE)
    gains = colour(hertz, rng) * (hertz + 100) ** -rng.uniform(0, tilt)
    return scipy.fft.irfft(scipy.fft.rfft(track) * gains)


def room(rng: np.random.Generator, longest: float = 0.6, farthest_db: float = 0.0) -> np.ndarray:
    """An impulse response: the direct sound, and a tail that falls by 60 dB.

    `farthest_db` is the least that the direct sound stands above the tail.
    """
    length = int(RATE * rng.uniform(0.1, longest))
    tail = rng.standard_normal(length) * np.logspace(0, -3, length)
    tail *= 10 ** (-rng.uniform(farthest_db, 15) / 20) / np.linalg.norm(tail)
    tail[0] = 1
    return tail.astype(np.float32)


def _crackle(rng: np.random.Generator) -> np.ndarray:
    clicks = (rng.random(TRACK) < 10 ** rng.uniform(-3.5, -1.5)) * rng.laplace(size=TRACK)
    ring = rng.standard_normal(80) * np.logspace(0, -2, 80)
    return _unit(np.convolve(clicks, ring, "same")) + rng.uniform(0.1, 1) * rng.standard_normal(
        TRACK
    )


def _hum(rng: np.random.Generator) -> np.ndarray:
    """Harmonics that change pitch now and then: motors, or music."""
    notes = rng.uniform(50, 400, rng.choice([2, 32]))
    phase = np.cumsum(np.repeat(notes, TRACK // len(notes))) * 2 * np.pi / RATE
    tones = sum(rng.random() ** 2 * np.sin(n * phase) for n in range(1, 16))
    return tones + 0.3 * rng.standard_normal(TRACK)


def _gusts(rng: np.random.Generator) -> np.ndarray:
    swell = np.exp(0.7 * rng.standard_normal(rng.integers(16, 100)))
    envelope = np.interp(np.arange(TRACK), np.linspace(0, TRACK, len(swell)), swell)
    return envelope * rng.standard_normal(TRACK)


def _varied(recording: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A stretch of it at another speed and colour, so that it is not learned by heart."""
    stretch = np.resize(np.roll(recording, rng.integers(len(recording))), 2 * TRACK)
    stretch = soxr.resample(stretch, RATE * rng.uniform(0.85, 1.2), RATE)[:TRACK]
    return _coloured(stretch, rng, tilt=0.0)

"""Cutting a take up in time: trimmed, at another speed, or with its words in another order.

A corpus says its words in few orders. Left at that, a model learns each word's neighbours as
part of the word, and fails under any other grammar.
"""

from dataclasses import dataclass, fields

import numpy as np
import soxr

from rtavsr.audio.front_end import FIRST_ROW_SECONDS
from rtavsr.audio.mfcc import RATE
from rtavsr.training.corpus.takes import Take
from rtavsr.training.face.lip_tracks import LipTrack

FADE = np.linspace(0, 1, RATE // 250, dtype=np.float32)  # 4 ms, against clicks at the cuts
TRIMMED = 0.15  # the share of copies with no pause at either end


@dataclass(frozen=True)
class Edit:
    words: tuple[str, ...]
    pieces: np.ndarray  # [n, 2] start and end in the take, in seconds; beyond its ends is silence
    speed: float = 1.0
    disguised: bool = False  # to sound as another speaker would, somewhere else

    @property
    def seconds(self) -> float:
        return float(np.diff(self.pieces).sum()) / self.speed

    def audio(self, samples: np.ndarray) -> np.ndarray:
        parts = []
        for start, end in np.rint(self.pieces * RATE).astype(int):
            part = np.zeros(end - start, np.float32)
            inside = samples[max(start, 0) : max(end, 0)]
            part[max(-start, 0) :][: len(inside)] = inside
            if len(part) > len(FADE):
                part[: len(FADE)] *= FADE
                part[-len(FADE) :] *= FADE[::-1]
            parts.append(part)
        joined = np.concatenate(parts)
        return joined if self.speed == 1 else soxr.resample(joined, RATE * self.speed, RATE, "MQ")

    def source_times(self, times: np.ndarray) -> np.ndarray:
        """Where in the take each of these moments came from."""
        piece = np.clip(np.searchsorted(self._starts, times * self.speed, "right") - 1, 0, None)
        return self.pieces[piece, 0] + times * self.speed - self._starts[piece]

    def lips(self, track: LipTrack, lag: float) -> LipTrack:
        """The frames that fall within the pieces, at their new times plus `lag`."""
        inside = (track.times >= self.pieces[:, :1]) & (track.times < self.pieces[:, 1:])
        piece, frame = np.nonzero(inside)
        times = (track.times[frame] - self.pieces[piece, 0] + self._starts[piece]) / self.speed
        others = (getattr(track, field.name)[frame] for field in fields(track)[1:])
        return LipTrack(times + lag, *others)

    @property
    def _starts(self) -> np.ndarray:
        """Of each piece, once they are joined and before the speed is changed."""
        return np.cumsum([0, *np.diff(self.pieces)[:-1, 0]])


def word_times(take: Take, frame_seconds: float) -> np.ndarray:
    """[words, 2]: start and end in seconds."""
    assert take.alignment
    return (np.array(take.alignment.spans) - 0.5) * frame_seconds + FIRST_ROW_SECONDS


def random_edit(
    take: Take,
    frame_seconds: float,
    rng: np.random.Generator,
    order: list[int] | None,
    disguised: bool,
) -> Edit:
    """With an `order`, only those words of the take, in that order."""
    times = word_times(take, frame_seconds)
    start, end = times[0, 0], times[-1, 1]
    longest = 0.06 if rng.random() < TRIMMED else 0.8
    lead, tail = rng.uniform(0, longest), rng.uniform(0, 0.7 * longest)
    if take.lips:  # there is no picture to pad with
        lead, tail = min(lead, max(start, 0)), min(tail, max(len(take.samples) / RATE - end, 0))
    speed = float(np.exp(rng.uniform(-0.2, 0.1))) if disguised else 1.0
    if order is None:
        return Edit(take.clip.words, np.array([[start - lead, end + tail]]), speed, disguised)
    pieces = [[start - lead, start]]
    for position, word in enumerate(order):
        if position and rng.random() < 0.3:
            pieces.append([end + 0.1, end + rng.uniform(0.15, 0.4)])
        pieces.append(times[word])
    words = tuple(take.clip.words[word] for word in order)
    return Edit(words, np.array([*pieces, [end, end + tail]]), speed, disguised)


def random_order(take: Take, rng: np.random.Generator) -> list[int]:
    count = len(take.clip.words)
    return rng.permutation(count)[: rng.integers(1, count + 1)].tolist()

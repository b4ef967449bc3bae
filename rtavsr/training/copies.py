"""Altered copies of the takes, with a state for each frame, for the projections to learn from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import binary_dilation

from rtavsr.audio.front_end import FIRST_ROW_SECONDS, ROW_SECONDS, ROW_SIZE, clip_rows, splice_many
from rtavsr.audio.mfcc import HOP, RATE, WINDOW
from rtavsr.decoding.lip_history import splice_track
from rtavsr.model.checks import MAX_OFFSET
from rtavsr.model.topology import OTHER_SPEECH, SILENCE
from rtavsr.training.acoustics import Acoustics
from rtavsr.training.bootstrap import loud_rows
from rtavsr.training.edits import Edit, random_edit, random_order
from rtavsr.training.expectation import Alignment
from rtavsr.training.lip_tracks import LipTrack
from rtavsr.training.takes import Take

REORDERED = 0.2  # the share of copies whose words are shuffled
LAG_SPREAD = 0.015  # seconds
WARPS = np.exp(np.linspace(np.log(0.86), np.log(1.2), 21))
OTHER_SPEECH_SECONDS = 2.5  # of a recording, in each copy
OTHER_SPEECH_PAUSE_ROWS = 20  # kept either side of its speech
LIP_REACH = 0.05  # seconds; a frame with no picture this near has no lips


@dataclass(frozen=True)
class Copy:
    take: Take
    words: tuple[str, ...]  # none for other speech
    rows: np.ndarray  # the audio front end's, in float16 to save memory
    labels: np.ndarray  # [frames]: a state; OTHER_SPEECH stands for any but silence
    frame_step: int
    lips: LipTrack | None

    @property
    def times(self) -> np.ndarray:
        return frame_times(len(self.labels), self.frame_step)

    @property
    def seen(self) -> np.ndarray:
        """[frames]: whether there are lips."""
        if self.lips is None:
            return np.zeros(len(self.labels), bool)
        return np.abs(self.times[:, None] - self.lips.times).min(axis=1) < LIP_REACH

    def spliced_audio(self, offsets: np.ndarray, frames: np.ndarray) -> np.ndarray:
        padded = np.empty((len(self.rows) + 2 * MAX_OFFSET, ROW_SIZE), np.float32)
        padded[:MAX_OFFSET], padded[-MAX_OFFSET:] = self.rows[0], self.rows[-1]
        padded[MAX_OFFSET:-MAX_OFFSET] = self.rows
        return splice_many(padded, frames * self.frame_step + MAX_OFFSET, offsets)

    def spliced_lips(self, offsets: np.ndarray, frames: np.ndarray) -> np.ndarray:
        assert self.lips
        moments, seconds = self.times[frames], offsets * ROW_SECONDS
        return splice_track(self.lips.times, self.lips.features, moments, seconds)


@dataclass(frozen=True)
class Studio:
    """Makes copies."""

    acoustics: Acoustics
    frame_step: int
    typical_voice: np.ndarray
    disguised: float = 0.5  # the share of copies in another voice, room and microphone

    def copy(self, take: Take, rng: np.random.Generator) -> Copy:
        reordered = take.clip.words and rng.random() < REORDERED
        edit = self.edit(take, rng, random_order(take, rng) if reordered else None)
        warp = rng.choice(WARPS) if edit.disguised else 1.0
        rows = clip_rows(self.audio(take, edit, rng), self.typical_voice, warp)
        labels = self.labels(
            take, edit, frame_times(-(-len(rows) // self.frame_step), self.frame_step)
        )
        lips = self.lips(take, edit, rng, lag=rng.normal(0, LAG_SPREAD))
        return Copy(take, edit.words, rows.astype(np.float16), labels, self.frame_step, lips)

    def edit(self, take: Take, rng: np.random.Generator, order: list[int] | None = None) -> Edit:
        """With an `order`, only those words of the take, in that order."""
        disguised = rng.random() < self.disguised
        if not take.clip.words:
            start = rng.uniform(0, max(len(take.samples) / RATE - OTHER_SPEECH_SECONDS, 0))
            return Edit((), np.array([[start, start + OTHER_SPEECH_SECONDS]]), 1.0, disguised)
        return random_edit(take, self.frame_step * ROW_SECONDS, rng, order, disguised)

    def audio(self, take: Take, edit: Edit, rng: np.random.Generator) -> np.ndarray:
        assert take.alignment
        speech_share = max(np.mean(take.alignment.states != SILENCE), 0.05)
        samples = edit.audio(take.samples)
        samples = np.pad(samples, (0, max(2 * WINDOW - len(samples), 0)))
        speech_power = np.mean(take.samples**2) / speech_share
        return self.acoustics.apply(samples, speech_power, rng, edit.disguised)

    def labels(self, take: Take, edit: Edit, times: np.ndarray) -> np.ndarray:
        assert take.alignment
        source = (edit.source_times(times) - FIRST_ROW_SECONDS) / (self.frame_step * ROW_SECONDS)
        states = np.pad(take.alignment.states, 1, constant_values=SILENCE)
        return states[np.clip(np.rint(source).astype(int) + 1, 0, len(states) - 1)]

    def lips(self, take: Take, edit: Edit, rng: np.random.Generator, lag: float) -> LipTrack | None:
        if not take.lips:
            return None
        lips = edit.lips(take.lips[rng.integers(len(take.lips))], lag)
        return lips if len(lips.times) else None


def frame_times(count: int, frame_step: int) -> np.ndarray:
    return FIRST_ROW_SECONDS + np.arange(count) * frame_step * ROW_SECONDS


def as_other_speech(take: Take, frame_step: int) -> Take:
    """A recording with no transcript, labelled by its level alone, its long pauses shortened."""
    loud = loud_rows(clip_rows(take.samples, np.zeros(0, np.float32)))
    near = binary_dilation(loud, iterations=OTHER_SPEECH_PAUSE_ROWS)
    samples = take.samples[: len(loud) * HOP].reshape(-1, HOP)[near].ravel()
    alignment = Alignment(np.where(loud[near][::frame_step], OTHER_SPEECH, SILENCE), [])
    return Take(replace(take.clip, words=()), samples, alignment=alignment)


def share_out(takes: Sequence[Take], total: int) -> list[Take]:
    """About `total` takes, each at least once. Speakers with few takes are repeated more."""
    sizes = Counter(take.clip.speaker for take in takes)
    shares = np.array([max(sizes[take.clip.speaker], 10) ** -0.4 for take in takes])
    counts = np.maximum(np.rint(shares / max(shares.sum(), 1e-9) * total), 1).astype(int)
    return [take for take, count in zip(takes, counts, strict=True) for _ in range(count)]

"""Held-out takes, made into the situations that calibration learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rtavsr.decoding.grammar import Grammar, grammar_from_phrases
from rtavsr.recognizer import Streams
from rtavsr.training.copies import Studio
from rtavsr.training.edits import Edit, word_times
from rtavsr.training.lip_tracks import LipTrack
from rtavsr.training.takes import Take

SMALL_GRAMMAR = 10  # words
LATE_CAMERA = 0.1  # the share of trials, with a lag of up to 0.2 s


@dataclass(frozen=True)
class Trial:
    take: Take
    edit: Edit
    samples: np.ndarray
    lips: LipTrack | None
    streams: Streams
    grammar: Grammar

    @property
    def is_command(self) -> bool:
        return self.grammar.accepts(self.edit.words)


class TrialMaker:
    def __init__(
        self, studio: Studio, grammar: Grammar, vocabulary: Sequence[str], frame_seconds: float
    ) -> None:
        self._studio, self._grammar = studio, grammar
        self._vocabulary, self._frame_seconds = vocabulary, frame_seconds

    def command(self, take: Take, rng: np.random.Generator) -> Trial:
        """The take as it was spoken, in some noise."""
        words = take.clip.words
        grammar = self._grammar if self._grammar.accepts(words) else self._phrases([words])
        return self._trial(take, self._studio.edit(take, rng), grammar, rng)

    def lone_word(self, take: Take, rng: np.random.Generator) -> Trial:
        """One of its longer words, under a small grammar that may lack it."""
        durations = np.diff(word_times(take, self._frame_seconds))[:, 0].clip(0.01)
        chosen = rng.choice(len(durations), p=durations**2 / (durations**2).sum())
        edit = self._studio.edit(take, rng, [chosen])
        others = [(word,) for word in self._some_words(rng) if (word,) != edit.words]
        phrases = others if others and rng.random() < 0.3 else [*others, edit.words]
        return self._trial(take, edit, self._phrases(phrases), rng)

    def near_miss(self, take: Take, rng: np.random.Generator) -> Trial:
        """Broken off, in the wrong order, or one word away from the only command."""
        words, kind = list(take.clip.words), rng.integers(3)
        if len(words) > 1 and kind < 2:
            cut = list(range(max(len(words) - rng.geometric(0.6), 1)))
            order = rng.permutation(len(words)).tolist() if kind else cut
            edit = self._studio.edit(take, rng, order)
            return self._trial(take, edit, self._grammar, rng)
        longest = np.diff(word_times(take, self._frame_seconds))[:, 0].argsort()[-2:]
        words[rng.choice(longest)] = self._some_words(rng)[0]
        edit = self._studio.edit(take, rng)
        return self._trial(take, edit, self._phrases([words]), rng)

    def other_speech(self, take: Take, rng: np.random.Generator) -> Trial:
        small = self._phrases([(word,) for word in self._some_words(rng)])
        grammar = small if rng.random() < 0.6 else self._grammar
        return self._trial(take, self._studio.edit(take, rng), grammar, rng)

    def noise(self, take: Take, rng: np.random.Generator) -> Trial:
        """Nobody speaks."""
        trial = self.other_speech(take, rng)
        silence = np.zeros(4 * len(trial.samples), np.float32)
        samples = self._studio.acoustics.apply(silence, 1, rng, elsewhere=False)
        return replace(trial, samples=samples)

    def _trial(self, take: Take, edit: Edit, grammar: Grammar, rng: np.random.Generator) -> Trial:
        lag = rng.uniform(0, 0.2) if rng.random() < LATE_CAMERA else 0.0
        lips, samples = self._studio.lips(take, edit, rng, lag), self._studio.audio(take, edit, rng)
        draw = rng.random()
        streams: Streams = "audio" if not lips or draw < 0.3 else "av"
        if lips and draw > 0.85 and not lag:
            streams = "video"
        return Trial(take, edit, samples, lips, streams, grammar)

    def _some_words(self, rng: np.random.Generator) -> list[str]:
        return [self._vocabulary[n] for n in rng.permutation(len(self._vocabulary))[:SMALL_GRAMMAR]]

    @staticmethod
    def _phrases(phrases: Sequence[Sequence[str]]) -> Grammar:
        return grammar_from_phrases(" ".join(phrase) for phrase in phrases)

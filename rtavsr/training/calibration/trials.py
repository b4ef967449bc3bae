"""Held-out takes, made into the situations that calibration learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rtavsr.audio.front_end import ROW_SECONDS
from rtavsr.audio.mfcc import RATE
from rtavsr.decoding.grammar import Grammar, grammar_from_phrases
from rtavsr.recognizer import Streams
from rtavsr.training.augment.copies import Copier
from rtavsr.training.augment.edits import Edit, word_times
from rtavsr.training.corpus.takes import Take
from rtavsr.training.face.lip_tracks import LipTrack

SMALL_GRAMMAR = 10  # words
LATE_CAMERA, HESITANT = 0.07, 0.15  # shares of the trials
MAX_LAG = 0.2  # seconds
TAIL_SECONDS = 1.0  # of pause, added so that utterances end as they would live


@dataclass(frozen=True)
class Trial:
    take: Take
    edit: Edit
    samples: np.ndarray
    lips: LipTrack | None
    streams: Streams
    grammar: Grammar
    lag: float = 0.0  # seconds by which the lips are late
    near_miss: bool = False  # if it is no command, it is still made of the grammar's words
    idle: bool = False  # nobody is speaking to the microphone

    @property
    def is_command(self) -> bool:
        return self.grammar.accepts(self.edit.words)


class TrialMaker:
    def __init__(
        self,
        copier: Copier,
        grammar: Grammar,
        vocabulary: Sequence[str],
        takes: Sequence[Take],
        talkers: Sequence[Take],
    ) -> None:
        """`takes` lend their faces to speech that was recorded without one; `talkers` babble."""
        self._copier, self._grammar, self._vocabulary = copier, grammar, vocabulary
        self._talkers = talkers
        self._faces = [take for take in takes if take.lips]

    def command(self, take: Take, rng: np.random.Generator) -> Trial:
        """The take as it was spoken, or with pauses between its words, in some noise."""
        words = take.clip.words
        grammar = self._grammar if self._grammar.accepts(words) else _phrases([words])
        order = list(range(len(words))) if rng.random() < HESITANT else None
        return self._trial(take, order, grammar, rng)

    def lone_word(self, take: Take, rng: np.random.Generator) -> Trial:
        """One of its longer words, under a small grammar that may lack it."""
        chances = self._durations(take) ** 2 + 1e-4
        chosen = rng.choice(len(chances), p=chances / chances.sum())
        word = take.clip.words[chosen]
        others = [(other,) for other in self._some_words(rng) if other != word]
        phrases = others if others and rng.random() < 0.25 else [*others, (word,)]
        return self._trial(take, [chosen], _phrases(phrases), rng)

    def cut_out(self, take: Take, rng: np.random.Generator) -> Trial:
        """A lone word with no pause around it, as a voice detector or a corpus would give it."""
        trial = self.lone_word(take, rng)
        edit = replace(trial.edit, pieces=trial.edit.pieces[1:2], disguised=True)
        samples = self._copier.audio(take, edit, rng)
        return Trial(take, edit, samples, None, "audio", trial.grammar)

    def near_miss(self, take: Take, rng: np.random.Generator) -> Trial:
        """Broken off, in the wrong order, or one word away from the only command."""
        words, kind = list(take.clip.words), rng.random()
        order, grammar = None, self._grammar
        if len(words) > 1 and kind < 0.65:
            order = list(range(max(len(words) - rng.geometric(0.8), 1)))
        elif len(words) > 1 and kind < 0.75:
            order = rng.permutation(len(words)).tolist()
        else:
            words[rng.choice(self._durations(take).argsort()[-2:])] = self._some_words(rng)[0]
            grammar = _phrases([words])
        return replace(self._trial(take, order, grammar, rng), near_miss=len(words) > 1)

    def backwards(self, take: Take, rng: np.random.Generator) -> Trial:
        """A voice and lips that agree with each other, and with no command."""
        trial = self._trial(take, None, self._any_grammar(rng), rng)
        lips = trial.lips and _backwards(trial.lips, len(trial.samples) / RATE)
        edit = replace(trial.edit, words=())
        return replace(trial, edit=edit, samples=trial.samples[::-1].copy(), lips=lips)

    def other_speech(self, take: Take, rng: np.random.Generator) -> Trial:
        """The whole recording, half of the time with a face that is talking too."""
        seconds = len(take.samples) / RATE
        edit = Edit((), np.array([[-0.3, seconds + 0.6]]), disguised=rng.random() < 0.3)
        samples, lips = self._copier.audio(take, edit, rng), None
        if self._faces and rng.random() < 0.5:
            face = self._faces[rng.integers(len(self._faces))]
            talking = self._word_times(face)[[0, -1], [0, 1]]
            repeats = int(seconds / max(np.diff(talking)[0], 0.1)) + 1
            chatter = Edit((), np.tile(talking, (repeats, 1)), disguised=rng.random() < 0.5)
            lips = self._copier.lips(face, chatter, rng, lag=0.0)
            lips = lips and _backwards(lips, lips.times[-1])
        return Trial(take, edit, samples, lips, "av" if lips else "audio", self._any_grammar(rng))

    def noise(self, take: Take, rng: np.random.Generator) -> Trial:
        """Nobody speaks to the microphone; half of the time, a few people talk in the room."""
        silence = np.zeros(15 * RATE, np.float32)
        samples = self._copier.acoustics.apply(silence, 1, rng, elsewhere=False, quiet=False)
        if rng.random() < 0.5:  # voices that training has not heard, and gaps between them
            voices = (
                self._talkers[n].samples
                for n in rng.integers(len(self._talkers), size=rng.integers(5, 16))
            )
            samples = 0.02 * samples + sum(
                np.resize(np.roll(voice, rng.integers(len(voice))), len(samples)) / voice.std() / 30
                for voice in voices
            )
        edit = Edit((), np.zeros((1, 2)))
        return Trial(take, edit, samples, None, "audio", self._any_grammar(rng), idle=True)

    def _trial(
        self, take: Take, order: list[int] | None, grammar: Grammar, rng: np.random.Generator
    ) -> Trial:
        edit = self._copier.edit(take, rng, order)
        if rng.random() < 0.7:
            end = max(len(take.samples) / RATE, self._word_times(take)[-1, 1] + 0.3)
            pauses = np.tile([end - TAIL_SECONDS / 5, end], (5, 1))
            edit = replace(edit, pieces=np.vstack([edit.pieces, pauses]))
        lag = rng.uniform(0, MAX_LAG) if rng.random() < LATE_CAMERA else 0.0
        lips, samples = self._copier.lips(take, edit, rng, lag), self._copier.audio(take, edit, rng)
        draw = rng.random()
        streams: Streams = "audio" if not lips or draw < 0.35 else "av"
        if lips and draw > 0.88 and not lag:
            streams = "video"
        return Trial(take, edit, samples, lips, streams, grammar, lag)

    def _any_grammar(self, rng: np.random.Generator) -> Grammar:
        small = rng.random() < 0.5
        return _phrases([(word,) for word in self._some_words(rng)]) if small else self._grammar

    def _some_words(self, rng: np.random.Generator) -> list[str]:
        return [self._vocabulary[n] for n in rng.permutation(len(self._vocabulary))[:SMALL_GRAMMAR]]

    def _word_times(self, take: Take) -> np.ndarray:
        return word_times(take, self._copier.frame_step * ROW_SECONDS)

    def _durations(self, take: Take) -> np.ndarray:
        return np.diff(self._word_times(take))[:, 0]


def _phrases(phrases: Sequence[Sequence[str]]) -> Grammar:
    return grammar_from_phrases(" ".join(phrase) for phrase in phrases)


def _backwards(lips: LipTrack, seconds: float) -> LipTrack:
    times, *others = (np.ascontiguousarray(array[::-1]) for array in vars(lips).values())
    return LipTrack(seconds - times, *others)

"""Keyword spotting: a few phrases are sought in all sound, and each match gets a confidence."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rtavsr.decoding.grammar import grammar_from_phrases
from rtavsr.decoding.grammar.dictionary import Phones
from rtavsr.decoding.grammar.words import split_words
from rtavsr.decoding.scoring.projector import BATCH
from rtavsr.decoding.scoring.scores import Scores
from rtavsr.decoding.search.phrases import PAUSE, Match, PhraseSearch
from rtavsr.decoding.streams.frames import LIP_RELIABILITY
from rtavsr.decoding.utterance.spot_evidence import BEFORE, SpotEvidence, plain_spotting
from rtavsr.errors import RtavsrError
from rtavsr.events import Word
from rtavsr.model.calibration import APART, UNSAID, WITHIN, Spotting
from rtavsr.model.model import AUDIO, Model

MOST_PHRASES, MOST_WORDS = 100, 8
PATIENCE_SECONDS = 0.1  # after a phrase, which show whether it is part of a longer word
LONGEST_PAUSES = 1.0  # seconds in all, between the words of a phrase
BEST_SHARE = 0.4  # of the best state's score, which a path pays in each frame
LEAST_THRESHOLD = 0.1  # Below it, any talk would set a phrase off.
WITHIN_NATS = 1.5  # People pause before such a phrase more often than in the fitting's scenes.


class Spot(NamedTuple):
    """A phrase that was heard."""

    words: tuple[Word, ...]  # Each has the confidence of the whole.
    stop: int  # the frame after its last


class PhraseFinder:
    """Finds the matches of `phrases`, whose words it can `pronounce`, in one `stream`'s scores."""

    def __init__(
        self,
        model: Model,
        phrases: Sequence[Sequence[str]],
        pronounce: Callable[[str], Sequence[Phones]],
        stream: int = AUDIO,
    ) -> None:
        topology, scoring = model.topology, model.calibration.scoring

        def ways(word: str) -> Iterator[np.ndarray]:
            if word in topology.lexicon:
                yield topology.mixture_of_state[stream, topology.chain(word)]
            for phones in pronounce(word) if model.spells else ():
                yield topology.spelled(word, phones)[0][stream]

        chains = [[list(ways(word)) for word in phrase] for phrase in phrases]
        self.search = PhraseSearch(chains, round(PATIENCE_SECONDS / model.frame_seconds))
        self._stream, self._evidence = stream, SpotEvidence(model, stream)
        self._sharpness, self._worst = scoring.sharpness[stream], scoring.worst_ratios[stream]

    def restart(self, scores: Scores, first: int) -> None:
        """Read these `scores` from frame `first` on. Nothing before it has any part."""
        self.scores, self._first = scores, first
        self.search.restart(first, scores.frames.size)

    def matches(self, last: bool = False) -> list[Match]:
        """Take the frames that have been scored since. They may be the input's `last`."""
        scores = self.scores
        if scores.count <= self.search.count and not last:
            return []
        rows = scores.frames.rows(self.search.count, scores.count)
        gains, seen = self._ratios(rows), scores.cues[rows, LIP_RELIABILITY] > 0
        gains -= BEST_SHARE * gains.max(axis=1, keepdims=True)
        gains[~(scores.frames.heard[rows] if self._stream == AUDIO else seen)] = -np.inf
        matches = self.search.advance(gains, last)
        return [match for match in matches if self._paused(match) <= LONGEST_PAUSES]

    def measures(self, match: Match) -> np.ndarray:
        stop = min(match.frames.stop + self.search.patience, self.scores.count)
        rows = self.scores.frames.rows(max(match.frames.start - max(BEFORE), self._first), stop)
        ratios, cues = self._ratios(rows), self.scores.cues[rows]
        return self._evidence.measures(match, stop - len(rows), ratios, cues)

    def _paused(self, match: Match) -> float:
        """The seconds of pause within a `match`, with any that were skipped as steady noise."""
        frames = self.scores.frames
        times = frames.time[frames.rows(match.frames.start, match.frames.stop)]
        return times[-1] - times[0] - (np.count_nonzero(match.words != PAUSE) - 1) * frames.seconds

    def _ratios(self, rows: np.ndarray) -> np.ndarray:
        return self._sharpness * np.maximum(self.scores.ratios[self._stream][rows], self._worst)


class Spotter(PhraseFinder):
    def __init__(
        self,
        model: Model,
        phrases: Sequence[str],
        threshold: float,
        wakes: bool,
        stream: int = AUDIO,
    ) -> None:
        """If it `wakes`, a phrase has to follow a short pause, and takes more evidence."""
        name = "wake" if wakes else "always"
        self.phrases = list(dict.fromkeys(map(split_words, phrases)))
        if len(phrases) > MOST_PHRASES or not all(0 < len(p) <= MOST_WORDS for p in self.phrases):
            raise RtavsrError(
                f"{name} takes up to {MOST_PHRASES} phrases of 1 to {MOST_WORDS} words"
            )
        try:
            grammar = grammar_from_phrases(phrases)
            grammar.require_words(model.words, model.spells)
        except RtavsrError as error:
            problem = str(error).split(": ", 1)[-1].split(";")[0]
            raise RtavsrError(f"the {name} phrase: {problem}") from error
        super().__init__(model, self.phrases, grammar.pronunciations, stream)
        fitted = model.calibration.spotting if stream == AUDIO else None
        self._spotting, self._wakes = fitted or plain_spotting(), wakes
        self._threshold = max(threshold, LEAST_THRESHOLD)

    def restart(self, scores: Scores, first: int) -> None:
        super().restart(scores, first)
        self._heard_until = [0] * len(self.phrases)  # the frame after each phrase's last spot

    @property
    def slack(self) -> int:
        """How many frames may wait to be taken together, and delay no spot."""
        return 1 if self.search.undecided < self.search.count else BATCH

    def listen(self, last: bool = False) -> list[Spot]:
        """Return the phrases that the frames scored since have settled, once each time."""
        spots, frames = [], self.scores.frames
        for match in self.matches(last):
            own, until = match.frames, self._heard_until
            # It is the same phrase over the same sound, or another that ends with the last one.
            if own[len(own) // 2] < until[match.phrase] or own.stop < max(until) + BATCH:
                continue
            odds = log_odds(self._spotting, self.measures(match), self._wakes)
            if (confidence := float(0.5 + 0.5 * np.tanh(odds / 2))) >= self._threshold:
                times, half = frames.time[frames.rows(own.start, own.stop)], frames.seconds / 2
                words = (
                    Word(word, said[0] - half, said[-1] + half, confidence)
                    for place, word in enumerate(self.phrases[match.phrase])
                    if (said := times[match.words == place].tolist())
                )
                spots.append(Spot(tuple(words), own.stop))
                until[match.phrase] = own.stop
        return spots


def log_odds(spotting: Spotting, measures: np.ndarray, wakes: bool) -> np.ndarray:
    """That a match with these `measures` was said; or if it `wakes`, said after a pause."""
    logits = spotting.network.apply(measures).T
    unsaid, within, apart = logits[UNSAID], logits[WITHIN] - WITHIN_NATS, logits[APART]
    if wakes:
        return apart - np.logaddexp(unsaid - spotting.wake, within - spotting.mention)
    return np.logaddexp(within, apart) - unsaid + spotting.always

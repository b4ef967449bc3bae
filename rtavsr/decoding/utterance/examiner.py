"""From a path of the search to a hypothesis: its meaning, its competitors, and how well it fits."""

from difflib import SequenceMatcher

import numpy as np

from rtavsr.compiled.jit import kernel
from rtavsr.decoding.grammar import Grammar
from rtavsr.decoding.grammar.passable import mean_the_same
from rtavsr.decoding.grammar.words import GARBAGE, TEXT
from rtavsr.decoding.scoring.fusion import FusedScores
from rtavsr.decoding.search.viterbi import Path, Search, Segment
from rtavsr.decoding.utterance.hypothesis import (
    CERTAINTY,
    RATIO,
    SOUND_GAP,
    SPEECH,
    STATE_GAP,
    Hypothesis,
)
from rtavsr.decoding.utterance.rivals import rehear
from rtavsr.model.model import AUDIO, VIDEO, Model
from rtavsr.model.topology import NO_MIXTURE, OTHER_SPEECH, SILENCE

# Seconds before a command that are evidence; and beside <GARBAGE>, which a negation may lie in.
CONTEXT_SECONDS, GARBAGE_CONTEXT_SECONDS = 1.0, 2.5
CLEAR_MARGIN = 40.0  # nats. A margin over a competing hypothesis is counted up to this.
MOST_CHOICE = 14.0  # nats
OTHER_SPEECH_PRIOR = 0.2  # where it has a mixture of its own
WORST_LOG_POSTERIOR = -16.0


def context_seconds(grammar: Grammar) -> float:
    return GARBAGE_CONTEXT_SECONDS if grammar.has_garbage else CONTEXT_SECONDS


class Examiner:
    """Compares a path with the best that any sounds at all could do."""

    def __init__(self, model: Model) -> None:
        self._model, self._scoring = model, model.calibration.scoring
        self.log_priors, self.sound_starts = [], []
        for n, stream in enumerate(model.streams):
            priors = (stream.mixtures.priors if n == AUDIO else model.lip_priors).copy()
            starts = np.arange(len(priors))
            pooled = n == AUDIO and self._scoring.pools_speech
            priors[OTHER_SPEECH] = 1e-9 if pooled else OTHER_SPEECH_PRIOR
            if n == AUDIO and (phones := model.topology.phones):
                others = np.setdiff1d(starts, phones.mixtures)
                starts = np.union1d(others, phones.mixtures.min(axis=(1, 2)))
            self.log_priors.append(np.log(priors / priors.sum()))
            self.sound_starts.append(starts)

    def examine(
        self,
        scores: FusedScores,
        search: Search,
        path: Path,
        grammar: Grammar,
        deficit: float | None,
        input_start: int,
        command_end: int,
        input_ended: bool,
        last: Hypothesis | None,
    ) -> Hypothesis | None:
        """Describe a `path` that ends in the last frame taken from `scores`, if it has words.

        `deficit` is None unless its sentence is whole. The input began in frame `input_start`, and
        the frames before `command_end` belong to an earlier command. The `last` hypothesis from
        these `scores` lends its second pass, if only silence has come since.
        """
        frames, length, context = scores.frames, len(path.states), context_seconds(grammar)
        first = max(scores.count - length - round(context / frames.seconds), input_start)
        rows = frames.rows(first, scores.count)
        rows = rows[frames.time[rows] > frames.time[rows[-length]] - context + 1e-3]
        start, oldest = len(rows) - length, scores.count - len(rows)
        said, asides = (
            [Segment(word, slice(start + own.start, start + own.stop)) for word, own in each]
            for each in (path.words, path.asides)
        )
        sentence = tuple(each.word for each in said)
        words = [each for each in said if each.word not in (GARBAGE, TEXT)]
        mixtures = np.full((2, len(rows)), SILENCE)
        mixtures[:, start:] = search.graph.mixture[:, path.states]
        if all(each.frames.start > start for each in (*words, *asides)):
            mixtures[:, start] = SILENCE
        earlier = np.arange(oldest, scores.count) < command_end
        excused, slots = earlier | _garbage(said, grammar, len(rows)), _slots(said, len(rows))
        spoken = [each for each in words if mixtures[AUDIO, each.frames.start] != OTHER_SPEECH]

        rehearing, topology = None, self._model.topology
        texts: list[list[Segment]] = [[] for _ in slots]
        audible = deficit is not None and frames.heard[rows[start:]].all()
        if audible and (slots or (words and self._model.calibration.judge.rival)):
            if last and (last.first, [w for w in last.words if w in said]) == (oldest, words):
                rehearing = last.rehearing if last.sentence == sentence else None
            stop = oldest + (len(rehearing.mixtures) if rehearing else 0)
            if not rehearing or len(scores.speech(stop, scores.count, nats=0.0)):
                table = scores.table(rows)
                table[:start][earlier[:start], SILENCE + 1 :] = table.min()
                expected = said, asides, spoken, mixtures[AUDIO], excused, slots
                rehearing = rehear(topology, table, grammar, *expected)
            texts = rehearing.texts
            for _, own in (word for text in texts for word in text):
                mixtures[AUDIO, own] = rehearing.mixtures[own]
                mixtures[VIDEO, own] = topology.visemes_of(rehearing.mixtures[own])
            for own in (*slots, *(each.frames for each in asides)):
                excused[own] = True
        words = sorted([*words, *(word for text in texts for word in text)], key=_start)
        if not words:
            return None

        whole = deficit is not None and all(texts)
        meaning: tuple[str | None, dict[str, str]] = None, {}
        margins, margin = np.full((2, len(said)), CLEAR_MARGIN), CLEAR_MARGIN
        if whole:
            meaning = grammar.interpret(sentence, [tuple(w.word for w in text) for text in texts])
            margins, margin = _margins(search, path, grammar)
        of_words = np.full((2, len(words)), CLEAR_MARGIN)
        of_words[:, [each in said for each in words]] = margins[:, [each in words for each in said]]
        weights = scores.weights[rows].T * (mixtures != NO_MIXTURE)
        fits = self.fits(scores, rows, mixtures, weights)
        others, differs = mixtures.copy(), np.zeros_like(weights)
        if rehearing:
            for own in (rival.around for rival in rehearing.rivals):
                others[AUDIO, own], differs[AUDIO, own] = rehearing.mixtures[own], 1
        return Hypothesis(
            sentence,
            words,
            np.array([each not in spoken for each in words]),
            of_words,
            whole,
            deficit or 0.0,
            margin,
            min(grammar.surprise(sentence), MOST_CHOICE),
            *meaning,
            frames.seconds,
            input_ended and oldest == input_start,
            oldest,
            rehearing,
            frames.time[rows],
            mixtures,
            np.searchsorted(self.sound_starts[AUDIO], mixtures[AUDIO], "right"),
            excused,
            scores.scores.cues[rows],
            weights,
            fits,
            self.fits(scores, rows, others, differs)[AUDIO],
            np.searchsorted(self.sound_starts[AUDIO], others[AUDIO], "right"),
        )

    def fits(
        self, scores: FusedScores, rows: np.ndarray, mixtures: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Return `Hypothesis.fits` of the [streams, rows] `mixtures`, where they have `weights`."""
        fits = np.zeros((2, 5, len(rows)), np.float32)
        for stream, ratios in enumerate(scores.scores.ratios):
            here, sharpness = weights[stream] > 0, np.float32(self._scoring.sharpness[stream])
            tables = sharpness, self.log_priors[stream], self.sound_starts[stream]
            fits[stream][:, here] = _fits(ratios, rows[here], mixtures[stream, here], *tables)
        return fits


def _start(word: Segment) -> int:
    return word.frames.start


def _margins(search: Search, path: Path, grammar: Grammar) -> tuple[np.ndarray, float]:
    """Return a hypothesis's `word_margins`, for all of the `path`'s words, and its `margin`."""
    said = [each.word for each in path.words]
    margins, margin = np.full((2, len(said)), CLEAR_MARGIN), CLEAR_MARGIN
    for other, behind in search.rivals(path, CLEAR_MARGIN):
        if list(other) == said:
            continue
        matters = not mean_the_same(grammar, said, other)
        for change, first, end, _, _ in SequenceMatcher(None, said, other).get_opcodes():
            if change != "equal":
                lost = margins[: 1 + matters, first:end]
                np.minimum(lost, behind, out=lost)
        if matters:
            margin = min(margin, behind)
    return margins, margin


def _gap(before: list[Segment], after: list[Segment], frames: int) -> slice:
    """Return the frames between the last word `before` and the first `after`."""
    stops = (own.stop for word, own in reversed(before) if word != GARBAGE)
    return slice(
        next(stops, 0), next((own.start for word, own in after if word != GARBAGE), frames)
    )


def _garbage(said: list[Segment], grammar: Grammar, frames: int) -> np.ndarray:
    """Return for each frame whether other words may be there.

    The path need not be in <GARBAGE> there: it takes the speaker's weaker syllables for a pause.
    """
    is_open, words = np.zeros(frames, bool), [each.word for each in said]
    for n in range(len(said) + 1) if grammar.has_garbage else ():
        if words[n : n + 1] == [GARBAGE] or grammar.accepts([*words[:n], GARBAGE, *words[n:]]):
            is_open[_gap(said[:n], said[n:], frames)] = True
    return is_open


def _slots(said: list[Segment], frames: int) -> list[slice]:
    """Return the frames of each <TEXT>, with the pauses beside it."""
    return [_gap(said[:n], said[n + 1 :], frames) for n in range(len(said)) if said[n].word == TEXT]


@kernel
def _fits(
    ratios: np.ndarray,
    rows: np.ndarray,
    mixtures: np.ndarray,
    sharpness: np.float32,
    log_priors: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    fits, chances = np.empty((5, len(rows)), np.float32), np.empty(len(log_priors), np.float32)
    for t in range(len(rows)):
        frame, mixture, top = ratios[rows[t]], mixtures[t], np.float32(-1e30)
        for state in range(len(chances)):
            chances[state] = sharpness * frame[state] + log_priors[state]
        for state in range(len(chances)):
            top = max(top, chances[state])
        own = max(chances[mixture] - top, WORST_LOG_POSTERIOR)
        total = best = spoken = silence = 0.0
        for n in range(len(starts)):
            end, sound = starts[n + 1] if n + 1 < len(starts) else len(chances), 1e-17
            for state in range(starts[n], end):
                if chances[state] > top + WORST_LOG_POSTERIOR:  # as few are, this saves most exps
                    sound += np.exp(chances[state] - top)
            total, best = total + sound, max(best, sound)
            spoken = sound if starts[n] <= mixture < end else spoken
            silence = sound if n == SILENCE else silence
        fits[RATIO, t], fits[STATE_GAP, t] = own - np.log(total) - log_priors[mixture], -own
        fits[SOUND_GAP, t] = min(np.log(best / spoken), -WORST_LOG_POSTERIOR)
        fits[CERTAINTY, t], fits[SPEECH, t] = best / total, 1 - silence / total
    return fits

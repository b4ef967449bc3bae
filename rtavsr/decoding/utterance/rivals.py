"""The second pass in general English, and where what it hears departs from a candidate command."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rtavsr.decoding.grammar import Grammar
from rtavsr.decoding.grammar.passable import HESITATIONS, NEGATIONS, mean_the_same, sentence_meant
from rtavsr.decoding.search.english import AROUND_TEXT, Expected, HeardWord, hear
from rtavsr.decoding.search.viterbi import Segment
from rtavsr.model.topology import Topology

LEAST_KEPT = 0.7  # the share of the words around a <TEXT> that the second pass has to confirm


class Rival(NamedTuple):
    """Words that fit better than some of a candidate's, or than a pause. Either may be none."""

    replaced: list[Segment]
    heard: list[HeardWord]
    around: slice  # the frames, from the middle of the word before them to that of the word after

    @property
    def words(self) -> list[Segment | HeardWord]:
        return [*self.replaced, *self.heard]

    @property
    def frames(self) -> slice:
        own = [word.frames for word in self.words]
        return slice(min(each.start for each in own), max(each.stop for each in own))


class Rehearing(NamedTuple):
    words: tuple[HeardWord, ...]  # all that was heard
    texts: list[list[Segment]]  # the words of each <TEXT>
    negated: bool  # whether <GARBAGE> hides a negation
    rivals: list[Rival]  # those that would change the meaning
    # The rest have an entry for each frame.
    mixtures: np.ndarray
    gains: np.ndarray  # nats over the candidate's state; 0 where the grammar takes any words


def rehear(
    topology: Topology,
    table: np.ndarray,
    grammar: Grammar,
    said: list[Segment],
    asides: list[Segment],
    spoken: list[Segment],
    mixtures: np.ndarray,
    excused: np.ndarray,
    slots: list[slice],
) -> Rehearing:
    """Decode a `table` of [frames, mixtures] scores, in which a candidate has these `mixtures`.

    `said` is its sentence, of which the words that were `spoken` and the `asides` are expected. Any
    words may be in the frames that are `excused`, and in those of its <TEXT> `slots`.
    """
    is_open = excused.copy()
    for own in slots:
        is_open[own] = True
    asides = [each for each in asides if not is_open[_middle(each)]]
    # An article that was passed over has to earn its place, or a weak "don't" would pass for "the".
    articles = [each for each in asides if (each.word,) in grammar.passable.articles]
    words = sorted([*spoken, *(each for each in asides if each not in articles)], key=_middle)
    chains = (mixtures[own][np.diff(mixtures[own], prepend=-1) != 0] for _, own in words)
    expected = list(map(Expected, (each.word for each in words), chains))
    heard = hear(topology, table, expected, AROUND_TEXT if slots and words else None)
    free = [word for word in heard.words if word.expected < 0 and is_open[_middle(word)]]
    departures = _departures(words, [word for word in heard.words if word not in free], len(table))
    departures = (_over(articles, each) for each in departures if not _respells(each, topology))
    sentence = [*said, *(each for each in words if each in asides)]
    frames = np.arange(len(table))
    # Free words fit any talk, so the grammar's own must be heard again, or the slots stay empty.
    kept = [words[word.expected] in spoken for word in heard.words if word.expected >= 0]
    filling = free if sum(kept) >= LEAST_KEPT * len(spoken) else []
    return Rehearing(
        heard.words,
        [_text(filling, own, grammar, ends=own.stop == len(table)) for own in slots],
        any(word.word in NEGATIONS and excused[_middle(word)] for word in free),
        [rival for rival in departures if _changes_meaning(rival, sentence, grammar)],
        heard.mixtures,
        (table[frames, heard.mixtures] - table[frames, mixtures]) * ~is_open,
    )


def _departures(words: Sequence[Segment], heard: list[HeardWord], frames: int) -> Iterator[Rival]:
    place = start = 0  # the next of the `words`; the middle of the last that was heard
    others: list[HeardWord] = []
    for word in (*heard, None):
        if word and word.expected < place:
            others.append(word)
            continue
        reached, stop = (word.expected, _middle(word)) if word else (len(words), frames - 1)
        if others or reached > place:
            yield Rival(list(words[place:reached]), others, slice(start, stop + 1))
        place, start, others = reached + 1, stop, []


def _over(articles: list[Segment], rival: Rival) -> Rival:
    """Return the `rival`, which also replaces those `articles` that lie within it."""
    within = (each for each in articles if rival.frames.start <= _middle(each) < rival.frames.stop)
    return rival._replace(replaced=sorted([*rival.replaced, *within], key=_middle))


def _respells(rival: Rival, topology: Topology) -> bool:
    """Whether it only puts English in the place of words that `adapt` learnt from their takes.

    Such a word has no spelling to go by, and the nearest English one often fits it better.
    """
    if not (rival.heard and rival.replaced):
        return False
    own = range(rival.replaced[0].frames.start, rival.replaced[-1].frames.stop)
    learnt = all(each.word in topology.lexicon for each in rival.replaced)
    return learnt and all(_middle(each) in own for each in rival.heard)


def _changes_meaning(rival: Rival, said: list[Segment], grammar: Grammar) -> bool:
    def meant(words: Sequence[Segment | HeardWord]) -> tuple[str, ...] | None:
        text = " ".join(each.word for each in sorted(words, key=_middle))
        return sentence_meant(grammar, text.split())

    own, other = meant(said), meant([*(w for w in said if w not in rival.replaced), *rival.heard])
    return own is None or other is None or not mean_the_same(grammar, own, other)


def _text(free: list[HeardWord], slot: slice, grammar: Grammar, ends: bool) -> list[Segment]:
    """Return a `slot`'s words, less hesitations, and less courtesy if it `ends` the command."""
    text = [
        Segment(
            each.word, slice(max(each.frames.start, slot.start), min(each.frames.stop, slot.stop))
        )
        for each in free
        if slot.start <= _middle(each) < slot.stop and (each.word,) not in HESITATIONS
    ]
    for phrase in (*grammar.passable.after, *grammar.passable.within) if ends else ():
        if len(text) > len(phrase) and tuple(each.word for each in text[-len(phrase) :]) == phrase:
            del text[-len(phrase) :]
    return text


def _middle(word: Segment | HeardWord) -> int:
    return (word.frames.start + word.frames.stop - 1) // 2

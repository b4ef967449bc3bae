"""Choosing sentences that cover a grammar's words in few takes."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from rtavsr.decoding.grammar import Grammar
from rtavsr.errors import RtavsrError

Sentence = tuple[str, ...]

EASY_LENGTH = 6  # words; a prompt is longer only where the grammar demands it
MAX_LENGTH = 40
MAX_TAKES = 2000


def plan_prompts(
    grammar: Grammar,
    recorded: Sequence[Sentence],
    wanted: Mapping[str, int],
    rng: np.random.Generator,
    *,
    least: int = 0,
    most: int | None = None,
) -> list[Sentence]:
    """What to record next so that each word has its `wanted` takes.

    `least` and `most` bound the number of takes, `recorded` included. The words are covered in
    rounds, so that stopping early leaves them as even as can be.
    """
    chooser = _Chooser(grammar)
    tally = Counter(word for sentence in recorded for word in sentence)
    counts = np.array([tally[word] for word in chooser.words])
    goals = np.array([wanted[word] for word in chooser.words])
    too_many = RtavsrError(
        f"{grammar.name}: covering its {len(goals)} words needs over {MAX_TAKES} takes;"
        " use a smaller grammar, or give --takes"
    )
    if most is None and np.maximum(goals - counts, 0).sum() > MAX_TAKES * chooser.length:
        raise too_many

    prompts: list[Sentence] = []
    while most is None or len(recorded) + len(prompts) < most:
        lacking = counts < goals
        if not lacking.any():
            if len(recorded) + len(prompts) >= least:
                break
            lacking[:] = True
        if len(prompts) == MAX_TAKES:
            raise too_many
        due = lacking & (counts == counts[lacking].min())
        # A word that is due outweighs all else; rarity and then chance fill the other places.
        rarity = lacking + 1 / (1 + counts + 0.5 * rng.random(len(counts)))
        indices = chooser.best_sentence(due + rarity / (4 * MAX_LENGTH))
        np.add.at(counts, indices, 1)
        prompts.append(tuple(chooser.words[index] for index in indices))
    return prompts


class _Chooser:
    """Finds the sentence whose words are worth most, by dynamic programming over the arcs."""

    def __init__(self, grammar: Grammar) -> None:
        self.words = sorted(grammar.words)
        numbers = {word: number for number, word in enumerate(self.words)}
        table = np.array([(arc.source, arc.target, numbers[arc.word]) for arc in grammar.arcs])
        self._source, self._target, self._word = table.T
        self._stopping = np.full(grammar.node_count, -np.inf)  # the worth of ending at each node
        self._stopping[list(grammar.finals)] = 0

        # The least length at which every word fits into some sentence.
        before = np.where(np.arange(grammar.node_count) == 0, 0, np.inf)
        after = -self._stopping
        for _ in range(MAX_LENGTH):
            np.minimum.at(before, self._target, before[self._source] + 1)
            np.minimum.at(after, self._source, after[self._target] + 1)
        shortest = np.full(len(self.words), np.inf)
        np.minimum.at(shortest, self._word, before[self._source] + 1 + after[self._target])
        if shortest.max() > MAX_LENGTH:
            raise RtavsrError(
                f"{grammar.name}: every sentence with {self.words[shortest.argmax()]!r} has over"
                f" {MAX_LENGTH} words, too many for one take"
            )
        self.length = max(EASY_LENGTH, int(shortest.max()))

    def best_sentence(self, worth: np.ndarray) -> list[int]:
        """Word numbers. `worth` has a positive value for each word, and is used up."""
        # prospects[k][node]: the most to be gained from there in at most k words
        prospects = [self._stopping]
        for _ in range(self.length - 1):
            best = self._stopping.copy()
            np.maximum.at(best, self._source, worth[self._word] + prospects[-1][self._target])
            prospects.append(best)

        sentence, node = [], 0
        for prospect in reversed(prospects):
            arcs = np.flatnonzero(self._source == node)
            gains = worth[self._word[arcs]] + prospect[self._target[arcs]]
            if not np.isfinite(gains).any():
                break
            arc = arcs[gains.argmax()]
            node = self._target[arc]
            sentence.append(int(self._word[arc]))
            worth[self._word[arc]] = 0  # so that a loop moves on to other words
        return sentence

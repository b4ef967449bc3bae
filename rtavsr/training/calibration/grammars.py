"""Grammars such as users might write, generated around what held-out speakers said."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from rapidfuzz import fuzz, process

from rtavsr.decoding.grammar import Grammar, grammar_from_phrases, parse_grammar
from rtavsr.decoding.grammar.dictionary import PHONES, look_up
from rtavsr.decoding.grammar.language_model import language_model
from rtavsr.decoding.grammar.passable import USUAL
from rtavsr.decoding.grammar.prefix_tree import NUMBER_WORDS
from rtavsr.decoding.grammar.words import GARBAGE, TEXT
from rtavsr.model.model import Model

Sentence = tuple[str, ...]
LIST_SIZES = (0, 0, 4, 12, 40)  # other phrases
OPTIONAL, UNTAGGED = 0.12, 0.3  # shares of the words, and of the slots
OPEN_ENDED = 0.3  # the chance of a further optional clause at the end of a rule
LOOPS = 0.08  # the share of grammars that take their words in any order, as digits are
ALIKE = 0.3  # the share of other words that are chosen for sounding alike
COMMON_WORDS = 8_000  # of English, among which near words are sought
LEADING_WORDS = 600  # the commonest, with which commands are taken to start
SPOILT = 0.3  # the share of grammars with passable or free words that miss the sentence by a word
LONGEST_WORD = 12  # letters; a longer one makes an easy trial


class GrammarMaker:
    def __init__(self, model: Model, sentences: Sequence[Sentence]) -> None:
        self._sentences = sorted(set(sentences))
        spoken = {word for sentence in sentences for word in sentence}
        words = sorted(spoken.union(model.words))
        self._words = [word for word in words if len(word) <= LONGEST_WORD] or words
        self._spells = model.spells

    def other_word(self, word: str, rng: np.random.Generator, near: bool = False) -> str:
        """One that does not sound the same. A `near` one is among the most alike of all."""
        drawn = [self._words[n] for n in rng.integers(len(self._words), size=100)]
        if near or rng.random() < ALIKE:
            if near:
                drawn = _english() if self._spells else self._words
            if near and self._spells and word in NUMBER_WORDS:
                drawn = sorted(NUMBER_WORDS)
            key, count = _sounds if self._spells else None, max(len(drawn) // 600, 3) + 1
            alike = process.extract(word, drawn, scorer=fuzz.ratio, processor=key, limit=count)
            drawn = [alike[n][0] for n in rng.permutation(len(alike))]
        ways = set(look_up(word)) if self._spells else set()
        others = (w for w in drawn if w != word and not (ways and ways.intersection(look_up(w))))
        return next(others, word)

    def around(self, words: Sequence[str], rng: np.random.Generator) -> Grammar:
        """A loop or a list that holds the sentence, or a rule with choices along it."""
        if len(words) == 1:
            return self.lone(words[0], rng, surely=True)
        if rng.random() < LOOPS:
            looped = dict.fromkeys([*words, *self._others("", rng.integers(8), rng)])
            return parse_grammar(f"public <words> = ({' | '.join(map(_quoted, looped))})+;", "loop")
        if rng.random() < 0.58:
            return _phrases([words, *self._phrases(rng.choice(LIST_SIZES), rng)])
        return self.rule(words, rng.uniform(0.15, 0.9), rng)

    def rule(self, words: Sequence[str], slots: float, rng: np.random.Generator) -> Grammar:
        """`slots` is the share of the words that have others beside them."""
        parts = []
        for place, word in enumerate(words):
            if rng.random() < OPTIONAL:
                parts.append(f"[{_quoted(self.other_word(word, rng))} {{extra{place}}}]")
            others = rng.integers(1, 9) if rng.random() < slots else 0
            choice = " | ".join(map(_quoted, [word, *self._others(word, others, rng)]))
            parts.append(f"({choice})" + f" {{slot{place}}}" * (rng.random() > UNTAGGED))
        while rng.random() < OPEN_ENDED:
            first, *rest = map(_quoted, self._others("", rng.integers(2, 9), rng))
            parts.append(f"[{first} ({' | '.join(rest)}) {{more{len(parts)}}}]")
        return parse_grammar(f"public <command> = {' '.join(parts)};", "generated")

    def lone(self, word: str, rng: np.random.Generator, surely: bool = False) -> Grammar:
        """A few words, most often with this one among them."""
        others = self._others(word, rng.integers(1, 14), rng)
        return grammar_from_phrases([*others, *[word] * (surely or rng.random() < 0.7)])

    def ending_in(self, words: Sentence, rng: np.random.Generator) -> Grammar:
        """A few phrases, each with common words before these."""
        common = _english()[:LEADING_WORDS]
        starts = (rng.choice(common, rng.geometric(0.7)) for _ in range(rng.integers(1, 7)))
        return _phrases([(*start, *words) for start in starts])

    def unrelated(self, rng: np.random.Generator) -> Grammar:
        if rng.random() < 0.4:
            short = sorted(self._others("", 30, rng), key=len)[: rng.integers(3, 20)]
            return grammar_from_phrases(short)
        return self.around(self._phrases(1, rng)[0], rng)

    def spotting(self, words: Sentence, rng: np.random.Generator) -> tuple[Grammar, Sentence]:
        """Commands amid other words, and the sentence as that grammar would write it."""
        count = min(int(rng.integers(2, 5)), len(words))
        first = int(rng.integers(len(words) - count + 1))
        part, phrases = words[first : first + count], self._phrases(rng.integers(1, 9), rng)
        commands = [phrase[:4] for phrase in phrases] + [part] * (rng.random() < 0.5)
        choice = " | ".join(_quoted(" ".join(command)) for command in commands)
        grammar = parse_grammar(f"public <command> = [<GARBAGE>] ({choice}) [<GARBAGE>];", "made")
        return grammar, (*[GARBAGE] * (first > 0), *part, *[GARBAGE] * (first + count < len(words)))

    def lenient(self, words: Sentence, rng: np.random.Generator) -> Grammar:
        """It takes the first and last words for courtesy, and may have other articles."""
        first, last = rng.integers(min(len(words) // 2, 3) + 1), len(words) - rng.integers(2)
        ends, own = self._spoilt(words[:first] + words[last:], rng), list(words[first:last])
        if rng.random() < 0.5:
            own = [word for word in own if (word,) not in USUAL.articles] or own
        if rng.random() < 0.5:
            own.insert(rng.integers(len(own)), str(rng.choice(["the", "the", "a"])))
        before, after = (*USUAL.before, ends[:first]), (*USUAL.after, ends[first:])
        passable = USUAL._replace(
            before=tuple(filter(None, before)), after=tuple(filter(None, after))
        )
        return replace(self.around(own, rng), passable=passable)

    def with_text(self, words: Sentence, rng: np.random.Generator) -> tuple[Grammar, Sentence]:
        """A few of the words are a <TEXT>. Also the sentence as that grammar would write it."""
        first = int(rng.integers(1, len(words)))
        rest = words[first + int(rng.integers(1, 4)) :]
        own = list(map(_quoted, self._spoilt(words[:first] + rest, rng)))
        rule = " ".join([*own[:first], "<TEXT> {item}", *own[first:]])
        return parse_grammar(f"public <command> = {rule};", "made"), (*words[:first], TEXT, *rest)

    def open_ended(self, rng: np.random.Generator) -> Grammar:
        """A word or two, and then any others."""
        words = " ".join(map(_quoted, self._others("", rng.integers(1, 3), rng)))
        return parse_grammar(f"public <command> = {words} <TEXT> {{item}};", "made")

    def _spoilt(self, words: Sentence, rng: np.random.Generator) -> Sentence:
        place = rng.integers(len(words)) if words and rng.random() < SPOILT else None
        return tuple(self.other_word(w, rng) if n == place else w for n, w in enumerate(words))

    def _others(self, word: str, count: int | np.integer, rng: np.random.Generator) -> list[str]:
        return [self.other_word(word, rng) for _ in range(count)]

    def _phrases(self, count: int | np.integer, rng: np.random.Generator) -> list[Sentence]:
        """The ends of other sentences."""
        drawn = rng.integers(len(self._sentences), size=count)
        return [self._sentences[n][-rng.integers(1, 8) :] for n in drawn]


@cache
def _english() -> list[str]:
    model = language_model()  # Its commonest word is the sentence boundary.
    return [model.words[n] for n in np.argsort(model.unigram)[1:COMMON_WORDS]]


@cache
def _sounds(word: str) -> str:
    """A character for each phone."""
    return "".join(chr(65 + PHONES.index(phone)) for way in look_up(word)[:1] for phone in way)


def _phrases(phrases: Sequence[Sequence[str]]) -> Grammar:
    return grammar_from_phrases(" ".join(phrase) for phrase in phrases)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

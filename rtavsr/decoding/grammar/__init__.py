"""What may be said: a JSGF grammar or a list of phrases, as a weighted word acceptor."""

from __future__ import annotations

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rtavsr.decoding.grammar.acceptor import STOP, build_acceptor
from rtavsr.decoding.grammar.dictionary import Phones
from rtavsr.decoding.grammar.network import WordNetwork
from rtavsr.decoding.grammar.own_pronunciations import STATEMENT, read_statement
from rtavsr.decoding.grammar.pronouncing import MAX_WAYS, Said, pronounce_any
from rtavsr.decoding.grammar.rules import Choice, Reference, Rules, Words
from rtavsr.decoding.grammar.words import split_as_written, split_words
from rtavsr.errors import RtavsrError
from rtavsr.textfile import read_text

if TYPE_CHECKING:
    import numpy as np

BUILT_IN = ("grid", "digit", "digits", "spell", "home")
MAX_BYTES = 1_000_000

_FOLDER = Path(__file__).parents[2] / "data" / "grammars"
_JSGF_LINE = re.compile(
    r"^[ \t]*(#JSGF|(grammar [\w.]+;[ \t]*)?(public[ \t]*)?<[^<>\n]+>[ \t]*=)", re.I | re.M
)
_PRONOUNCE_LINE = re.compile(rf"({STATEMENT})\s*;?")
_JSGF_MARK = re.compile(r"[|<>\[\]{}]")


class Arc(NamedTuple):
    source: int
    target: int
    word: str
    log_weight: float  # the natural log of its probability, given the source


@dataclass(frozen=True)
class Grammar:
    """Every arc has a word. Sentences start at node 0, which no arc enters and is never final.

    Arcs are sorted by source. Two from one node share a word only in the rare grammar that
    would grow too far otherwise.
    """

    name: str
    text: str = field(repr=False)  # the source: parsing it again gives the same grammar
    node_count: int
    arcs: tuple[Arc, ...] = field(repr=False, compare=False)
    finals: dict[int, float] = field(repr=False, compare=False)  # log probability of ending there
    own_pronunciations: dict[str, tuple[Phones, ...]] = field(repr=False, compare=False)
    _network: WordNetwork = field(repr=False, compare=False)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(arc.word for arc in self.arcs)

    def pronunciations(self, word: str) -> tuple[Phones, ...]:
        """Every way to say one of the words, the likeliest first. None if it cannot be guessed."""
        return self.own_pronunciations.get(word) or self._pronounce(word).ways

    def has_own_pronunciation(self, word: str) -> bool:
        return word in self.own_pronunciations

    def is_guessed(self, word: str) -> bool:
        return not self.has_own_pronunciation(word) and self._pronounce(word).guessed

    def require_words(self, known: Collection[str], spells: bool = False) -> None:
        """Refuse a grammar with words that cannot be heard, naming the first with its line.

        A model hears its `known` words and, if it `spells` in phones, all that can be pronounced.
        """
        lines = self._network.word_lines
        unknown = self.words.difference(known)
        if spells:
            unknown = frozenset(word for word in unknown if not self.pronunciations(word))
        if not unknown:
            return
        first, *others = sorted(unknown, key=lambda word: (lines[word], word))
        listed = ", ".join(map(repr, others[:5])) + (", ..." if len(others) > 5 else "")
        problem = "cannot guess how to say" if spells else "the model does not know"
        raise RtavsrError(
            f"{self.name}:{lines[first]}: {problem} the word {first!r}"
            + (f" (nor {listed})" if others else "")
            + "; record new words and add them with `rtavsr adapt --grammar`"
            + (f", or add the line `pronounce {first} [how it sounds]`" if spells else "")
        )

    def accepts(self, words: Iterable[str]) -> bool:
        return not self.nodes_after(words, {0}).isdisjoint(self.finals)

    def nodes_after(self, words: Iterable[str], nodes: set[int]) -> set[int]:
        for word in words:
            nodes = {arc.target for n in nodes for arc in self._arcs_with(n, word)}
        return nodes

    def sample(self, rng: np.random.Generator) -> tuple[str, ...]:
        """A sentence, drawn by the grammar's own probabilities."""
        words: list[str] = []
        node = 0
        while True:
            arcs = self.arcs_from[node]
            weights = [arc.log_weight for arc in arcs] + [self.finals.get(node, -math.inf)]
            index = rng.choice(len(weights), p=[math.exp(weight) for weight in weights])
            if index == len(arcs):
                return tuple(words)
            words.append(arcs[index].word)
            node = arcs[index].target

    def interpret(self, words: Iterable[str]) -> tuple[str | None, dict[str, str]]:
        """The intent and slots that the tags give a sentence; see docs/grammars.md."""
        return self._network.interpret(tuple(words))

    @cached_property
    def arcs_from(self) -> list[list[Arc]]:
        """By node, sorted by word."""
        table: list[list[Arc]] = [[] for _ in range(self.node_count)]
        for arc in sorted(self.arcs, key=attrgetter("word")):
            table[arc.source].append(arc)
        return table

    def _arcs_with(self, node: int, word: str) -> list[Arc]:
        arcs, key = self.arcs_from[node], attrgetter("word")
        return arcs[bisect_left(arcs, word, key=key) : bisect_right(arcs, word, key=key)]

    def _pronounce(self, word: str) -> Said:
        return pronounce_any(self._spellings.get(word) or [word])

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        """How each word was typed. Capitals tell nothing in a grammar that has only those."""
        typed = dict.fromkeys(split_as_written(" ".join(self._network.written)))
        spellings: dict[str, list[str]] = {}
        if len(typed) == 1 or not "".join(typed).isupper():
            for written in typed:
                spellings.setdefault("".join(split_words(written)), []).append(written)
        return spellings


def load_grammar(name_or_path: str | Path) -> Grammar:
    """A built-in grammar or a file. A `Path` is always a file."""
    name = str(name_or_path)
    if name_or_path in BUILT_IN:
        return parse_grammar(read_text(_FOLDER / f"{name}.jsgf", MAX_BYTES), name)
    try:
        return parse_grammar(read_text(Path(name), MAX_BYTES), name)
    except RtavsrError as error:
        if isinstance(error.__cause__, FileNotFoundError):
            choices = ", ".join(BUILT_IN)
            raise RtavsrError(f"{name}: no such file or built-in grammar ({choices})") from None
        raise


def parse_grammar(text: str, name: str) -> Grammar:
    """JSGF, known by its header or a rule definition, or else phrases, one a line."""
    if len(text) > MAX_BYTES:
        raise RtavsrError(f"{name}: larger than the limit of {MAX_BYTES / 1e6:g} MB")
    text = "\n".join(text.removeprefix("\ufeff").splitlines()) + "\n"
    if _JSGF_LINE.search(text):
        from rtavsr.decoding.grammar.jsgf import (
            parse_jsgf,  # phrase lists are spared importing lark
        )

        rules = parse_jsgf(text, name)
    else:
        rules = _parse_phrases(text, name)
    if not rules.public:
        raise RtavsrError(f"{name}: no rule is public; write `public` before the one to listen for")
    network = WordNetwork(rules, name)
    table = build_acceptor(network, name)
    arcs = tuple(
        Arc(node, target, word, math.log(probability))
        for node, steps in table.items()
        for (word, target), probability in steps.items()
        if word
    )
    finals = {node: math.log(steps[STOP]) for node, steps in table.items() if STOP in steps}
    own: dict[str, tuple[Phones, ...]] = {}
    for word, ways in rules.pronunciations:
        own[word] = tuple(dict.fromkeys(own.get(word, ()) + ways))[:MAX_WAYS]
    return Grammar(name, text, len(table), arcs, finals, own, network)


def grammar_from_phrases(phrases: Iterable[str]) -> Grammar:
    """Each distinct phrase is equally likely. No character in them is syntax."""
    lines = dict.fromkeys(" ".join(split_as_written(phrase)) for phrase in phrases)
    quoted = (f'"{line}"' if "#" in line or _JSGF_MARK.search(line) else line for line in lines)
    return parse_grammar("\n".join(quoted), "phrases")


def _parse_phrases(text: str, name: str) -> Rules:
    phrases: dict[tuple[str, ...], Words] = {}
    pronunciations = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line.startswith(("#", "//")):
            continue
        if statement := _PRONOUNCE_LINE.fullmatch(line):
            pronunciations.append(read_statement(statement[1], name, number))
            continue
        if (mark := _JSGF_MARK.search(line)) and not line[0] == line[-1] == '"':
            raise RtavsrError(
                f"{name}:{number}: {mark[0]!r} has no meaning in a list of phrases; "
                "write one phrase a line, or JSGF: `public <name> = this | that;`"
            )
        if words := split_words(line):
            phrases.setdefault(words, Words(words, number, line))
    choice = Choice(tuple((1.0, words) for words in phrases.values()))
    return Rules({"phrase": choice}, (Reference("phrase", 1),), "", tuple(pronunciations))

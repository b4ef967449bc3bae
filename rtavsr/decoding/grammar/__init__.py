"""What may be said: a JSGF grammar or a list of phrases, as a weighted word acceptor."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rtavsr.decoding.grammar.acceptor import STOP, build_acceptor
from rtavsr.decoding.grammar.network import WordNetwork
from rtavsr.decoding.grammar.rules import Choice, Reference, Rules, Words
from rtavsr.decoding.grammar.words import split_words
from rtavsr.errors import RtavsrError
from rtavsr.textfile import read_text

if TYPE_CHECKING:
    import numpy as np

BUILT_IN = ("grid", "digit", "digits", "spell")
MAX_BYTES = 1_000_000

_FOLDER = Path(__file__).parents[2] / "data" / "grammars"
_JSGF_LINE = re.compile(
    r"^[ \t]*(#JSGF|(grammar [\w.]+;[ \t]*)?(public[ \t]*)?<[^<>\n]+>[ \t]*=)", re.I | re.M
)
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
    _network: WordNetwork = field(repr=False, compare=False)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(arc.word for arc in self.arcs)

    def require_words(self, known: Collection[str]) -> None:
        """Refuse a grammar with words outside `known`, naming the first with its line."""
        lines = self._network.word_lines
        unknown = sorted(self.words.difference(known), key=lambda word: (lines[word], word))
        if not unknown:
            return
        first, *others = unknown
        listed = ", ".join(map(repr, others[:5])) + (", ..." if len(others) > 5 else "")
        raise RtavsrError(
            f"{self.name}:{lines[first]}: the model does not know the word {first!r}"
            + (f" (nor {listed})" if others else "")
            + "; record new words and add them with `rtavsr adapt --grammar`"
        )

    def accepts(self, words: Iterable[str]) -> bool:
        nodes = {0}
        for word in words:
            nodes = {arc.target for n in nodes for arc in self._arcs_from[n] if arc.word == word}
        return not nodes.isdisjoint(self.finals)

    def sample(self, rng: np.random.Generator) -> tuple[str, ...]:
        """A sentence, drawn by the grammar's own probabilities."""
        words: list[str] = []
        node = 0
        while True:
            arcs = self._arcs_from[node]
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
    def _arcs_from(self) -> list[list[Arc]]:
        table: list[list[Arc]] = [[] for _ in range(self.node_count)]
        for arc in self.arcs:
            table[arc.source].append(arc)
        return table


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
    return Grammar(name, text, len(table), arcs, finals, network)


def grammar_from_phrases(phrases: Iterable[str]) -> Grammar:
    """Each distinct phrase is equally likely. No character in them is syntax."""
    lines = dict.fromkeys(" ".join(split_words(phrase)) for phrase in phrases)
    quoted = (f'"{line}"' if "#" in line or _JSGF_MARK.search(line) else line for line in lines)
    return parse_grammar("\n".join(quoted), "phrases")


def _parse_phrases(text: str, name: str) -> Rules:
    phrases: dict[tuple[str, ...], int] = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line.startswith(("#", "//")):
            continue
        if (mark := _JSGF_MARK.search(line)) and not line[0] == line[-1] == '"':
            raise RtavsrError(
                f"{name}:{number}: {mark[0]!r} has no meaning in a list of phrases; "
                "write one phrase a line, or JSGF: `public <name> = this | that;`"
            )
        if words := split_words(line):
            phrases.setdefault(words, number)
    choice = Choice(tuple((1.0, Words(words, number)) for words, number in phrases.items()))
    return Rules({"phrase": choice}, (Reference("phrase", 1),))

"""A grammar as it was written: rules made of expansions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from rtavsr.decoding.grammar.own_pronunciations import OwnPronunciation
from rtavsr.errors import RtavsrError

TagValue = str | Callable[[list[str]], str] | None  # given, made of the words, or the words


class Words(NamedTuple):
    """Spoken one after another. None at all is <NULL>."""

    words: tuple[str, ...]
    line: int
    written: str = ""  # the text that they were split from


class Numbers(NamedTuple):
    """Any number of a range, in words."""

    first: Decimal
    last: Decimal
    step: Decimal
    line: int


class Reference(NamedTuple):
    rule: str
    line: int


class Sequence(NamedTuple):
    items: tuple[Expansion, ...]


class Choice(NamedTuple):
    """Alternatives with their relative weights. None at all is <VOID>."""

    options: tuple[tuple[float, Expansion], ...]


class Repeat(NamedTuple):
    """Once or more."""

    item: Expansion


class Tagged(NamedTuple):
    item: Expansion
    slot: str  # empty: `value` stands in for the item's words in the slots around it
    value: TagValue


Expansion = Words | Numbers | Reference | Sequence | Choice | Repeat | Tagged
NULL = Words((), 0)


class Rule(NamedTuple):
    owner: Rules
    name: str


@dataclass(eq=False)
class Rules:
    """Those of one file."""

    source: str  # its name in messages
    bodies: dict[str, Expansion]
    public: tuple[Reference, ...]
    pronunciations: tuple[OwnPronunciation, ...] = ()
    grammar_name: str = ""
    imports: tuple[Reference, ...] = ()  # "package.grammar.rule" or "package.grammar.*"
    library: dict[str, Rules] = field(default_factory=dict)  # other grammars, by their full names

    def resolve(self, reference: Reference) -> Rule | None:
        """A rule is also <grammar.rule> and <package.grammar.rule>. None if it is not defined."""
        if reference.rule in self.bodies:
            return Rule(self, reference.rule)
        owner, _, name = reference.rule.rpartition(".")
        if owner and _is_called(self.grammar_name, owner):
            return Rule(self, name) if name in self.bodies else None
        imported = (item.rule.rpartition(".") for item in self.imports)
        grammars = {
            grammar
            for grammar, _, rule in imported
            if rule in (name, "*") and (not owner or _is_called(grammar, owner))
        }
        others = [self.library[g] for g in sorted(grammars or {owner}) if g in self.library]
        found = [other for other in dict.fromkeys(others) if name in other.public_names]
        if len(found) > 1:
            raise RtavsrError(
                f"{self.source}:{reference.line}: <{name}> is in both {found[0].source} and"
                f" {found[1].source}; write <grammar.{name}>"
            )
        return Rule(found[0], name) if found else None

    @cached_property
    def public_names(self) -> frozenset[str]:
        return frozenset(reference.rule for reference in self.public)


def leaves(item: Expansion) -> Iterator[Words | Numbers | Reference]:
    stack = [item]
    while stack:
        match item := stack.pop():
            case Sequence(items):
                stack += items
            case Choice(options):
                stack += (option for _, option in options)
            case Repeat(part) | Tagged(part):
                stack.append(part)
            case _:
                yield item


def _is_called(full_name: str, name: str) -> bool:
    return f".{full_name}".endswith(f".{name}")

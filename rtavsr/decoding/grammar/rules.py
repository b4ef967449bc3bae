"""A grammar as it was written: rules made of expansions."""

from __future__ import annotations

from typing import NamedTuple

from rtavsr.decoding.grammar.own_pronunciations import OwnPronunciation


class Words(NamedTuple):
    """Spoken one after another. None at all is <NULL>."""

    words: tuple[str, ...]
    line: int
    written: str = ""  # the text that they were split from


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
    value: str | None  # None: the words that the item matched


Expansion = Words | Reference | Sequence | Choice | Repeat | Tagged


class Rules(NamedTuple):
    bodies: dict[str, Expansion]
    public: tuple[Reference, ...]
    grammar_name: str = ""
    pronunciations: tuple[OwnPronunciation, ...] = ()

    def resolve(self, name: str) -> str | None:
        """A rule is also <grammar.rule> and <package.grammar.rule>. None if it is not defined."""
        if name in self.bodies:
            return name
        owner, _, rule = name.rpartition(".")
        is_ours = owner and f".{self.grammar_name}".endswith(f".{owner}")
        return rule if is_ours and rule in self.bodies else None

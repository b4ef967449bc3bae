"""A list of phrases, one a line."""

import re
from collections.abc import Iterable

from rtavsr.decoding.grammar.own_pronunciations import STATEMENT, read_statement
from rtavsr.decoding.grammar.rules import Choice, Reference, Rules, Words
from rtavsr.decoding.grammar.words import Place, split_as_written, split_words
from rtavsr.errors import RtavsrError

_PRONOUNCE_LINE = re.compile(rf"({STATEMENT})\s*;?\s*((#|//).*)?")
_JSGF_MARK = re.compile(r"[|<>\[\]{}]")


def parse_phrases(text: str, name: str) -> Rules:
    phrases: dict[tuple[str, ...], Words] = {}
    pronunciations = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line.startswith(("#", "//")):
            continue
        if statement := _PRONOUNCE_LINE.fullmatch(line):
            pronunciations.append(read_statement(statement[1], Place(name, number)))
            continue
        if (mark := _JSGF_MARK.search(line)) and not line[0] == line[-1] == '"':
            raise RtavsrError(
                f"{name}:{number}: {mark[0]!r} has no meaning in a list of phrases; "
                "write one phrase a line, or JSGF: `public <name> = this | that;`"
            )
        if words := split_words(line):
            phrases.setdefault(words, Words(words, number, line))
    choice = Choice(tuple((1.0, words) for words in phrases.values()))
    return Rules(name, {"phrase": choice}, (Reference("phrase", 1),), tuple(pronunciations))


def write_phrases(phrases: Iterable[str]) -> str:
    """So that no character in them is read as syntax."""
    lines = dict.fromkeys(" ".join(split_as_written(phrase)) for phrase in phrases)
    return "\n".join(
        f'"{line}"' if "#" in line or _JSGF_MARK.search(line) else line for line in lines
    )

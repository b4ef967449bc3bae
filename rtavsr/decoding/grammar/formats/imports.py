"""JSGF's `import`. The imported grammars are appended to the text, which then stands alone."""

import re
from collections.abc import Callable, Iterator
from os.path import isfile  # Path.is_file raises on a name that is too long
from pathlib import Path

from rtavsr.decoding.grammar.formats.jsgf import parse_jsgf
from rtavsr.decoding.grammar.rules import Reference, Rules, leaves
from rtavsr.errors import RtavsrError

MAX_GRAMMARS = 100
SUFFIXES = (".gram", ".jsgf")

_HEADING = re.compile(r"^#IMPORTED (\S+) FROM (.+)\n", re.M)
_GRAMMAR_NAME = re.compile(r"[\w-]+(\.[\w-]+)*")  # so it cannot leave the folder


def parse_with_imports(text: str, name: str) -> Rules:
    """This reads no file."""
    own, *sections = _HEADING.split(text)
    main = parse_jsgf(own, name)
    library = main.library = {main.grammar_name: main} if main.grammar_name else {}
    for grammar, file, body in zip(sections[::3], sections[1::3], sections[2::3], strict=True):
        library[grammar] = parse_jsgf(body, str(Path(name).parent / file))
        library[grammar].library = library
    for rules in dict.fromkeys([main, *library.values()]):
        for item in rules.imports:
            grammar, _, rule = item.rule.rpartition(".")
            if grammar not in library:
                problem = "only a grammar that is loaded from a file can import"
            elif rule != "*" and rule not in library[grammar].public_names:
                problem = f"{library[grammar].source} has no public rule <{rule}>"
            else:
                continue
            raise RtavsrError(f"{rules.source}:{item.line}: cannot import <{item.rule}>: {problem}")
    return main


def append_imports(text: str, path: Path, read: Callable[[Path], str], max_length: int) -> str:
    """`text`, which is that of `path`, and then each grammar that it needs from that folder."""
    own, *sections = _HEADING.split(text)
    queue = [parse_jsgf(own, str(path))]
    present = {queue[0].grammar_name, *sections[::3]} - {""}
    for rules in queue:
        for item in (*rules.imports, *_full_names(rules)):
            if (grammar := item.rule.rpartition(".")[0]) in present:
                continue
            names = _file_names(grammar)
            file = next((file for file in names if isfile(path.parent / file)), None)  # noqa: PTH113
            if not file and item not in rules.imports:
                continue
            if len(queue) > MAX_GRAMMARS or len(text) > max_length:
                problem = f"the limit is {MAX_GRAMMARS} grammars, of {max_length / 1e6:g} MB in all"
            elif not names:
                problem = "write `import <grammar.rule>;` or `import <grammar.*>;`"
            elif not file:
                problem = f"there is no {names[0]} or {names[1]} beside {path.name}"
            else:
                present.add(grammar)
                body = read(path.parent / file)
                queue.append(parse_jsgf(body, str(path.parent / file)))
                text += f"\n#IMPORTED {grammar} FROM {file}\n{body}"
                continue
            raise RtavsrError(f"{rules.source}:{item.line}: cannot import <{item.rule}>: {problem}")
    return text


def _full_names(rules: Rules) -> Iterator[Reference]:
    """A rule that is named with its package needs no `import`."""
    imported = ["." + item.rule.rpartition(".")[0] for item in rules.imports]
    for body in rules.bodies.values():
        for leaf in leaves(body):
            if isinstance(leaf, Reference) and "." in leaf.rule and not rules.resolve(leaf):
                owner = "." + leaf.rule.rpartition(".")[0]
                if not any(name.endswith(owner) for name in imported):
                    yield leaf


def _file_names(grammar: str) -> list[str]:
    if not _GRAMMAR_NAME.fullmatch(grammar):
        return []
    stems = grammar.replace(".", "/"), grammar, grammar.rpartition(".")[2]
    return [stem + suffix for stem in dict.fromkeys(stems) for suffix in SUFFIXES]

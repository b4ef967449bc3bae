"""Rules expanded into a network of words, and the meaning that a path through it carries."""

from collections import defaultdict
from typing import NamedTuple

from rtavsr.decoding.grammar.rules import (
    Choice,
    Expansion,
    Reference,
    Repeat,
    Rules,
    Sequence,
    Tagged,
    Words,
)
from rtavsr.errors import RtavsrError

MAX_LINKS = 250_000
MAX_DEPTH = 200  # of expansions within expansions; a bracket or a rule takes two or three
START, END = 0, 1


class Span(NamedTuple):
    """A tagged stretch of a path. The fields are `Tagged`'s."""

    node: int  # tells one use of a tag from another
    slot: str
    value: str | None


class Link(NamedTuple):
    target: int
    weight: float  # relative to the other links of its node
    word: str | None = None
    opens: Span | None = None
    closes: Span | None = None


class WordNetwork:
    """Paths from START to END spell the sentences. Links keep the order they were written in."""

    def __init__(self, rules: Rules, name: str) -> None:
        self.links: list[list[Link]] = [[], []]  # by source node
        self.word_lines: dict[str, int] = {}
        self.written: dict[str, None] = {}  # the texts that the words came from, in order
        self._name = name
        self._rules = rules
        self._link_count = 0
        self._has_tags = False
        self._public: dict[int, str] = {}  # by the node that the rule starts from
        self._expanding: dict[str, int] = {}  # rule -> its entry node
        self._line = 1
        for reference in rules.public:
            node = self._step(START, 1.0)
            self._public[node] = reference.rule
            self._expand(reference, node, END, 1.0, frozenset(), 0)
        self._drop_dead_ends()

    def interpret(self, words: tuple[str, ...]) -> tuple[str | None, dict[str, str]]:
        path = self._first_path(words) if self._has_tags else None
        if not path:
            return None, {}
        intent = self._public[path[0].target]
        slots: dict[str, str] = {}
        heard: list[str] = []
        unclosed: list[tuple[Span, int]] = []
        for link in path:
            if link.word:
                heard.append(link.word)
            if link.opens:
                unclosed.append((link.opens, len(heard)))
            # Recursion jumps past closing links, so the end of a rule closes all within it.
            while link.closes:
                span, start = unclosed.pop()
                value = " ".join(heard[start:]) if span.value is None else span.value
                if not span.slot and span.value is not None:
                    heard[start:] = value.split()
                elif span.slot == "intent" and value:
                    intent = value
                elif span.slot and value:
                    slots[span.slot] = f"{slots.get(span.slot, '')} {value}".lstrip()
                if span == link.closes:
                    break
        return intent, slots

    def _first_path(self, words: tuple[str, ...]) -> list[Link] | None:
        """Depth first, so the earlier alternative and the longer repeat win."""
        path: list[Link] = []
        stack = [(link, 0, 0) for link in reversed(self.links[START])]
        seen = set()
        while stack:
            link, position, length = stack.pop()
            if link.word:
                if position == len(words) or words[position] != link.word:
                    continue
                position += 1
            if (link.target, position) in seen:
                continue
            seen.add((link.target, position))
            path[length:] = [link]
            if link.target == END and position == len(words):
                return path
            stack += ((after, position, length + 1) for after in reversed(self.links[link.target]))
        return None

    def _expand(
        self, item: Expansion, source: int, target: int, weight: float, ends: frozenset, depth: int
    ) -> None:
        """Join `source` to `target` by `item`, which is the last thing in the rules `ends`."""
        if depth > MAX_DEPTH:
            raise self._error(self._line, "brackets and rules are nested too deeply")
        depth += 1
        match item:
            case Words(words, line, written):
                self.written[written] = None
                for word in words:
                    self.word_lines.setdefault(word, line)
                for word in words[:-1]:
                    source, weight = self._step(source, weight, word), 1.0
                self._add(source, Link(target, weight, words[-1] if words else None))
            case Sequence(items):
                for part in items[:-1]:
                    node = self._node()
                    self._expand(part, source, node, weight, frozenset(), depth)
                    source, weight = node, 1.0
                self._expand(items[-1], source, target, weight, ends, depth)
            case Choice(options):
                node = self._step(source, weight)
                for share, option in options:
                    if share:
                        self._expand(option, node, target, share, ends, depth)
            case Repeat(part):
                before, after = self._step(source, weight), self._node()
                self._expand(part, before, after, 1.0, frozenset(), depth)
                self._add(after, Link(before, 1.0))
                self._add(after, Link(target, 1.0))
            case Tagged(part, slot, value):
                self._has_tags = True
                before, after = self._span(source, target, weight, slot, value)
                self._expand(part, before, after, 1.0, ends, depth)
            case Reference():
                self._expand_rule(item, source, target, weight, ends, depth)

    def _expand_rule(
        self, item: Reference, source: int, target: int, weight: float, ends: frozenset, depth: int
    ) -> None:
        self._line = item.line
        rule = self._rules.resolve(item.rule)
        if rule is None:
            raise self._error(item.line, f"the rule <{item.rule}> is not defined")
        if rule in ends:
            self._add(source, Link(self._expanding[rule], weight))
        elif rule in self._expanding:
            problem = f"<{item.rule}> may refer to itself only as its last item; use * or +"
            raise self._error(item.line, problem)
        else:
            before, after = self._span(source, target, weight, "", None)
            self._expanding[rule] = before
            self._expand(self._rules.bodies[rule], before, after, 1.0, ends | {rule}, depth)
            del self._expanding[rule]

    def _span(
        self, source: int, target: int, weight: float, slot: str, value: str | None
    ) -> tuple[int, int]:
        before, after = self._node(), self._node()
        span = Span(before, slot, value)
        self._add(source, Link(before, weight, opens=span))
        self._add(after, Link(target, 1.0, closes=span))
        return before, after

    def _step(self, source: int, weight: float, word: str | None = None) -> int:
        node = self._node()
        self._add(source, Link(node, weight, word))
        return node

    def _node(self) -> int:
        self.links.append([])
        return len(self.links) - 1

    def _add(self, source: int, link: Link) -> None:
        self._link_count += 1
        if self._link_count > MAX_LINKS:
            limit = f"{MAX_LINKS:,} words and links"
            raise RtavsrError(f"{self._name}: too large: it expands to more than {limit}")
        self.links[source].append(link)

    def _drop_dead_ends(self) -> None:
        """Remove what <VOID> and endless recursion cut off from END."""
        sources = defaultdict(list)
        for source, links in enumerate(self.links):
            for link in links:
                sources[link.target].append(source)
        alive = {END}
        stack = [END]
        while stack:
            for source in sources[stack.pop()]:
                if source not in alive:
                    alive.add(source)
                    stack.append(source)
        if len(alive) < len(self.links):
            self.links = [[link for link in links if link.target in alive] for links in self.links]

    def _error(self, line: int, message: str) -> RtavsrError:
        return RtavsrError(f"{self._name}:{line}: {message}")

"""What the page shows of a grammar."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np

from rtavsr.decoding.grammar import Grammar

LISTED = 1000  # commands; up to so many are all shown
EXAMPLES = 50  # of a larger grammar
COUNTED = 10**12  # commands; beyond it, they are as good as endless
COLUMN_WORDS = 30  # what fits across a phone


def describe_grammar(grammar: Grammar) -> dict[str, Any]:
    """`count` is None if there is no end to the commands."""
    count = _count(grammar)
    if count is not None and count <= LISTED:
        examples = list(dict.fromkeys(_sentences(grammar)))
        count = len(examples)
    else:
        rng = np.random.default_rng(0)
        drawn = dict.fromkeys(" ".join(grammar.sample(rng)) for _ in range(2 * EXAMPLES))
        examples = list(drawn)[:EXAMPLES]
    return {
        "grammar": Path(grammar.name).name,
        "columns": _columns(grammar),
        "count": count,
        "examples": examples,
        "words": sorted(grammar.words),
    }


def _count(grammar: Grammar) -> int | None:
    arcs_from = grammar.arcs_from
    targets = {node: {arc.target for arc in arcs} for node, arcs in enumerate(arcs_from)}
    endings: dict[int, int] = {}
    try:
        for node in TopologicalSorter(targets).static_order():
            onward = sum(endings[arc.target] for arc in arcs_from[node])
            endings[node] = min(COUNTED, onward + (node in grammar.finals))
    except CycleError:
        return None
    return endings[0] if endings[0] < COUNTED else None


def _sentences(grammar: Grammar) -> Iterator[str]:
    """In alphabetical order."""
    unfinished = [(0, "")]
    while unfinished:
        node, text = unfinished.pop()
        if node in grammar.finals:
            yield text.lstrip()
        unfinished += [(arc.target, f"{text} {arc.word}") for arc in grammar.arcs_from[node][::-1]]


def _columns(grammar: Grammar) -> list[list[str]] | None:
    """The choices at each place, if every sentence is one word from each."""
    steps: dict[int, dict[int, list[str]]] = {}
    for arc in grammar.arcs:
        steps.setdefault(arc.source, {}).setdefault(arc.target, []).append(arc.word)
    columns, node = [], 0
    while node not in grammar.finals and len(steps.get(node, ())) == 1:
        node, words = steps.pop(node).popitem()
        columns.append(words)
    return None if steps or max(map(len, columns)) > COLUMN_WORDS else columns

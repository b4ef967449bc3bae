"""From a network to the smallest word acceptor that can be afforded.

The steps out of a node always sum to probability 1. So the weights are already pushed, as
minimising needs, and a loop that spells nothing is summed by dropping it and normalising.
"""

import math
import sys
from collections import defaultdict

from rtavsr.decoding.grammar.network import END, START, WordNetwork
from rtavsr.errors import RtavsrError

MAX_WORK = 1_000_000  # steps handled by each stage
_DIGITS = 9  # of a log probability that count when two nodes are compared

Step = tuple[str, int]  # word, target
Table = dict[int, dict[Step, float]]  # node -> its steps and their probabilities
STOP: Step = ("", -1)  # the sentence ends here


def build_acceptor(network: WordNetwork, name: str) -> Table:
    """Nodes are numbered from the start, 0, which nothing enters and where no sentence ends."""
    table = _remove_empty_links(network, name)
    table[START].pop(STOP, None)
    if not table[START]:
        raise RtavsrError(f"{name}: the grammar allows no sentence")
    table[START] = _normalised(table[START])
    table = _renumbered(table)
    return _renumbered(_minimised(_determinised(table) or table))


def _remove_empty_links(network: WordNetwork, name: str) -> Table:
    """Gauss-Jordan elimination: each node in turn is written into those that reach it silently."""
    links = network.links
    # Skipping nodes that only lead on keeps tagged alternatives from each copying what follows.
    skip = {n: ls[0].target for n, ls in enumerate(links) if len(ls) == 1 and not ls[0].word}
    table: Table = {END: {STOP: 1.0}}
    callers = defaultdict(set)
    for node, outgoing in enumerate(links):
        if node == START or (outgoing and node not in skip):
            steps: dict[Step, float] = defaultdict(float)
            for link in outgoing:
                target = _follow(skip, link.target)
                steps[link.word or "", target] += link.weight
                if not link.word:
                    callers[target].add(node)
            table[node] = _normalised(steps)
    work = 0
    for node in sorted(callers):
        if table[node].pop(("", node), None):
            table[node] = _normalised(table[node])
        for caller in sorted(callers[node] - {node}):
            work += len(table[node])
            if work > MAX_WORK:
                raise RtavsrError(f"{name}: too large: its optional parts combine in too many ways")
            steps = table[caller]
            reach = steps.pop(("", node))
            for step, probability in table[node].items():
                steps[step] = steps.get(step, 0.0) + reach * probability
                if not step[0]:
                    callers[step[1]].add(caller)
    return table


def _follow(skip: dict[int, int], node: int) -> int:
    passed = []
    while node in skip:
        passed.append(node)
        node = skip[node]
    for earlier in passed:
        skip[earlier] = node
    return node


def _determinised(table: Table) -> Table | None:
    """Weighted subset construction. None if it grows too far: with some loops it never ends."""
    subsets = [{START: 1.0}]  # old nodes, with the probability of being in each
    numbers: dict[frozenset, int] = {}
    result: Table = {}
    work = 0
    for number, subset in enumerate(subsets):
        reached: dict[str, dict[int, float]] = defaultdict(dict)
        for node, share in subset.items():
            work += len(table[node])
            for (word, target), probability in table[node].items():
                targets = reached[word]
                targets[target] = targets.get(target, 0.0) + share * probability
        if work > MAX_WORK or len(subsets) > 4 * len(table) + 16:
            return None
        steps = result[number] = {}
        for word, targets in reached.items():
            step = STOP
            if word:
                shares = _normalised(targets)
                step = word, numbers.setdefault(_fingerprint(shares), len(subsets))
                if step[1] == len(subsets):
                    subsets.append(shares)
            steps[step] = sum(targets.values())
    return result


def _minimised(table: Table) -> Table:
    """Merge the nodes that have the same future, by splitting classes until they hold (Moore)."""
    words = {node: _fingerprint(_by_word(steps)) for node, steps in table.items()}
    classes = _numbered({**words, START: None})  # the start stays apart
    for _ in range(MAX_WORK // len(table) + 1):
        merged = {node: _retargeted(steps, classes) for node, steps in table.items()}
        split = _numbered({n: (classes[n], _fingerprint(steps)) for n, steps in merged.items()})
        if split == classes:
            return {classes[node]: steps for node, steps in merged.items()}
        classes = split
    return table


def _by_word(steps: dict[Step, float]) -> dict[Step, float]:
    return _retargeted(steps, defaultdict(int))


def _renumbered(table: Table) -> Table:
    """Only the nodes that the start reaches, in breadth-first order."""
    order = [START]
    numbers = {START: 0}
    for node in order:
        for word, target in table[node]:
            if word and target not in numbers:
                numbers[target] = len(order)
                order.append(target)
    return {numbers[node]: _normalised(_retargeted(table[node], numbers)) for node in order}


def _retargeted(steps: dict[Step, float], numbers: dict[int, int]) -> dict[Step, float]:
    result: dict[Step, float] = {}
    for (word, target), probability in steps.items():
        step = (word, numbers[target]) if word else STOP
        result[step] = result.get(step, 0.0) + probability
    return result


def _numbered(keys: dict) -> dict[int, int]:
    numbers: dict[object, int] = {}
    return {node: numbers.setdefault(key, len(numbers)) for node, key in keys.items()}


def _normalised(weights: dict) -> dict:
    """Scaled to sum to 1. Nothing underflows to impossible."""
    if len(weights) == 1:
        return dict.fromkeys(weights, 1.0)
    total = sum(weights.values()) or 1.0
    return {key: max(weight / total, sys.float_info.min) for key, weight in weights.items()}


def _fingerprint(probabilities: dict) -> frozenset:
    if len(probabilities) == 1:
        return frozenset(probabilities)
    return frozenset(
        (key, round(math.log(probability or sys.float_info.min), _DIGITS))
        for key, probability in probabilities.items()
    )

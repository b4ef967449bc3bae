"""From a network to the smallest word acceptor that can be afforded.

The steps out of a node always sum to probability 1. So the weights are already pushed, as
minimising needs, and a loop that spells nothing is summed by dropping it and normalising.
"""

import math
import sys
from array import array
from collections import ChainMap, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from itertools import count

from rtavsr.decoding.grammar.network import END, START, WordNetwork
from rtavsr.decoding.grammar.words import GARBAGE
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
    if any(word == GARBAGE for word, _ in table[START]):
        table = _without_garbage_alone(table)
    if not table[START]:
        raise RtavsrError(f"{name}: the grammar allows no sentence")
    table[START] = _normalised(table[START])
    table = {node: table[node] for node in _reachable(table)}
    table = _determinised(table) or table
    _minimise(table)
    if network.parts:
        parts = {key: build_acceptor(part, name) for key, part in network.parts.items()}
        _splice(table, parts, name)
    return _renumbered(table)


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
    if all(len({word for word, _ in steps}) == len(steps) for steps in table.values()):
        return table
    subsets = [{START: 1.0}]  # old nodes, with the probability of being in each
    numbers: dict[Hashable, int] = {}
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


def _without_garbage_alone(table: Table) -> Table:
    """Until a word is heard, a path keeps to copies of the nodes, where it cannot stop."""
    first_copy = max(table) + 1
    order = _reachable(table, GARBAGE)
    sources = defaultdict(list)
    for node in order:
        for word, target in table[node]:
            if word == GARBAGE:
                sources[target].append(node)
    worded = [node for node in order if any(w not in ("", GARBAGE) for w, _ in table[node])]
    alive = set(worded)
    for node in worded:
        worded += set(sources[node]) - alive
        alive.update(sources[node])
    copies = {}
    for node in order:
        steps = {
            (word, target + first_copy * (word == GARBAGE)): probability
            for (word, target), probability in table[node].items()
            if word and (word != GARBAGE or target in alive)
        }
        copies[node + first_copy * (node != START)] = _normalised(steps)
    return table | copies


def _minimise(table: Table) -> None:
    """Merge the nodes that have the same future.

    Those that lead to no loop are settled one by one, from the end. The others are put in classes,
    which are split until they hold (Moore).
    """
    sources = defaultdict(list)
    waiting = {}  # for how many of its targets
    for node, steps in table.items():
        onward = {target for word, target in steps if word}
        waiting[node] = len(onward)
        for target in onward:
            sources[target].append(node)
    same: dict[int, int] = {}  # the node that stands for each
    futures: dict[Hashable, int] = {}
    renamed = _Renamed(same)
    settled = [node for node, targets in waiting.items() if not targets]
    for node in settled:
        steps = renamed.steps(table.pop(node))
        same[node] = futures.setdefault(_fingerprint(steps), node) if node != START else START
        if same[node] == node:
            table[node] = steps
        for source in sources[node]:
            waiting[source] -= 1
            if not waiting[source]:
                settled.append(source)
    looping = [node for node in table if node not in same]
    classes = {node: node if node == START else looping[-1] for node in looping}
    for _ in range(MAX_WORK // (len(looping) + 1) + 1):
        renamed = _Renamed(ChainMap(classes, same))
        futures = {}
        split = {
            node: futures.setdefault(
                (classes[node], _fingerprint(renamed.steps(table[node]))), node
            )
            for node in looping
        }
        if split == classes:
            break
        classes = split
    else:
        renamed = _Renamed(same | {node: node for node in looping})
    table.update({node: renamed.steps(table[node]) for node in looping})


def _splice(table: Table, parts: dict[str, Table], name: str) -> None:
    """Write each part's acceptor in place of its key, once for each node that it leads to."""
    numbers = count(max(table) + 1)
    entries: dict[Step, dict[Step, float]] = {}
    work = 0
    for node in list(table):
        steps: dict[Step, float] = defaultdict(float)
        for step, reach in table[node].items():
            if step[0] not in parts:
                steps[step] += reach
                continue
            if step not in entries:
                entries[step] = _copy_part(table, parts[step[0]], step[1], numbers)
                work += sum(map(len, parts[step[0]].values()))
            for first, probability in entries[step].items():
                steps[first] += reach * probability
        table[node] = steps
        if (work := work + len(steps)) > MAX_WORK:
            raise RtavsrError(f"{name}: too large: its lists are used in too many places")


def _copy_part(table: Table, part: Table, end: int, numbers: Iterator[int]) -> dict[Step, float]:
    """Add a part that leads to `end`, and return its first steps."""
    inner = {node: next(numbers) for node, steps in part.items() if steps.keys() != {STOP}}
    for node, copy in inner.items():
        steps: dict[Step, float] = defaultdict(float)
        for (word, target), probability in part[node].items():
            stopping = part[target].get(STOP, 0.0) if word else 0.0
            if stopping:
                steps[word, end] += probability * stopping
            if word and target in inner:
                steps[word, inner[target]] += probability * (1 - stopping)
        table[copy] = _normalised(steps)
    return table.pop(inner[START])


def _reachable(table: Table, only: str | None = None) -> list[int]:
    """Breadth first from the start, by any word or by `only` that one."""
    order = [START]
    seen = {START}
    for node in order:
        for word, target in table[node]:
            if word and target not in seen and only in (None, word):
                seen.add(target)
                order.append(target)
    return order


def _renumbered(table: Table) -> Table:
    """Only the nodes that the start reaches, in breadth-first order. `table` is used up."""
    numbers = {node: number for number, node in enumerate(_reachable(table))}
    renamed = _Renamed(numbers)
    return {numbers[node]: _normalised(renamed.steps(table.pop(node))) for node in numbers}


class _Renamed(dict[Step, Step]):
    """Steps with new numbers for their targets. Each is made once, which saves memory."""

    def __init__(self, numbers: Mapping[int, int]) -> None:
        super().__init__({STOP: STOP})
        self._numbers = numbers

    def __missing__(self, step: Step) -> Step:
        renamed = self[step] = step[0], self._numbers[step[1]]
        return renamed

    def steps(self, steps: dict[Step, float]) -> dict[Step, float]:
        result: dict[Step, float] = {}
        for step, probability in steps.items():
            step = self[step]
            result[step] = result.get(step, 0.0) + probability
        return result


def _normalised(weights: dict) -> dict:
    """Scaled to sum to 1. Nothing underflows to impossible."""
    if len(weights) == 1:
        return dict.fromkeys(weights, 1.0)
    total = sum(weights.values()) or 1.0
    return {key: max(weight / total, sys.float_info.min) for key, weight in weights.items()}


def _fingerprint(probabilities: dict) -> Hashable:
    if len(probabilities) == 1:
        return tuple(probabilities)
    keys = sorted(probabilities)
    logs = (math.log(probabilities[key] or sys.float_info.min) for key in keys)
    return tuple(keys), array("q", [round(log * 10**_DIGITS) for log in logs]).tobytes()

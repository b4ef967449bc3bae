"""Frame-synchronous, beam-pruned Viterbi search with a bounded history."""

import copy
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from rtavsr.compiled.jit import kernel, kernel_in_place
from rtavsr.decoding.search.graph import FIRST_ASIDE, NO_WORD, Graph, Phase

MOST_RIVALS = 12
# A token is the best path into one state at one frame.
TOKEN = np.dtype(
    [
        ("state", np.int32),
        ("previous", np.int32),  # its slot in the frame before
        ("score", np.float32),  # less the frame's best
        ("said", np.uint32),  # a hash of its words since no command was under way
        ("quiet", np.int16),  # frames since the path was last in speech
        ("age", np.int16),  # frames since no command was under way
        ("stay", np.int16),  # frames that it has spent in this state
        ("entered", np.int16),  # whether it has just passed a node
    ]
)
_WORD, _OTHER_SPEECH = int(Phase.WORD), int(Phase.OTHER_SPEECH)
_OTHER_PAUSE, _IDLE = int(Phase.OTHER_PAUSE), int(Phase.IDLE)
_NO_SLOT = -1
_MOST_FRAMES = 30_000  # that a token can count


class Scorer(Protocol):
    """All that search knows of signals and models."""

    def add_scores(self, mixtures: np.ndarray, states: np.ndarray, scores: np.ndarray) -> None:
        """Add this frame's score of each of `states`. `mixtures` is the graph's `mixture`."""


class Segment(NamedTuple):
    word: str
    frames: slice  # within the path


@dataclass(frozen=True)
class Path:
    """The last frames of one path, oldest first."""

    slots: np.ndarray  # [frames]
    states: np.ndarray  # [frames]
    words: list[Segment]  # the last may be unfinished
    asides: list[Segment]


class Rival(NamedTuple):
    words: tuple[str, ...]
    deficit: float  # nats behind


class Search:
    def __init__(
        self,
        graph: Graph,
        log_moves: np.ndarray,
        memory_frames: int,
        longest_stay: int = _MOST_FRAMES,
        overstay_cost: float = 0.0,
        resuming_cost: float = 0.0,
    ) -> None:
        """A path pays for each frame beyond `longest_stay` in one state of a word.

        It pays for each such frame of a pause too, but only if its command then goes on.
        """
        self.graph, self._overstay = graph, (longest_stay, overstay_cost, resuming_cost)
        self._arcs = graph.first_arc, graph.target, graph.log_weights(log_moves)
        self._allocate(memory_frames)

    def fresh(self) -> "Search":
        """Return another search of the same graph, which shares no path with this one."""
        other = copy.copy(self)
        other._allocate(len(self._history))
        return other

    def _allocate(self, memory_frames: int) -> None:
        size = len(self.graph.first_arc) - 1  # states and nodes
        self._history = np.zeros((memory_frames, 0), TOKEN)  # widened to what may survive
        self._kept = np.zeros(memory_frames, np.int32)
        self._links = np.zeros(size, TOKEN)  # how each listed state or node was reached
        self._place = np.full(size, _NO_SLOT, np.int32)  # where it is in the list
        self._states, self._scores = np.zeros(size, np.int32), np.zeros(size, np.float32)
        self.restart()

    def restart(self) -> None:
        """Forget all paths, and begin again at the grammar's start."""
        first_arc, target, log_weight = self._arcs
        start = self.graph.state_count
        arcs = slice(first_arc[start], first_arc[start + 1])
        self._count = count = int(arcs.stop - arcs.start)
        self._states[:count], self._scores[:count] = target[arcs], log_weight[arcs]
        self._links[:count] = (0, _NO_SLOT, 0, 0, 0, 0, 0, True)
        self.frames = self.kept = self.best = 0
        self.ending = -np.inf  # the score of the best sentence, were it to end now
        self.total = 0.0  # the best path's score; all others are kept relative to it

    def advance(self, scorer: Scorer, beam: float, max_active: int) -> tuple[int, int, int]:
        """Take a frame. Return the best token's phase, quiet frames and age."""
        count, history, graph = self._count, self._history, self.graph
        if history.shape[1] < min(count, max_active):
            self._history = np.zeros((len(history), min(4 * count, max_active)), TOKEN)
            self._history[: self.frames, : history.shape[1]] = history[: self.frames]
        scorer.add_scores(graph.mixture, self._states[:count], self._scores[:count])
        row = self.frames % len(history)
        self._count, self.kept, self.best, self.ending, gain, phase, quiet, age = _advance(
            self._states,
            self._scores,
            self._links,
            count,
            self._place,
            self._history,
            row,
            beam,
            max_active,
            *self._overstay,
            graph.phase,
            graph.word,
            *self._arcs,
            graph.final_weight,
        )
        self._kept[row] = self.kept
        self.frames += 1
        self.total += gain
        return phase, quiet, age

    def path(self, slot: int, frames: int | None = None, back: int = 0) -> Path:
        """The path that ended in `slot`, `back` frames ago.

        By default, from the last frame in which no command was under way.
        """
        last = self.frames - 1 - back
        if frames is None:
            frames = int(self._history[last % len(self._history), slot]["age"]) + 1
        frames = min(frames, last + 1, len(self._history) - back)
        slots, states, spans = _trace_back(self._history, last, slot, frames, self.graph.word)
        path = Path(slots, states, [], [])
        for word, start, end in spans.tolist():
            if word >= 0:
                path.words.append(Segment(self.graph.words[word], slice(start, end)))
            else:
                path.asides.append(
                    Segment(self.graph.asides[FIRST_ASIDE - word], slice(start, end))
                )
        return path

    def best_sentence(self) -> tuple[int, float] | None:
        """The best token that could end a sentence now: its slot, and how far behind it is."""
        endings = self._endings()
        slot = int(endings.argmax())
        return (slot, -float(endings[slot])) if endings[slot] > -np.inf else None

    def rivals(self, path: Path, within: float = np.inf) -> list[Rival]:
        """The nearest other sentences `within` so many nats: they join `path`, or end beside it."""
        endings, frames = self._endings(), len(path.slots)
        (ends,) = np.nonzero(endings > -np.inf)
        finals = np.array([0 * ends, ends, endings[path.slots[-1]] - endings[ends]]).T
        history = self._history, self._kept, self.frames - 1
        joins = _joins(*history, path.slots, *self._arcs, self.graph.state_count)
        found = np.concatenate([joins, finals])
        found = found[found[:, 2] < within]
        backs, slots = found[np.argsort(found[:, 2])].T[:2].astype(int)
        rows = (self.frames - 1 - backs) % len(self._history)
        said = self._history["said"]
        differs = said[rows, slots] != said[rows, path.slots[frames - 1 - backs]]
        rivals: dict[tuple[int, int], Rival] = {}
        for n, deficit in zip(np.flatnonzero(differs), np.sort(found[:, 2])[differs], strict=True):
            key = int(backs[n]), int(said[rows[n], slots[n]])
            if len(rivals) < MOST_RIVALS and key not in rivals:
                before = self.path(int(slots[n]), back=key[0]).words
                after = [each for each in path.words if each.frames.start >= frames - key[0]]
                rivals[key] = Rival(tuple(each.word for each in before + after), float(deficit))
        return list(rivals.values())

    def _endings(self) -> np.ndarray:
        """[survivors]: each one's score if the sentence ended now."""
        return _endings(self._survivors, *self._arcs, self.graph.final_weight)

    @property
    def _survivors(self) -> np.ndarray:
        return self._history[(self.frames - 1) % len(self._history), : self.kept]


@kernel_in_place
def _advance(
    states: np.ndarray,
    scores: np.ndarray,
    links: np.ndarray,
    count: int,
    place: np.ndarray,
    history: np.ndarray,
    row: int,
    beam: float,
    max_active: int,
    longest_stay: int,
    overstay_cost: float,
    resuming_cost: float,
    phase: np.ndarray,
    word: np.ndarray,
    first_arc: np.ndarray,
    target: np.ndarray,
    log_weight: np.ndarray,
    final_weight: np.ndarray,
) -> tuple[int, int, int, float, float, int, int, int]:
    tokens, leader = history[row], 0
    for i in range(count):
        leader = i if scores[i] > scores[leader] else leader
    best_score, room = scores[leader], min(max_active, len(tokens))
    cutoff = _cutoff(scores[:count], best_score, beam, room)
    kept = best = 0
    for i in range(count):
        if scores[i] >= cutoff and kept + (i < leader) < room:
            token, link, state = tokens[kept], links[i], states[i]
            between = _OTHER_SPEECH <= phase[state] <= _IDLE
            token.state, token.previous, token.entered = state, link.previous, link.entered
            token.score = scores[i] - best_score
            token.quiet = min(link.quiet + 1, _MOST_FRAMES) if phase[state] >= _OTHER_PAUSE else 0
            token.age = 0 if between else min(link.age + 1, _MOST_FRAMES)
            token.stay = min(link.stay + 1, _MOST_FRAMES)
            token.said = 0 if between else link.said
            if link.entered and word[state] >= 0 and not between:
                token.said = (link.said * 1_000_003 + word[state] + 1) & 0xFFFFFFFF
            best = kept if i == leader else best
            kept += 1

    # States are listed from the front of the arrays and nodes from the back.
    count, nodes_from = 0, len(states)
    for slot in range(kept):
        token = tokens[slot]
        for arc in range(first_arc[token.state], first_arc[token.state + 1]):
            to, score = target[arc], token.score + log_weight[arc]
            if token.stay >= longest_stay and to == token.state and phase[to] == _WORD:
                score -= overstay_cost
            if place[to] == _NO_SLOT:
                if to < len(word):
                    place[to], count = count, count + 1
                else:
                    place[to] = nodes_from = nodes_from - 1
            elif score <= scores[place[to]]:
                continue
            _link(states, scores, links, place[to], to, score, token, slot, False)
    floor, ending = min(cutoff - best_score, -beam / 2), -np.inf
    for i in range(nodes_from, len(states)):
        node, slot = states[i], links[i].previous
        place[node] = _NO_SLOT
        ending = max(ending, scores[i] + final_weight[node - len(word)])
        waited = max(tokens[slot].quiet - longest_stay, 0) if tokens[slot].age else 0
        for arc in range(first_arc[node], first_arc[node + 1]):
            to, score = target[arc], scores[i] + log_weight[arc] - resuming_cost * waited
            if score < floor:
                continue
            if place[to] == _NO_SLOT:
                place[to], count = count, count + 1
            elif score <= scores[place[to]]:
                continue
            _link(states, scores, links, place[to], to, score, tokens[slot], slot, True)
    for i in range(count):
        place[states[i]] = _NO_SLOT
    token = tokens[best]
    return count, kept, best, ending, best_score, phase[token.state], token.quiet, token.age


@kernel_in_place
def _link(
    states: np.ndarray,
    scores: np.ndarray,
    links: np.ndarray,
    i: int,
    to: int,
    score: float,
    token: np.recarray,
    slot: int,
    entered: bool,
) -> None:
    states[i], scores[i] = to, score
    link = links[i]
    link.previous, link.quiet, link.age, link.said = slot, token.quiet, token.age, token.said
    link.stay, link.entered = token.stay if to == token.state else 0, entered


@kernel_in_place
def _cutoff(scores: np.ndarray, best: float, beam: float, max_active: int) -> float:
    """The beam's edge, narrowed until no more than `max_active` scores are within it."""
    cutoff = best - beam
    if len(scores) > max_active:
        for _ in range(100):  # ties could outnumber `max_active` at any width
            within = 0
            for score in scores:
                within += score >= cutoff
            if within <= max_active:
                break
            cutoff = best - 0.9 * min(best - cutoff, 1e3)
    return cutoff


@kernel
def _trace_back(
    history: np.ndarray, last_frame: int, slot: int, frames: int, word: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The slots, the states, and [words, 3]: each word, its first frame and its end."""
    slots, states = np.empty(frames, np.int32), np.empty(frames, np.int32)
    spans, first, end = np.empty((frames, 3), np.int32), frames, frames
    for t in range(frames - 1, -1, -1):
        token = history[(last_frame - (frames - 1 - t)) % len(history), slot]
        slots[t], states[t] = slot, token.state
        if token.entered or t == 0:
            if word[token.state] != NO_WORD:
                first -= 1
                spans[first, 0], spans[first, 1], spans[first, 2] = word[token.state], t, end
            end = t
        slot = token.previous
    return slots, states, spans[first:]


@kernel
def _endings(
    tokens: np.ndarray,
    first_arc: np.ndarray,
    target: np.ndarray,
    log_weight: np.ndarray,
    final_weight: np.ndarray,
) -> np.ndarray:
    first_node, endings = len(first_arc) - 1 - len(final_weight), np.full(len(tokens), -np.inf)
    for slot in range(len(tokens)):
        token = tokens[slot]
        for arc in range(first_arc[token.state], first_arc[token.state + 1]):
            if target[arc] >= first_node:
                endings[slot] = (
                    token.score + log_weight[arc] + final_weight[target[arc] - first_node]
                )
    return endings


@kernel
def _joins(
    history: np.ndarray,
    kept: np.ndarray,
    last_frame: int,
    slots: np.ndarray,
    first_arc: np.ndarray,
    target: np.ndarray,
    log_weight: np.ndarray,
    first_node: int,
) -> np.ndarray:
    """[n, 3]: for each token that could have led into a word or pause of the path, how many
    frames back it is, its slot, and how far behind it would have been.
    """
    found = [(0.0, 0.0, 0.0) for _ in range(0)]
    for t in range(1, len(slots)):
        back = len(slots) - t
        entry = history[(last_frame - back + 1) % len(history), slots[t]]
        if not entry.entered:
            continue
        row = (last_frame - back) % len(history)
        scores = np.full(kept[row], -np.inf)
        for slot in range(kept[row]):
            token = history[row, slot]
            for arc in range(first_arc[token.state], first_arc[token.state + 1]):
                node = target[arc]
                for onward in range(first_arc[node], first_arc[node + (node >= first_node)]):
                    if target[onward] == entry.state:
                        scores[slot] = token.score + log_weight[arc] + log_weight[onward]
        for rival in np.nonzero(scores > -np.inf)[0]:
            found.append((float(back), float(rival), scores[slots[t - 1]] - scores[rival]))
    table = np.empty((len(found), 3))
    for n in range(len(found)):
        table[n, 0], table[n, 1], table[n, 2] = found[n]
    return table

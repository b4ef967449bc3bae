"""Frame-synchronous, beam-pruned Viterbi search with a bounded history.

A frame takes two steps. The caller adds that frame's scores to `scores[:count]`, one for each of
`states[:count]`; then `advance` prunes them, records the survivors and lists the next frame's.
"""

from dataclasses import dataclass

import numpy as np

from rtavsr.decoding.search.graph import NO_WORD, Graph, Phase
from rtavsr.jit import kernel

MAX_ACTIVE = 4096  # whatever is asked for
CLEAR_LEAD = 40.0  # nats; a word's lead over its rival is counted up to this
# Nats a frame. Some steady noise will always fit one state of some word better than silence.
OVERSTAY = 10.0

# A token is the best path into one state at one frame.
TOKEN = np.dtype(
    [
        ("state", np.int32),
        ("previous", np.int16),  # its slot in the frame before
        ("quiet", np.int16),  # frames since the path was last in speech
        ("age", np.int16),  # frames since it was last idle
        ("stay", np.int16),  # frames that it has spent in this state
        ("lead", np.float32),  # just past a node: that of the word which ended there; else NaN
    ]
)
_IDLE = int(Phase.IDLE)
_NO_SLOT = -1
_MOST_FRAMES = 30_000  # that a token can count


@dataclass(frozen=True)
class Path:
    """The last frames of one path, oldest first."""

    states: np.ndarray  # [frames]
    leads: np.ndarray  # [frames]; a number marks the first frame of a word or a pause


class Search:
    def __init__(
        self,
        graph: Graph,
        log_moves: np.ndarray,
        memory_frames: int,
        longest_stay: int = _MOST_FRAMES,
    ) -> None:
        """A path that stays in one state of a word for over `longest_stay` frames is penalised."""
        self.graph, self._longest_stay = graph, longest_stay
        self._arcs = graph.first_arc, graph.target, graph.log_weights(log_moves)
        size = len(graph.first_arc) - 1  # states and nodes
        width = min(graph.state_count, MAX_ACTIVE)
        self._history = np.zeros((memory_frames, width), TOKEN)
        self._kept_scores = np.zeros(width, np.float32)
        self._links = np.zeros(size, TOKEN)  # how each listed state or node was reached
        self._place = np.full(size, _NO_SLOT, np.int32)  # where it is in the list
        self.states = np.zeros(size, np.int32)
        self.scores = np.zeros(size, np.float32)
        self.restart()

    def restart(self) -> None:
        """Forget all paths, and begin again at the grammar's start."""
        first_arc, target, log_weight = self._arcs
        start = self.graph.state_count
        arcs = slice(first_arc[start], first_arc[start + 1])
        self.count = arcs.stop - arcs.start
        self.states[: self.count], self.scores[: self.count] = target[arcs], log_weight[arcs]
        self._links[: self.count] = (0, _NO_SLOT, 0, 0, 0, CLEAR_LEAD)
        self.frames = self.kept = self.best = 0
        self.total = 0.0  # the best path's score; all others are kept relative to it

    def advance(self, beam: float, max_active: int) -> tuple[int, int, int]:
        """Close this frame. Return the best token's phase, quiet frames and age."""
        self.count, self.kept, self.best, gain, phase, quiet, age = _advance(
            self.states,
            self.scores,
            self._links,
            self.count,
            self._place,
            self._history,
            self.frames % len(self._history),
            self._kept_scores,
            beam,
            max_active,
            self._longest_stay,
            self.graph.phase,
            self.graph.word,
            *self._arcs,
        )
        self.frames += 1
        self.total += gain
        return phase, quiet, age

    def path(self, slot: int, frames: int) -> Path:
        """Up to the last `frames` frames of the path that ends in `slot`."""
        frames = min(frames, self.frames, len(self._history))
        return Path(*_trace_back(self._history, self.frames - 1, slot, frames))

    def age(self, slot: int) -> int:
        return int(self._survivors["age"][slot])

    def best_sentence(self) -> tuple[int, float] | None:
        """The best token that could end a sentence now: its slot, and how far behind it is."""
        states, scores = self._survivors["state"], self._kept_scores[: self.kept]
        slot, score = _best_ending(states.copy(), scores, *self._arcs, self.graph.final_weight)
        return None if slot == _NO_SLOT else (slot, -score)

    def lead_over(self, *phases: Phase) -> float:
        """How far the best token is ahead of the best one in any of `phases`."""
        among = np.zeros(len(Phase), bool)
        among[list(phases)] = True
        rivals = among[self.graph.phase[self._survivors["state"]]]
        return -float(self._kept_scores[: self.kept].max(initial=-np.inf, where=rivals))

    @property
    def _survivors(self) -> np.ndarray:
        return self._history[(self.frames - 1) % len(self._history), : self.kept]


@kernel
def _advance(
    states: np.ndarray,
    scores: np.ndarray,
    links: np.ndarray,
    count: int,
    place: np.ndarray,
    history: np.ndarray,
    row: int,
    kept_scores: np.ndarray,
    beam: float,
    max_active: int,
    longest_stay: int,
    phase: np.ndarray,
    word: np.ndarray,
    first_arc: np.ndarray,
    target: np.ndarray,
    log_weight: np.ndarray,
) -> tuple[int, int, int, float, int, int, int]:
    tokens = history[row]
    best_score = scores[:count].max()
    cutoff = _cutoff(scores[:count], best_score, beam, min(max_active, len(tokens)))
    kept = best = 0
    for i in range(count):
        if scores[i] >= cutoff and kept < len(tokens):
            token, link, state = tokens[kept], links[i], states[i]
            token.state, token.previous, token.lead = state, link.previous, link.lead
            token.quiet = min(link.quiet + 1, _MOST_FRAMES) if phase[state] >= _IDLE else 0
            token.age = 0 if phase[state] == _IDLE else min(link.age + 1, _MOST_FRAMES)
            token.stay = min(link.stay + 1, _MOST_FRAMES)
            kept_scores[kept] = scores[i] - best_score
            if scores[i] == best_score:
                best = kept
            kept += 1

    # States are listed from the front of the arrays and nodes from the back.
    count, nodes_from = 0, len(states)
    top_word, top, runner_up = NO_WORD, -np.inf, -np.inf  # among the words that end in this frame
    for slot in range(kept):
        state = tokens[slot].state
        for arc in range(first_arc[state], first_arc[state + 1]):
            to, score = target[arc], kept_scores[slot] + log_weight[arc]
            if to == state and word[state] != NO_WORD and tokens[slot].stay >= longest_stay:
                score -= OVERSTAY
            if to >= len(word) and word[state] != NO_WORD:
                if word[state] != top_word:
                    runner_up = max(runner_up, min(top, score))
                if score > top:
                    top_word, top = word[state], score
            if place[to] == _NO_SLOT:
                if to < len(word):
                    place[to], count = count, count + 1
                else:
                    place[to] = nodes_from = nodes_from - 1
            elif score <= scores[place[to]]:
                continue
            _link(states, scores, links, place[to], to, score, tokens[slot], slot, np.nan)

    for i in range(nodes_from, len(states)):
        node, slot = states[i], links[i].previous
        place[node] = _NO_SLOT
        rival = runner_up if word[tokens[slot].state] == top_word else top
        lead = min(scores[i] - rival, CLEAR_LEAD)
        for arc in range(first_arc[node], first_arc[node + 1]):
            to, score = target[arc], scores[i] + log_weight[arc]
            if score < -beam:
                continue
            if place[to] == _NO_SLOT:
                place[to], count = count, count + 1
            elif score <= scores[place[to]]:
                continue
            _link(states, scores, links, place[to], to, score, tokens[slot], slot, lead)
    for i in range(count):
        place[states[i]] = _NO_SLOT
    leader = tokens[best]
    return count, kept, best, best_score, phase[leader.state], leader.quiet, leader.age


@kernel
def _link(
    states: np.ndarray,
    scores: np.ndarray,
    links: np.ndarray,
    i: int,
    to: int,
    score: float,
    token: np.recarray,
    slot: int,
    lead: float,
) -> None:
    states[i], scores[i] = to, score
    link = links[i]
    link.previous, link.quiet, link.age, link.lead = slot, token.quiet, token.age, lead
    link.stay = token.stay if to == token.state else 0


@kernel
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
    history: np.ndarray, last_frame: int, slot: int, frames: int
) -> tuple[np.ndarray, np.ndarray]:
    states, leads = np.empty(frames, np.int32), np.empty(frames, np.float32)
    for back in range(frames):
        token = history[(last_frame - back) % len(history), slot]
        states[frames - 1 - back], leads[frames - 1 - back] = token.state, token.lead
        slot = token.previous
    return states, leads


@kernel
def _best_ending(
    states: np.ndarray,
    scores: np.ndarray,
    first_arc: np.ndarray,
    target: np.ndarray,
    log_weight: np.ndarray,
    final_weight: np.ndarray,
) -> tuple[int, float]:
    first_node = len(first_arc) - 1 - len(final_weight)
    best_slot, best = _NO_SLOT, -np.inf
    for slot in range(len(states)):
        for arc in range(first_arc[states[slot]], first_arc[states[slot] + 1]):
            if target[arc] >= first_node:
                score = scores[slot] + log_weight[arc] + final_weight[target[arc] - first_node]
                if score > best:
                    best_slot, best = slot, score
    return best_slot, best

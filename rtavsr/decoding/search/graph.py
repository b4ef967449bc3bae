"""A grammar and a topology, compiled into the one graph that search and training walk.

Its states each name an audio and a visual mixture and take one frame. The grammar's nodes follow
them in the numbering; they take no time, and only join word ends to word starts.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from rtavsr.decoding.grammar import Grammar
from rtavsr.errors import RtavsrError
from rtavsr.model.topology import OTHER_SPEECH, SILENCE, Topology, joint_states, move_targets

MAX_STATES = 2_000_000
PAUSE_LOG_WEIGHT = math.log(0.1)
# What a path pays to leave the grammar, before its first word and after.
OTHER_SPEECH_LOG_WEIGHT, BREAK_OFF_LOG_WEIGHT = -8.0, -28.0
# Other speech must pause for this long before a command, or one could be picked out of its middle.
PAUSE_BEFORE_COMMAND_SECONDS = 0.2
NO_MOVE = NO_WORD = -1


class Phase(IntEnum):
    """What it means for a path to be in a state."""

    WORD = 0
    OTHER_SPEECH = 1
    # The rest are silences.
    IDLE = 2  # nothing is under way
    OTHER_PAUSE = 3  # within other speech
    INCOMPLETE = 4  # the grammar needs more words
    EXTENDABLE = 5  # a command that may go on
    COMPLETE = 6  # a command that cannot


@dataclass(frozen=True)
class Graph:
    words: tuple[str, ...]
    mixture: np.ndarray  # [2, states] int32: each state's audio and visual mixture
    word: np.ndarray  # [states] int32: an index into `words`, or NO_WORD
    phase: np.ndarray  # [states] int32
    first_arc: np.ndarray  # [states + nodes + 1] int32: arcs are sorted by their source
    target: np.ndarray  # [arcs] int32
    grammar_weight: np.ndarray  # [arcs] float32, log
    move: np.ndarray  # [arcs] int32: an index into the flattened `log_moves`, or NO_MOVE
    final_weight: np.ndarray  # [nodes] float32, log: -inf where a sentence cannot end

    @property
    def state_count(self) -> int:
        """Also the number of the start node."""
        return len(self.word)

    def log_weights(self, log_moves: np.ndarray) -> np.ndarray:
        moves = np.where(self.move == NO_MOVE, 0, log_moves.ravel()[self.move])
        return (self.grammar_weight + moves).astype(np.float32)


def search_graph(grammar: Grammar, topology: Topology, frame_seconds: float) -> Graph:
    """The grammar's sentences, and a way round them for any other speech."""
    grammar.require_words(topology.lexicon)
    builder = _Builder(topology, grammar.node_count, grammar.finals)
    for arc in (arc for arc in grammar.arcs if arc.word in grammar.words):  # not <GARBAGE>
        builder.add_word(arc.source, arc.target, arc.word, arc.log_weight)
    builder.add_pauses()
    builder.add_other_speech(round(PAUSE_BEFORE_COMMAND_SECONDS / frame_seconds))
    return builder.build()


def transcript_graph(words: Sequence[str], topology: Topology) -> Graph:
    """Just these words, with optional pauses."""
    builder = _Builder(topology, len(words) + 1, {len(words): 0.0})
    for position, word in enumerate(words):
        builder.add_word(position, position + 1, word, 0.0)
    builder.add_pauses()
    return builder.build()


class _Builder:
    """Until `build` knows how many states there are, node n goes by the number ~n."""

    def __init__(self, topology: Topology, node_count: int, finals: dict[int, float]) -> None:
        self.topology, self.node_count, self.finals = topology, node_count, finals
        self.words: dict[str, int] = {}
        self.open_nodes: set[int] = set()  # those that a word leaves
        self.states: list[tuple[int, int, int, int]] = []  # audio, video, word, phase
        self.arcs: list[tuple[int, int, float, int]] = []  # source, target, log weight, move

    def add_word(self, source: int, target: int, word: str, log_weight: float) -> None:
        self.open_nodes.add(source)
        self.arcs.append((~source, len(self.states), log_weight, NO_MOVE))
        *units, last = self.topology.lexicon[word]
        number = self.words.setdefault(word, len(self.words))
        for unit in units:
            self._add_unit(unit, number, Phase.WORD, None)
        self._add_unit(last, number, Phase.WORD, ~target)
        if len(self.states) > MAX_STATES:
            raise RtavsrError(f"the grammar is too large: it needs over {MAX_STATES:,} states")

    def add_pauses(self) -> None:
        for node in range(self.node_count):
            if node in self.finals:
                phase = Phase.EXTENDABLE if node in self.open_nodes else Phase.COMPLETE
            else:
                phase = Phase.INCOMPLETE if node else Phase.IDLE
            self.arcs.append((~node, len(self.states), PAUSE_LOG_WEIGHT, NO_MOVE))
            self._add_unit(SILENCE, NO_WORD, phase, ~node)

    def add_other_speech(self, pause_frames: int) -> None:
        speech = len(self.states)
        for node in range(self.node_count):
            log_weight = BREAK_OFF_LOG_WEIGHT if node else OTHER_SPEECH_LOG_WEIGHT
            self.arcs.append((~node, speech, log_weight, NO_MOVE))
        self._add_unit(OTHER_SPEECH, NO_WORD, Phase.OTHER_SPEECH, None)
        for _ in range(pause_frames):
            pause = len(self.states)
            self.states.append((SILENCE, SILENCE, NO_WORD, Phase.OTHER_PAUSE))
            self.arcs += [(pause, pause + 1, 0.0, NO_MOVE), (pause, speech, 0.0, NO_MOVE)]
        idle = next(n for n, state in enumerate(self.states) if state[3] == Phase.IDLE)
        self.arcs[-2] = (len(self.states) - 1, idle, 0.0, NO_MOVE)

    def _add_unit(self, unit: int, word: int, phase: Phase, exit_to: int | None) -> None:
        """With no `exit_to`, the unit leads to whichever state is added next."""
        topology, base = self.topology, len(self.states)
        shape = int(topology.lengths[unit]), topology.asynchrony
        first, row = int(topology.first_state[unit]), int(topology.first_joint_state[unit])
        self.states += [(first + i, first + j, word, phase) for i, j in joint_states(*shape)]
        targets = move_targets(*shape)
        possible = (targets >= 0) & (topology.log_moves[row : row + len(targets)] > -np.inf)
        ends = [*range(base, len(self.states)), len(self.states) if exit_to is None else exit_to]
        for index, target in zip(
            np.flatnonzero(possible).tolist(), targets[possible].tolist(), strict=True
        ):
            self.arcs.append((base + index // 4, ends[target], 0.0, 4 * row + index))

    def build(self) -> Graph:
        audio, video, word, phase = np.array(self.states, np.int32).T.copy()
        source, target, log_weight, move = np.array(self.arcs).T
        source, target = (np.where(n < 0, len(word) - 1 - n, n) for n in (source, target))
        order = np.argsort(source, kind="stable")
        first_arc = np.searchsorted(source[order], np.arange(len(word) + self.node_count + 1))
        finals = [self.finals.get(node, -np.inf) for node in range(self.node_count)]
        return Graph(
            words=tuple(self.words),
            mixture=np.stack([audio, video]),
            word=word,
            phase=phase,
            first_arc=first_arc.astype(np.int32),
            target=target[order].astype(np.int32),
            grammar_weight=log_weight[order].astype(np.float32),
            move=move[order].astype(np.int32),
            final_weight=np.array(finals, np.float32),
        )

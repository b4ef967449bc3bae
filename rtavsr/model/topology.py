"""The states of each unit, and how the two streams may move through them.

A unit is a word, or a phone. Its audio and visual chains have the same length, and a joint state
is a position in each. The chains start and end together, and between may drift `asynchrony`
states apart. Every fusion model is such a table of joint moves; they differ in how training ties
its entries. The AV-HMM ("hmm") has no asynchrony, and one mixture for both streams' features.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

# The first two units have one state each, so these are also the numbers of their mixtures.
SILENCE, OTHER_SPEECH = 0, 1
FILLER_UNITS = ("<silence>", "<other speech>")

STAY, AUDIO_MOVES, VIDEO_MOVES, BOTH_MOVE = range(4)  # from the last state, BOTH_MOVE leaves
MOVES = ((0, 0), (1, 0), (0, 1), (1, 1))


@cache
def joint_states(length: int, asynchrony: int) -> tuple[tuple[int, int], ...]:
    """The (audio, video) positions within a unit, from its first state to its last."""
    return tuple((i, j) for i in range(length) for j in range(length) if abs(i - j) <= asynchrony)


@cache
def move_targets(length: int, asynchrony: int) -> np.ndarray:
    """[joint states, 4]: where each move leads; -1 if nowhere, and len(states) if out."""
    states = joint_states(length, asynchrony)
    index = {state: n for n, state in enumerate([*states, (length, length)])}
    return np.array([[index.get((i + a, j + v), -1) for a, v in MOVES] for i, j in states])


@dataclass(frozen=True)
class Topology:
    fusion: str  # chmm, phmm, ihmm or hmm
    asynchrony: int
    units: tuple[str, ...]  # FILLER_UNITS come first
    lengths: np.ndarray  # [units] int64: states in each chain
    lexicon: dict[str, list[int]]  # each word's units
    log_moves: np.ndarray  # [joint states of all units, 4] float32; -inf where there is no move

    @cached_property
    def first_state(self) -> np.ndarray:
        """[units + 1]: where each unit's states start among a stream's mixtures."""
        return np.concatenate([[0], np.cumsum(self.lengths)])

    @cached_property
    def first_joint_state(self) -> np.ndarray:
        """[units + 1]: where each unit's rows start in `log_moves`."""
        sizes = [len(joint_states(int(length), self.asynchrony)) for length in self.lengths]
        return np.concatenate([[0], np.cumsum(sizes)])

    @property
    def state_count(self) -> int:
        return int(self.first_state[-1])

    def chain(self, word: str) -> np.ndarray:
        """The states that either stream passes through in `word`."""
        first = self.first_state
        return np.concatenate([np.arange(first[u], first[u + 1]) for u in self.lexicon[word]])

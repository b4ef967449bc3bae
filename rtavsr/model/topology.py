"""The states of each unit, and how the two streams may move through them.

A unit is a word, or a phone. Its audio and visual chains have the same length, and a joint state
is a position in each. The chains start and end together, and between may drift `asynchrony`
states apart. Every fusion model is such a table of joint moves; they differ in how training ties
its entries. The AV-HMM ("hmm") has no asynchrony, and one mixture for both streams' features.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

from rtavsr.model.phones import PhoneSet

# The first two units have one state each, so these are also the numbers of their mixtures.
SILENCE, OTHER_SPEECH = 0, 1
NO_MIXTURE = -1  # the lips of a word that has no model of them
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


@dataclass(frozen=True, eq=False)
class Topology:
    fusion: str  # chmm, phmm, ihmm or hmm
    asynchrony: int
    units: tuple[str, ...]  # FILLER_UNITS come first
    lengths: np.ndarray  # [units] int64: states in each chain
    lexicon: dict[str, list[int]]  # each word's units
    log_moves: np.ndarray  # [joint states of all units, 4] float32; -inf where there is no move
    # [2, states] int32: each state's audio and visual mixture. None if they are numbered alike.
    mixtures: np.ndarray | None = None
    phones: PhoneSet | None = None  # to spell any other word with
    lip_words: dict[str, list[int]] = field(default_factory=dict)  # spelled words' visual mixtures

    @cached_property
    def first_state(self) -> np.ndarray:
        """[units + 1]: where each unit's states start."""
        return np.concatenate([[0], np.cumsum(self.lengths)])

    @cached_property
    def first_joint_state(self) -> np.ndarray:
        """[units + 1]: where each unit's rows start in `log_moves`."""
        sizes = [len(joint_states(int(length), self.asynchrony)) for length in self.lengths]
        return np.concatenate([[0], np.cumsum(sizes)])

    @property
    def state_count(self) -> int:
        return int(self.first_state[-1])

    @cached_property
    def mixture_of_state(self) -> np.ndarray:
        """[2, states]."""
        alike = np.tile(np.arange(self.state_count, dtype=np.int32), (2, 1))
        return alike if self.mixtures is None else self.mixtures

    def spelled(self, word: str, phones: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """One way to say `word`: its [2, states] mixtures, and each state's chance of staying."""
        assert self.phones
        halves, lips = self.phones.halves(phones), np.array(self.lip_words.get(word, [NO_MIXTURE]))
        stretched = lips[(2 * np.arange(len(halves)) + 1) * len(lips) // (2 * len(halves))]
        return np.array([self.phones.mixtures.flat[halves], stretched]), self.phones.stays.flat[
            halves
        ]

    def chain(self, word: str) -> np.ndarray:
        """The states that either stream passes through in `word`."""
        first = self.first_state
        return np.concatenate([np.arange(first[u], first[u + 1]) for u in self.lexicon[word]])

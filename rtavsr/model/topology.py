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


def stretched(chain: np.ndarray, length: int) -> np.ndarray:
    """Evenly, over so many places."""
    return chain[(2 * np.arange(length) + 1) * len(chain) // (2 * length)]


@dataclass(frozen=True, eq=False)
class Visemes:
    """Their states are numbered on from the words' own; see `model.lip_reading`."""

    first: int  # the number of their silence
    of_sound: np.ndarray  # [audio mixtures] int32: the state that goes with each, less `first`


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
    visemes: Visemes | None = None  # the lips of every other spelled word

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
        halves = self.phones.halves(phones)
        voice = self.phones.mixtures.flat[halves]
        return np.array([voice, self.lips_of(word, voice)]), self.phones.stays.flat[halves]

    def lips_of(self, word: str, voice: np.ndarray) -> np.ndarray:
        """The lips' states for a chain of audio mixtures that says `word`."""
        own = self.lip_words.get(word)
        return stretched(np.array(own), len(voice)) if own else self.visemes_of(voice)

    def visemes_of(self, voice: np.ndarray) -> np.ndarray:
        """The lips' states for these audio mixtures."""
        if self.visemes is None:
            return np.full(len(voice), NO_MIXTURE)
        return self.visemes.first + self.visemes.of_sound[voice]

    def lip_states(self, voice: np.ndarray, lips: np.ndarray) -> np.ndarray:
        """[2 families, frames], for frames in these mixtures; NO_MIXTURE where a word has none."""
        assert self.visemes
        own = np.where(lips < self.visemes.first, lips, NO_MIXTURE)
        return np.array([own, self.visemes_of(voice)])

    def chain(self, word: str) -> np.ndarray:
        """The states that either stream passes through in `word`."""
        first = self.first_state
        return np.concatenate([np.arange(first[u], first[u + 1]) for u in self.lexicon[word]])

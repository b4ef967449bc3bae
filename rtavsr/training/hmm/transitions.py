"""How each fusion model ties the probabilities of joint moves, and their re-estimation.

A move is the outcome of one or two independent choices:

- coupled (chmm): each stream chooses whether to advance, knowing where both are;
- independent (ihmm): each stream chooses knowing only its own position;
- product (phmm): one choice among all joint moves;
- concatenated (hmm): the streams move as one.

A stream that is as far ahead as it may be must wait, and both leave a unit together.
"""

from collections.abc import Hashable, Iterator

import numpy as np
from scipy.special import digamma, gammaln

from rtavsr.model.topology import (
    BOTH_MOVE,
    FILLER_UNITS,
    MOVES,
    OTHER_SPEECH,
    STAY,
    Topology,
    joint_states,
    move_targets,
)

Outcome = tuple[Hashable, int]  # a choice, and the option taken
OTHER_SPEECH_STAYS = 0.95  # no transcript holds it, so this is not learned


def new_topology(
    units: list[str],
    lengths: list[int],
    lexicon: dict[str, list[str]],
    fusion: str,
    asynchrony: int,
) -> Topology:
    """With even odds in every choice. `lexicon` spells each word in `units`."""
    names = (*FILLER_UNITS, *units)
    number = {name: n for n, name in enumerate(names)}
    spellings = {word: [number[unit] for unit in spelling] for word, spelling in lexicon.items()}
    asynchrony = 0 if fusion == "hmm" else asynchrony
    shape = fusion, asynchrony, names, np.array([1, 1, *lengths]), spellings
    tying = Tying(Topology(*shape, log_moves=np.empty((0, 4))))
    return Topology(*shape, tying.most_likely(np.zeros(tying.move_count)))


class Tying:
    def __init__(self, topology: Topology) -> None:
        outcomes: dict[Outcome, int] = {}
        pairs = [
            (move, outcomes.setdefault(outcome, len(outcomes)))
            for move, outcome in _outcomes_of_moves(topology)
        ]
        self._moves, self._outcomes = np.array(pairs).T
        choices: dict[Hashable, int] = {}
        self._choice = np.array(
            [choices.setdefault(choice, len(choices)) for choice, _ in outcomes]
        )
        self.move_count = 4 * int(topology.first_joint_state[-1])

    def most_likely(self, move_counts: np.ndarray, pseudo_count: float = 1e-3) -> np.ndarray:
        """`log_moves` from expected counts. The pseudo-count keeps unseen moves possible."""
        counts = self._counts(move_counts) + pseudo_count
        return self._table(np.log(counts / self._totals(counts)))

    def variational(self, move_counts: np.ndarray, prior: float) -> tuple[np.ndarray, float]:
        """Expected `log_moves` under Dirichlet posteriors, and their divergence from the prior."""
        counts = self._counts(move_counts) + prior
        expected = digamma(counts) - digamma(self._totals(counts))
        priors = np.full(len(counts), prior)
        divergence = self._log_beta(priors) - self._log_beta(counts) + (counts - prior) @ expected
        return self._table(expected), float(divergence)

    def _counts(self, move_counts: np.ndarray) -> np.ndarray:
        return np.bincount(self._outcomes, move_counts.ravel()[self._moves])

    def _totals(self, counts: np.ndarray) -> np.ndarray:
        return np.bincount(self._choice, counts)[self._choice]

    def _log_beta(self, counts: np.ndarray) -> float:
        return gammaln(counts).sum() - gammaln(np.bincount(self._choice, counts)).sum()

    def _table(self, log_outcomes: np.ndarray) -> np.ndarray:
        table = np.full((self.move_count // 4, 4), -np.inf)
        table.flat[self._moves] = np.bincount(self._moves, log_outcomes[self._outcomes])[
            self._moves
        ]
        table[OTHER_SPEECH, [STAY, BOTH_MOVE]] = np.log(
            [OTHER_SPEECH_STAYS, 1 - OTHER_SPEECH_STAYS]
        )
        return table.astype(np.float32)


def _outcomes_of_moves(topology: Topology) -> Iterator[tuple[int, Outcome]]:
    """Each possible move, as an index into the flat table, once for each choice that it takes."""
    for unit, length in enumerate(topology.lengths.tolist()):
        targets = move_targets(length, topology.asynchrony)
        for n, position in enumerate(joint_states(length, topology.asynchrony)):
            row = int(topology.first_joint_state[unit]) + n
            free = targets[n, 1:3] >= 0  # whether each stream could advance on its own
            for move in np.flatnonzero(targets[n] >= 0).tolist():
                if topology.fusion == "phmm" or not free.any():
                    yield 4 * row + move, (row, move)
                elif not (MOVES[move] > free).any():
                    for stream in np.flatnonzero(free).tolist():
                        known = (unit, position[stream]) if topology.fusion == "ihmm" else row
                        yield 4 * row + move, ((known, stream), MOVES[move][stream])

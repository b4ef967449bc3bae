"""Every path of a small model, enumerated from its topology alone, without the compiled graph."""

import numpy as np

from rtavsr.model.calibration import Costs
from rtavsr.model.topology import MOVES, SILENCE, joint_states
from rtavsr.training.hmm.transitions import Tying, new_topology


def random_topology(rng, fusion="chmm", asynchrony=1, lengths=(2, 3, 2)):
    words = ["a", "b", "c"][: len(lengths)]
    topology = new_topology(words, list(lengths), {w: [w] for w in words}, fusion, asynchrony)
    tying = Tying(topology)
    topology.log_moves[:] = tying.most_likely(rng.uniform(1, 10, tying.move_count))
    return topology


def sentence_paths(topology, words, frames):
    """Yield (log probability, [(audio state, video state) for each frame])."""

    def between_words(done, left):
        if left == 0:
            if done == len(words):
                yield 0.0, []
            return
        for score, path in within(SILENCE, (0, 0), done, left):
            yield score - Costs.pause, path
        if done < len(words):
            yield from within(topology.lexicon[words[done]][0], (0, 0), done + 1, left)

    def within(unit, position, done, left):
        if left == 0:
            return
        length = int(topology.lengths[unit])
        row = topology.first_joint_state[unit] + joint_states(length, topology.asynchrony).index(
            position
        )
        here = tuple(topology.first_state[unit] + p for p in position)
        for move, log_move in zip(MOVES, topology.log_moves[row].tolist(), strict=True):
            if log_move > -np.inf:
                to = position[0] + move[0], position[1] + move[1]
                rest = (
                    between_words(done, left - 1)
                    if to == (length, length)
                    else within(unit, to, done, left - 1)
                )
                for score, path in rest:
                    yield log_move + score, [here, *path]

    return between_words(0, frames)


def scored(paths, table):
    """`table` is [2, frames, states]. Returns the scores, and the paths as [paths, frames, 2]."""
    priors, states = zip(*paths, strict=True)
    states, frames = np.array(states), np.arange(table.shape[1])
    emitted = table[0, frames, states[..., 0]] + table[1, frames, states[..., 1]]
    return np.array(priors) + emitted.sum(axis=1), states


def state_scores(graph, table):
    return table[0][:, graph.mixture[0]] + table[1][:, graph.mixture[1]]

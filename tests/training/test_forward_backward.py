import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from rtavsr.decoding.search.building import transcript_graph
from rtavsr.decoding.search.graph import NO_MOVE
from rtavsr.training.hmm.forward_backward import forward_backward
from tests.decoding.brute_force import random_topology, scored, sentence_paths, state_scores


@pytest.mark.parametrize("fusion", ["chmm", "phmm", "ihmm"])
@pytest.mark.parametrize("asynchrony", [0, 1, 2])
def test_agrees_with_a_sum_over_all_paths(fusion, asynchrony):
    rng = np.random.default_rng(asynchrony)
    topology = random_topology(rng, fusion, asynchrony)
    table = rng.standard_normal((2, 8, topology.state_count))
    scores, paths = scored(sentence_paths(topology, ("b", "a"), 8), table)

    graph = transcript_graph(("b", "a"), topology)
    posteriors = forward_backward(graph, topology.log_moves, state_scores(graph, table))
    assert posteriors.log_likelihood == pytest.approx(logsumexp(scores), abs=1e-5)
    identity = np.eye(topology.state_count)
    for stream in range(2):
        expected = np.einsum("p,pts->ts", softmax(scores), identity[paths[..., stream]])
        found = posteriors.states @ identity[graph.mixture[stream]]
        np.testing.assert_allclose(found, expected, atol=1e-5)
    assert posteriors.arcs[graph.move != NO_MOVE].sum() == pytest.approx(8, abs=1e-5)


@pytest.mark.parametrize("fusion", ["chmm", "phmm", "ihmm"])
def test_the_moves_from_each_state_sum_to_one(fusion):
    topology = random_topology(np.random.default_rng(0), fusion, 2, lengths=(4, 1, 6))
    np.testing.assert_allclose(np.exp(topology.log_moves).sum(axis=1), 1, atol=1e-6)


def test_too_few_frames_fit_no_path():
    topology = random_topology(np.random.default_rng(0))
    graph = transcript_graph(("b", "a"), topology)
    posteriors = forward_backward(graph, topology.log_moves, np.zeros((4, graph.state_count)))
    assert posteriors.log_likelihood == -np.inf
    assert not posteriors.states.any()

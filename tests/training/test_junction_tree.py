"""The compiled graphs against pgmpy's junction tree, on Reikeras's networks (4.3), unrolled."""

import numpy as np
import pytest
from pgmpy.factors.discrete import DiscreteFactor
from pgmpy.inference import BeliefPropagation
from pgmpy.models import DiscreteMarkovNetwork
from scipy import stats

from rtavsr.model.mixtures import Mixtures
from rtavsr.model.topology import BOTH_MOVE, MOVES, SILENCE, STAY, joint_states, move_targets
from rtavsr.training.hmm.expectation import Corpus, Utterance
from rtavsr.training.hmm.transitions import Tying, new_topology

pytestmark = pytest.mark.filterwarnings("ignore:invalid value")  # pgmpy takes 0 / 0 for 0

STATES, FRAMES, COMPONENTS, SIZES = 3, 6, 2, (2, 3)
FIRST, LAST = np.eye(STATES)[[0, -1]]


def left_to_right(rng, coupled):
    """[own state, other stream's state, next own state], zero where equation 4.3.2 says."""
    own, other, following = np.indices((STATES,) * 3)
    allowed = (following == own) | (following == own + 1)
    if coupled:
        allowed &= (abs(following - other) < 2) | (following == own)
    table = allowed * rng.uniform(0.2, 1, (STATES, STATES if coupled else 1, STATES))
    return table / table.sum(axis=2, keepdims=True)


def random_mixtures(rng, size, log_weights):
    count = len(log_weights)
    arrays = log_weights, rng.normal(size=(count, size)), rng.uniform(0, 0.5, (count, size))
    first = np.arange(0, count + 1, COMPONENTS)
    return Mixtures(first, *map(np.float32, arrays), np.ones(count, np.float32))


def densities(mixtures, x):
    """[the word's states, components], unweighted."""
    gaussians = stats.norm(mixtures.means, np.exp(mixtures.log_deviations))
    return gaussians.pdf(x).prod(axis=1).reshape(-1, COMPONENTS)[2:]


def unrolled(fusion, tables, mixtures, utterance):
    """The network's factors, with the evidence entered; and each stream's chain of states."""
    chains = ["z", "z"] if fusion in ("hmm", "phmm") else ["a", "v"]
    factors = []

    def add(variables, values):
        factors.append(DiscreteFactor(variables, values.shape, values))

    for own, other, table in list(zip(chains, chains[::-1], tables, strict=True))[
        : len(set(chains))
    ]:
        add([f"{own}0"], FIRST)
        add([f"{own}{FRAMES - 1}"], LAST)
        for t in range(1, FRAMES):
            if fusion == "chmm":
                add([f"{own}{t - 1}", f"{other}{t - 1}", f"{own}{t}"], table)
            else:
                add([f"{own}{t - 1}", f"{own}{t}"], table[:, 0])
    for t in range(FRAMES):
        components = ["m", "m"] if fusion == "hmm" else ["ma", "mv"]
        for stream, (chain, component) in enumerate(zip(chains, components, strict=True)):
            variables = [f"{chain}{t}", f"{component}{t}"]
            if stream == 0 or fusion != "hmm":
                add(variables, np.exp(mixtures[stream].log_weights).reshape(-1, COMPONENTS)[2:])
            if utterance.present[stream, t]:
                add(variables, densities(mixtures[stream], utterance.features[stream][t]))
    if fusion == "ihmm":  # pgmpy wants one connected graph
        add(["a0", "v0"], np.ones((STATES, STATES)))
    return factors, chains


def learned_moves(topology, tables):
    """From counts in the network's proportions, which the right tying turns back into it."""
    counts = np.zeros(topology.log_moves.shape)
    targets = move_targets(STATES, topology.asynchrony)
    for n, (i, j) in enumerate(joint_states(STATES, topology.asynchrony)[:-1]):
        for move in np.flatnonzero(targets[n] >= 0):
            audio, video = MOVES[move]
            lips = tables[1][j, i, j + video] if topology.asynchrony else 1
            counts[2 + n, move] = (1 + n) * tables[0][i, j, i + audio] * lips
    log_moves = Tying(topology).most_likely(counts, pseudo_count=1e-12)
    log_moves[-1, [STAY, BOTH_MOVE]] = 0  # the thesis's last state lasts as long as the word
    log_moves[SILENCE] = -np.inf
    return log_moves


@pytest.mark.parametrize(
    ("fusion", "asynchrony"), [("hmm", 0), ("phmm", 0), ("ihmm", STATES - 1), ("chmm", 1)]
)
def test_the_evidence_and_every_posterior_match(fusion, asynchrony):
    rng = np.random.default_rng(0)
    tables = [left_to_right(rng, fusion == "chmm") for _ in SIZES]
    weights = np.log(rng.dirichlet(np.ones(COMPONENTS), (2, 2 + STATES))).reshape(2, -1)
    mixtures = [
        random_mixtures(rng, size, weights[stream * (fusion != "hmm")])
        for stream, size in enumerate(SIZES)
    ]
    present = np.array([[1, 1, 1, 0, 1, 1], [1, 0, 1, 1, 1, 1]], bool)
    features = tuple(np.float32(rng.normal(size=(FRAMES, size))) for size in SIZES)
    utterance = Utterance(("word",), features, present)
    topology = new_topology(["word"], [STATES], {"word": ["word"]}, fusion, asynchrony)
    ours = Corpus([utterance], topology).expect(learned_moves(topology, tables), mixtures)

    factors, chains = unrolled(fusion, tables, mixtures, utterance)
    network = DiscreteMarkovNetwork(
        (a, b) for f in factors for a in f.variables for b in f.variables if a < b
    )
    # pgmpy takes beliefs that are all tiny for calibrated ones.
    peaks = np.array([factor.values.max() for factor in factors])
    network.add_factors(*(factor * (2 / peak) for factor, peak in zip(factors, peaks, strict=True)))
    propagation = BeliefPropagation(network)
    propagation.calibrate()
    beliefs = list(propagation.get_clique_beliefs().values())
    evidence = beliefs[0].values.sum()
    assert ours.log_likelihood == pytest.approx(np.log([evidence, *peaks / 2]).sum(), abs=1e-4)
    for chain, occupancy in zip(chains, ours.occupancies, strict=False):
        posteriors = np.zeros((FRAMES, topology.state_count))
        posteriors[occupancy.frames, occupancy.states] = occupancy.weights
        assert len(np.unique(occupancy.frames)) == FRAMES - (fusion != "hmm")
        for t in np.unique(occupancy.frames):
            belief = next(b for b in beliefs if f"{chain}{t}" in b.variables)
            others = set(belief.variables) - {f"{chain}{t}"}
            marginal = belief.marginalize(list(others), inplace=False).values / evidence
            np.testing.assert_allclose(posteriors[t, 2:], marginal, atol=3e-4)

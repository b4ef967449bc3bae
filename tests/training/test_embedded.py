import numpy as np
import pytest
from scipy import stats

from rtavsr.training.hmm.bootstrap import even_labels
from rtavsr.training.hmm.embedded import Components, Trainer
from rtavsr.training.hmm.expectation import Utterance
from rtavsr.training.hmm.gaussians import Belief, Priors, StateFrames, fit_by_vb, seed_mixture
from rtavsr.training.hmm.transitions import new_topology

WORDS = ["a", "b"]


def trained_on_known_states(fusion):
    """Each state is one Gaussian, and the lips change state a frame before the voice."""
    rng = np.random.default_rng(0)
    topology = new_topology(WORDS, [3, 3], {word: [word] for word in WORDS}, fusion, 1)
    centres = 4 * rng.standard_normal((2, topology.state_count, 3))
    utterances, labels = [], []
    for _ in range(60):
        words = tuple(rng.choice(WORDS, 2))
        paths = [[0] * 4, [0] * 4]
        for word in words:
            lengths = rng.integers(3, 6, 3)
            paths[0] += np.repeat(topology.chain(word), lengths).tolist()
            paths[1] += np.repeat(topology.chain(word), np.add(lengths, [-1, 0, 1])).tolist()
        frames = len(paths[0])
        features = [(centres[s, paths[s]] + rng.standard_normal((frames, 3))) for s in range(2)]
        present = np.array([[True] * frames, [rng.random() < 0.8] * frames])
        utterances.append(
            Utterance(words, tuple(np.float32(features)), present, rng.uniform(0.5, 1))
        )
        labels.append(
            even_labels(words, [(4, frames // 2 + 2), (frames // 2 + 2, frames)], frames, topology)
        )
    trainer = Trainer(utterances, topology)
    trainer.start_from_labels(labels, Components(word=1, silence=4), rng)
    return trainer, centres


@pytest.mark.parametrize("fusion", ["chmm", "phmm", "ihmm"])
def test_neither_the_likelihood_nor_the_bound_ever_falls(fusion):
    trainer, _ = trained_on_known_states(fusion)
    likelihoods = [trainer.em_pass() for _ in range(6)]
    bounds = [trainer.vb_pass(Priors(), rounds=2) for _ in range(8)][1:]
    for objective in (likelihoods, bounds):
        assert np.diff(objective).min() > -1e-6 * abs(objective[0])
        assert objective[-1] > objective[0]


def test_learns_the_states_and_prunes_what_it_does_not_need():
    trainer, centres = trained_on_known_states("chmm")
    for _ in range(6):
        trainer.em_pass()
    for _ in range(10):
        trainer.vb_pass(Priors(), rounds=20)
    for mixtures, truth in zip(trainer.hmm.mixtures, centres, strict=True):
        pruned = mixtures.pruned()
        assert (len(mixtures.of_state(0).means), len(pruned.of_state(0).means)) == (4, 1)
        np.testing.assert_allclose(pruned.means[2:], truth[2:], atol=0.4)
    topology = trainer.hmm.topology
    _, audio_first, lips_first, _ = np.exp(topology.log_moves[topology.first_joint_state[2]])
    assert lips_first > 5 * audio_first


def test_the_bound_of_one_gaussian_is_its_exact_evidence():
    rng = np.random.default_rng(1)
    x = rng.normal(2, 3, (20, 1)).astype(np.float32)
    priors, frames = Priors(means=0.5, variances=4), StateFrames(x, np.ones(20))
    belief = Belief(np.ones(1), np.full((1, 1), 1.0), np.full((1, 1), 2.0))
    fit = fit_by_vb(frames, seed_mixture(frames, 1, np.ones(1), rng), belief, priors, rounds=1)
    gaussian = stats.norm(fit.scoring.means[0], np.exp(fit.scoring.log_deviations[0]))
    bound = (gaussian.logpdf(x) + fit.scoring.log_weights).sum() - fit.divergence
    marginal = stats.multivariate_t(np.ones(20), 2 * (np.eye(20) + 1 / priors.means), df=4)
    assert bound == pytest.approx(marginal.logpdf(x[:, 0]), abs=1e-3)

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from rtavsr.decoding.scoring.likelihoods import log_likelihoods
from rtavsr.model.mixtures import NO_PARENT
from rtavsr.training.buried.design import Burial
from rtavsr.training.buried.learning import bury, in_context, new_contexts
from rtavsr.training.hmm.embedded import Components, Trainer
from rtavsr.training.hmm.expectation import Utterance
from rtavsr.training.hmm.transitions import new_topology

SIZE, FRAMES = 4, 40
SIGNS = {"a": 1, "b": -1}
A, B = 2, 3  # their states


def spoken(word, rng):
    """The words have the same marginals. They differ in the signs of some dependencies."""
    voice, lips = rng.standard_normal((2, FRAMES, SIZE))
    sign, noisy = SIGNS[word], rng.random() < 0.5
    for t in range(2, FRAMES):
        voice[t, 0] = 0.9 * voice[t - 1, 0] + 0.2 * voice[t, 0] + 0.39 * sign * voice[t - 2, 1]
    voice[:, 2] = 0.8 * sign * voice[:, 1] + 0.6 * voice[:, 2]
    voice[:, 3] = (0.4 if noisy else 0.9) * sign * lips[:, 2] + 0.4 * voice[:, 3]
    snrs = np.full(FRAMES, 5.0 if noisy else 35.0)
    return Utterance((word,), tuple(np.float32([voice, lips])), np.ones((2, FRAMES), bool), 1, snrs)


@pytest.fixture(scope="module")
def boot():
    rng = np.random.default_rng(0)
    utterances = [spoken(word, rng) for word in "ab" * 60]
    topology = new_topology(["a", "b"], [1, 1], {"a": ["a"], "b": ["b"]}, "chmm", 0)
    topology.log_moves[0] = -np.inf  # no pauses
    trainer = Trainer(utterances, topology)
    labels = [np.full(FRAMES, topology.chain(u.words[0])[0]) for u in utterances]
    trainer.start_from_labels(labels, Components(1, 1), rng)
    return trainer.hmm, utterances


def buried(boot, passes=2, **settings):
    rng, burial = np.random.default_rng(1), Burial(**settings)
    contexts = new_contexts(boot[1], burial, rng)
    trainer = bury(*boot, contexts, burial, rng)
    likelihoods = [trainer.em_pass(rounds=1) for _ in range(passes)]
    return trainer.hmm.mixtures[0], contexts, likelihoods


@pytest.mark.parametrize(
    ("rule", "parent"),
    [("likelihood", SIZE), ("autoregressive", SIZE), ("posterior", 2 * SIZE + 1)],
)
def test_only_the_posterior_rule_passes_over_what_all_words_share(boot, rule, parent):
    mixtures, _, _ = buried(boot, rule=rule, links=1, past=2, min_information=0)
    assert mixtures.links.parents[[A, B], 0, 0].tolist() == [parent, parent]


def test_the_utility_rule_takes_a_link_that_only_one_word_has(boot):
    rng = np.random.default_rng(2)
    utterances = [
        replace(u, features=tuple(np.float32(rng.standard_normal((2, FRAMES, SIZE)))))
        if u.words == ("b",)
        else u
        for u in boot[1]
    ]
    settings = {"rule": "utility", "same_frame": True, "max_rival_information": 100}
    parents = buried((boot[0], utterances), **settings)[0].links.parents
    assert parents[A, 0, 2] == 1
    assert 1 not in parents[B, :, 2]


def test_links_within_a_frame_point_one_way_and_recover_the_covariance(boot):
    mixtures, _, _ = buried(boot, rule="likelihood", past=0, same_frame=True)
    assert (mixtures.links.parents < np.arange(SIZE)).all()
    assert (mixtures.links.parents[:, :, 0] == NO_PARENT).all()
    own = mixtures.of_state(B)
    assert own.links.slopes[0, 0, 2] == pytest.approx(-0.8, abs=0.05)
    assert np.exp(own.log_deviations[0, 2]) == pytest.approx(0.6, abs=0.05)


def test_the_noise_level_switches_the_slope_of_a_link_from_the_lips(boot):
    mixtures, contexts, _ = buried(boot, rule="likelihood", past=1, side=True, switches=2)
    own = mixtures.of_state(A)
    assert own.links.parents[0, 0, 3] == 2 * SIZE + 2
    np.testing.assert_allclose(sorted(own.links.slopes[:, 0, 3]), [0.4, 0.9], atol=0.05)
    assert contexts[1].side_lags.min() > 0


@pytest.mark.parametrize("rule", ["posterior", "utility", "likelihood", "random"])
def test_em_never_lowers_the_likelihood(boot, rule):
    *_, likelihoods = buried(boot, 5, rule=rule, same_frame=True, side=True, switches=2)
    assert np.diff(likelihoods).min() > -1e-6 * abs(likelihoods[0])
    assert likelihoods[-1] > likelihoods[0]


def test_the_kernel_computes_equation_5_16(boot):
    mixtures, contexts, _ = buried(boot, rule="random", same_frame=True, switches=3)
    z = in_context(boot[1][0], contexts).features[0]
    own = mixtures.of_state(A)
    np.testing.assert_allclose(np.exp(z[:, -3:]).sum(axis=1), 1, atol=1e-5)
    means = own.means + np.einsum("ckd,tkd->tcd", own.links.slopes, z[:, own.links.parents[0]])
    terms = stats.norm(means, np.exp(own.log_deviations)).logpdf(z[:, None, :SIZE]).sum(axis=2)
    expected = logsumexp(terms + own.log_weights + z[:, own.links.gates], axis=1)
    np.testing.assert_allclose(log_likelihoods(mixtures, z, np.array([A]))[:, 0], expected, 1e-4)

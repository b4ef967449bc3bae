import numpy as np
import pytest

from rtavsr.decoding.scoring.likelihoods import log_likelihoods
from rtavsr.training.hmm.embedded import Components, Trainer
from rtavsr.training.hmm.expectation import Utterance
from rtavsr.training.hmm.mmi import Mmi, refine
from rtavsr.training.hmm.transitions import new_topology


def spoken(word, rng):
    """Features that are strongly correlated, which misleads diagonal Gaussians."""
    x = rng.standard_normal((2, 1, 1)) * [2, 2] + rng.standard_normal((2, 4, 2)) * 0.2
    x[..., 0] += word == "b"
    return Utterance((word,), tuple(np.float32(x)), np.ones((2, 4), bool))


def error_rate(mixtures, utterances):
    scores = [log_likelihoods(mixtures, u.features[0], np.array([2, 3])) for u in utterances]
    heard = ["ab"[score.sum(axis=0).argmax()] for score in scores]
    return np.mean([(word,) != u.words for word, u in zip(heard, utterances, strict=True)])


@pytest.mark.parametrize("fusion", ["chmm", "hmm"])
def test_mmi_raises_the_posterior_and_mends_a_wrong_model(fusion):
    rng = np.random.default_rng(0)
    utterances, unseen = ([spoken(word, rng) for word in "ab" * 100] for _ in range(2))
    topology = new_topology(["a", "b"], [1, 1], {"a": ["a"], "b": ["b"]}, fusion, 0)
    topology.log_moves[0] = -np.inf  # no pauses
    trainer = Trainer(utterances, topology)
    labels = [np.full(4, topology.chain(u.words[0])[0]) for u in utterances]
    trainer.start_from_labels(labels, Components(1, 1), rng)
    trainer.em_pass()
    mixtures, objectives = refine(trainer.hmm, utterances, Mmi(passes=10, scale=1.0), rng)
    assert objectives[-1] > objectives[0]
    assert max(objectives) < 0
    assert error_rate(mixtures[0], unseen) < 0.85 * error_rate(trainer.hmm.mixtures[0], unseen)

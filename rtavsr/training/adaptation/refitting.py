"""Mixtures for new states, and moving known ones towards frames whose states are known."""

from dataclasses import replace

import numpy as np

from rtavsr.model.mixtures import Mixtures, join_mixtures
from rtavsr.model.topology import OTHER_SPEECH
from rtavsr.training.hmm.expectation import Occupancy
from rtavsr.training.hmm.gaussians import Belief, Priors, StateFrames, fit_by_vb

# How many frames the base is worth.
PRIORS = Priors(weights=8.0, means=6.0, variances=150.0)
ROUNDS = 4


def with_new_mixtures(
    mixtures: Mixtures, count: int, features: np.ndarray, labels: np.ndarray, components: int
) -> Mixtures:
    """`count` in all. The new have Gaussians of unit width, spread over their frames by energy."""
    parts, whole = [mixtures], ~np.isnan(features).any(axis=1)
    features, labels = features[whole], labels[whole]
    for mixture in range(mixtures.state_count, count):
        own = features[labels == mixture] if (labels == mixture).any() else features
        groups = np.array_split(own[np.argsort((own**2).sum(axis=1))], min(components, len(own)))
        means, size = np.array([group.mean(axis=0) for group in groups]), len(groups)
        log_weights = np.full(size, -np.log(size))
        parts.append(Mixtures(np.array([0, size]), log_weights, means, 0 * means, np.ones(size)))
    return join_mixtures(parts)


def refitted(
    mixtures: Mixtures,
    features: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    strength: float,
) -> Mixtures:
    """By variational Bayes, with `mixtures` as the prior. Less `strength` keeps nearer to them."""
    priors = Priors(means=PRIORS.means / strength, variances=PRIORS.variances / strength)
    shares = Occupancy(np.arange(len(labels)), labels, weights).by_state(mixtures.state_count)
    parts = [mixtures.of_state(mixture) for mixture in range(mixtures.state_count)]
    for mixture, (frames, own_weights) in enumerate(shares):
        if mixture != OTHER_SPEECH and len(frames):
            old = parts[mixture]
            counts = PRIORS.weights / strength * np.exp(old.log_weights) + 1e-3
            belief = Belief(counts, old.means, np.exp(2 * old.log_deviations))
            own = StateFrames(features[frames], own_weights)
            new = fit_by_vb(own, old, belief, priors, ROUNDS).estimate
            # The base's counts still stand behind each Gaussian, and keep it from being pruned.
            parts[mixture] = replace(new, counts=old.counts + new.counts)
    return join_mixtures(parts)

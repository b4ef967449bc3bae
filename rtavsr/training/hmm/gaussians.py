"""Fitting one state's mixture to weighted frames, by EM or by variational Bayes.

The variational updates are those of Reikeras 3.6.3 for diagonal covariances: a Dirichlet over the
weights, and a Normal-Gamma over each component's mean and precision in each dimension.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, gammaln

from rtavsr.model.mixtures import Mixtures

TINY_COUNT = 1e-6


@dataclass(frozen=True)
class Priors:
    """How many frames' worth of belief each prior holds."""

    weights: float = 1e-3  # for each component; far below 1, it empties those that are not needed
    means: float = 0.1
    variances: float = 10.0
    moves: float = 1.0


@dataclass(frozen=True)
class Belief:
    """What is expected of a state's components before its frames are seen."""

    weight_counts: np.ndarray  # [components]
    means: np.ndarray  # [components or 1, size]
    variances: np.ndarray  # [components or 1, size]


@dataclass(frozen=True)
class MixtureFit:
    estimate: Mixtures
    scoring: Mixtures  # for the next E step: under VB it gives the expected log-likelihood
    divergence: float = 0.0  # of the posterior from the prior


class Statistics(NamedTuple):
    counts: np.ndarray  # [components]
    observed: np.ndarray  # [components, size]: the counts, less each feature's gaps
    means: np.ndarray
    squares: np.ndarray  # summed, about those means


class StateFrames:
    """One state's share of the training frames. NaN marks a feature that was not observed."""

    def __init__(self, features: np.ndarray, weights: np.ndarray) -> None:
        self.features, self.weights = features, weights.astype(np.float32)
        gaps = np.isnan(features)
        self._gaps = gaps.astype(np.float32) if gaps.any() else None

    @cached_property
    def filled(self) -> np.ndarray:
        """The features, with the mean of the others in each gap."""
        if self._gaps is None:
            return self.features
        means = np.nansum(self.features, axis=0) / np.maximum((1 - self._gaps).sum(axis=0), 1)
        return np.where(self._gaps, means, self.features)

    @cached_property
    def _centred(self) -> tuple[np.ndarray, np.ndarray]:
        """Moments are taken about the middle of the data, where float32 is precise enough."""
        centre = self.filled.mean(axis=0) if len(self.filled) else self.filled.sum(axis=0)
        centred = self.filled - centre
        return centre, np.hstack([centred, centred**2])

    def statistics(self, mixture: Mixtures) -> Statistics:
        centre, powers = self._centred
        _, peaks, shapes = mixture.packed
        means, gains = shapes[:, 0] - centre, shapes[:, 1] ** 2
        scores = np.hstack([2 * means * gains, -gains]) @ powers.T  # [components, frames]
        scores += (peaks - (means**2 * gains).sum(axis=1))[:, None]
        if self._gaps is not None:  # give back what the filled features cost
            scores += (means**2 * gains - np.log(gains / np.pi) / 2) @ self._gaps.T
        shares = self.share_out(scores)
        counts = shares.sum(axis=1, dtype=np.float64)
        observed = counts[:, None] if self._gaps is None else shares @ (1 - self._gaps)
        sums, squares = np.hsplit((shares @ powers).astype(np.float64), 2)
        offsets = sums / np.maximum(observed, TINY_COUNT)
        observed = np.broadcast_to(observed, sums.shape).astype(np.float64)
        return Statistics(
            counts, observed, offsets + centre, np.maximum(squares - offsets * sums, 0)
        )

    def share_out(self, scores: np.ndarray) -> np.ndarray:
        """Each frame's weight among the components, from [components, frames] log densities."""
        shares = np.exp(np.maximum(scores - scores.max(axis=0), -50))  # denormals are slow
        shares *= self.weights / shares.sum(axis=0)
        return shares


def seed_mixture(
    frames: StateFrames, components: int, variances: np.ndarray, rng: np.random.Generator
) -> Mixtures:
    """Components near randomly chosen frames, drawn halfway to the mean of them all."""
    features = frames.filled if len(frames.features) else np.zeros((1, len(variances)))
    count = min(components, len(features))
    means = (features[rng.choice(len(features), count, replace=False)] + features.mean(axis=0)) / 2
    return _mixture(np.ones(count), means, np.tile(variances, (count, 1)), np.zeros(count))


def fit_by_em(
    frames: StateFrames, mixture: Mixtures, variance_floor: np.ndarray, rounds: int
) -> MixtureFit:
    for _ in range(rounds):
        counts, observed, means, squares = frames.statistics(mixture)
        used = observed > TINY_COUNT
        variances = np.maximum(squares / np.maximum(observed, TINY_COUNT), variance_floor)
        mixture = _mixture(
            np.maximum(counts, TINY_COUNT),
            np.where(used, means, mixture.means),
            np.where(used, variances, np.exp(2 * mixture.log_deviations)),
            counts,
        )
    return MixtureFit(mixture, mixture)


def fit_by_vb(
    frames: StateFrames, scoring: Mixtures, belief: Belief, priors: Priors, rounds: int
) -> MixtureFit:
    prior_shape = priors.variances / 2
    prior_rate = prior_shape * belief.variances
    for _ in range(rounds):
        counts, n, data_means, squares = frames.statistics(scoring)
        alpha, beta, shape = belief.weight_counts + counts, priors.means + n, prior_shape + n / 2
        means = (priors.means * belief.means + n * data_means) / beta
        rate = (
            prior_rate + (squares + priors.means * n / beta * (data_means - belief.means) ** 2) / 2
        )
        estimate = _mixture(alpha, means, rate / shape, counts)
        # The expected log density is the estimate's, less a toll for what is still uncertain.
        log_weights = digamma(alpha) - digamma(alpha.sum())
        toll = (np.log(shape) - digamma(shape) + 1 / beta).sum(axis=1) / 2
        scoring = replace(estimate, log_weights=(log_weights - toll).astype(np.float32))

    of_weights = _log_beta(belief.weight_counts) - _log_beta(alpha) + counts @ log_weights
    of_precisions = (
        (shape - prior_shape) * digamma(shape)
        - gammaln(shape)
        + gammaln(prior_shape)
        + prior_shape * np.log(rate / prior_rate)
        + shape * (prior_rate - rate) / rate
    )
    shrinkage = priors.means / beta
    distance = priors.means * shape / rate * (means - belief.means) ** 2
    of_means = (shrinkage - np.log(shrinkage) - 1 + distance) / 2
    return MixtureFit(estimate, scoring, float(of_weights + of_precisions.sum() + of_means.sum()))


def _log_beta(counts: np.ndarray) -> float:
    return gammaln(counts).sum() - gammaln(counts.sum())


def _mixture(
    weights: np.ndarray, means: np.ndarray, variances: np.ndarray, counts: np.ndarray
) -> Mixtures:
    arrays = np.log(weights / weights.sum()), means, np.log(variances) / 2, counts
    return Mixtures(np.array([0, len(means)]), *(array.astype(np.float32) for array in arrays))

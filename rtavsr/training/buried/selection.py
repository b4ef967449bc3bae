"""Which columns of the observation each feature depends on in each state (Bilmes 4.6).

Mutual information is that of a Gaussian with the frames' correlations: the part of it that a
linear link can use.
"""

from dataclasses import dataclass

import numpy as np

from rtavsr.model.mixtures import NO_PARENT
from rtavsr.model.topology import OTHER_SPEECH
from rtavsr.training.buried.design import Burial
from rtavsr.training.hmm.expectation import Occupancy

MIN_FRAMES = 20.0  # a state with fewer gets no links


@dataclass(frozen=True)
class Information:
    """In nats, between two columns of the observation."""

    frames: np.ndarray  # [states]
    by_state: np.ndarray  # [states, size, columns]: I(X; Z | Q = q)
    given_state: np.ndarray  # [columns, columns]: I(Z; Z' | Q)
    overall: np.ndarray  # [size, columns]: I(X; Z)


def measure_information(
    observations: np.ndarray, occupancy: Occupancy, state_count: int, size: int
) -> Information:
    width = observations.shape[1]
    counts, means = np.zeros(state_count), np.zeros((state_count, width))
    by_state = np.zeros((state_count, size, width))
    given_state, scatter = np.zeros((2, width, width))
    for state, (frames, weights) in enumerate(occupancy.by_state(state_count)):
        if len(frames):
            values, weights = observations[frames], weights.astype(np.float32)
            counts[state] = weights.sum()
            means[state] = mean = weights @ values / weights.sum()
            scaled = (values - mean) * np.sqrt(weights)[:, None]
            own_scatter = scaled.T @ scaled
            information = _gaussian_information(own_scatter)
            by_state[state] = information[:size]
            given_state += counts[state] * information
            scatter += own_scatter
    total = max(counts.sum(), 1e-9)
    means -= counts @ means / total
    overall = _gaussian_information(scatter + (means.T * counts) @ means)
    return Information(counts, by_state, given_state / total, overall[:size])


def select_parents(
    information: Information, allowed: np.ndarray, burial: Burial, rng: np.random.Generator
) -> np.ndarray:
    """[states, links, size], from the columns that are `allowed`: [size, columns] bool."""
    state_count, size, _ = information.by_state.shape
    parents = np.full((state_count, burial.links, size), NO_PARENT, np.int32)
    states = np.flatnonzero(information.frames >= MIN_FRAMES)
    for feature in np.flatnonzero(allowed.any(axis=1)).tolist():
        columns = np.flatnonzero(allowed[feature])
        if burial.rule == "autoregressive":
            choices = [feature + size * np.arange(1, burial.past + 1)] * len(states)
        elif burial.rule == "random":
            choices = [rng.permutation(columns) for _ in states]
        else:
            choices = _by_heuristic(information, states, feature, columns, burial)
        for state, chosen in zip(states, choices, strict=True):
            parents[state, : len(chosen), feature] = chosen[: burial.links]
        # Any speech must gain about as much from its links as words do, or nothing is rejected.
        taken = parents[:, :, feature]
        common, counts = np.unique(taken[taken != NO_PARENT], return_counts=True)
        usual = round(counts.sum() / max(len(states), 1))
        parents[OTHER_SPEECH, :usual, feature] = common[np.argsort(-counts, kind="stable")[:usual]]
    return parents


def _by_heuristic(
    information: Information, states: np.ndarray, feature: int, columns: np.ndarray, burial: Burial
) -> list[np.ndarray]:
    """Figure 4.11, for one feature in each of `states`."""
    own = information.by_state[states, feature][:, columns]  # [states, candidates]
    frames = information.frames[states, None]
    if burial.rule == "posterior":
        rival = np.broadcast_to(information.overall[feature, columns], own.shape)
    elif burial.rule == "utility":  # every other state counts as confusable
        rival = ((frames * own).sum(axis=0) - frames * own) / np.maximum(frames.sum() - frames, 1)
    else:
        rival = np.zeros_like(own)
    utility = own - rival

    def percentile(values: np.ndarray, percent: float) -> np.ndarray:
        return np.percentile(values, percent, axis=1, keepdims=True)

    eligible = (
        (utility >= np.maximum(percentile(utility, burial.min_utility), 1e-9))
        & (own >= percentile(own, burial.min_information))
        & (rival <= percentile(rival, burial.max_rival_information))
    )
    redundancy = information.given_state[np.ix_(columns, columns)]
    choices = []
    for n in range(len(states)):
        chosen: list[int] = []
        fresh = eligible[n].copy()
        while fresh.any() and len(chosen) < burial.links:
            chosen.append(best := int(np.where(fresh, utility[n], -np.inf).argmax()))
            fresh &= redundancy[best] < burial.max_redundancy * own[n]
            fresh[best] = False
        choices.append(columns[chosen])
    return choices


def _gaussian_information(scatter: np.ndarray) -> np.ndarray:
    variances = np.diag(scatter) + 1e-6
    return -np.log1p(-np.minimum(scatter**2 / np.outer(variances, variances), 1 - 1e-6)) / 2

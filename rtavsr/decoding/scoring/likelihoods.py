"""How well each state's mixture explains a frame.

Search uses log-likelihood ratios against a background of silence and any speech. They mean the
same in either stream and in any noise, and a missing stream is simply one that scores zero.
"""

from typing import Any

import numpy as np

from rtavsr.jit import kernel
from rtavsr.model.mixtures import Mixtures
from rtavsr.model.topology import OTHER_SPEECH, SILENCE

# Each of these is for the audio, then the lips, in nats a frame.
# Gaussians are too sure of their tails, above all on a new face: no ratio goes below this.
WORST_RATIOS = (-20.0, -10.0)
# Any speech fits a new voice or face better than the right word does, so it is held back by this.
HANDICAPS = (3.5, 4.0)
NEGLIGIBLE = 12.0  # nats; a term this far below another adds nothing to their sum

# Parents, slopes, gates and scratch space. With None, numba compiles their branches away.
_Links = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray] | None


class Scorer:
    """Scores one stream, a frame at a time, and only the states that search asks about."""

    def __init__(self, mixtures: Mixtures, stream: int) -> None:
        self._worst, self._handicap = WORST_RATIOS[stream], HANDICAPS[stream]
        self._first, self._peaks, self._shapes = mixtures.packed
        self._known = np.zeros(mixtures.state_count, np.float32)  # NaN until scored in this frame
        self._links = _links(mixtures)

    def start_frame(self, features: np.ndarray) -> tuple[float, float]:
        """Return the background's log-likelihood, and how far any speech beats silence."""
        return _start_frame(
            features,
            self._handicap,
            self._first,
            self._peaks,
            self._shapes,
            self._known,
            self._links,
        )

    def add_scores(
        self,
        features: np.ndarray,
        background: float,
        weight: float,
        mixture_of_state: np.ndarray,
        states: np.ndarray,
        count: int,
        scores: np.ndarray,
    ) -> None:
        """Add the weighted ratio of each of `states[:count]` to `scores`."""
        _add_scores(
            features,
            background,
            self._worst,
            weight,
            mixture_of_state,
            states,
            count,
            scores,
            self._first,
            self._peaks,
            self._shapes,
            self._known,
            self._links,
        )


def log_likelihoods(mixtures: Mixtures, features: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Every frame under each of `states`: [frames, len(states)]."""
    return _score_table(features, states.astype(np.int64), *mixtures.packed, _links(mixtures))


def path_log_likelihoods(mixtures: Mixtures, features: np.ndarray, path: np.ndarray) -> np.ndarray:
    """Each frame under its own state in `path`: [frames]."""
    return _score_path(features, path.astype(np.int64), *mixtures.packed, _links(mixtures))


def ratios(log_likelihood: np.ndarray, background: np.ndarray, stream: int = 0) -> np.ndarray:
    return np.maximum(log_likelihood - background, WORST_RATIOS[stream])


def _links(mixtures: Mixtures) -> _Links:
    if (links := mixtures.links) is None:
        return None
    _, count, size = links.slopes.shape
    return links.parents, links.slopes, links.gates, np.empty((count + 1, size), np.float32)


@kernel
def _score(
    x: np.ndarray,
    state: int,
    first: np.ndarray,
    peaks: np.ndarray,
    shapes: np.ndarray,
    links: _Links,
) -> np.float32:
    best, total = np.float32(-np.inf), np.float32(0)
    size = shapes.shape[2]
    if links is not None:
        parents, slopes, gates, scratch = links
        last = len(scratch) - 1  # the rows before it hold the parents' values
        for k in range(last):
            for d in range(size):
                scratch[k, d] = x[parents[state, k, d]]  # NO_PARENT has a slope of 0
    for component in range(np.uint64(first[state]), np.uint64(first[state + 1])):
        distance = np.float32(0)
        if links is not None:
            distance -= x[gates[component]]
            for d in range(size):
                scratch[last, d] = x[d]
            for k in range(last):
                for d in range(size):
                    scratch[last, d] -= slopes[component, k, d] * scratch[k, d]
        for d in range(size):
            value = x[d] if links is None else scratch[last, d]
            deviation = (value - shapes[component, 0, d]) * shapes[component, 1, d]
            distance += deviation * deviation
        score = peaks[component] - distance
        if score > best + NEGLIGIBLE:
            best, total = score, np.float32(1)
        elif score > best:
            best, total = score, total * np.exp(best - score) + np.float32(1)
        elif score > best - NEGLIGIBLE:
            total += np.exp(score - best)
    return best + np.log(total) if total > 1 else best


@kernel
def _start_frame(
    x: np.ndarray,
    handicap: float,
    first: np.ndarray,
    peaks: np.ndarray,
    shapes: np.ndarray,
    known: np.ndarray,
    links: _Links,
) -> tuple[Any, Any]:
    known[:] = np.nan
    silence = _score(x, SILENCE, first, peaks, shapes, links)
    speech = _score(x, OTHER_SPEECH, first, peaks, shapes, links)
    known[SILENCE], known[OTHER_SPEECH] = silence, speech - handicap
    return max(silence, speech), speech - silence


@kernel
def _add_scores(
    x: np.ndarray,
    background: float,
    worst: float,
    weight: float,
    mixture_of_state: np.ndarray,
    states: np.ndarray,
    count: int,
    scores: np.ndarray,
    first: np.ndarray,
    peaks: np.ndarray,
    shapes: np.ndarray,
    known: np.ndarray,
    links: _Links,
) -> None:
    for i in range(count):
        mixture = mixture_of_state[states[i]]
        if np.isnan(known[mixture]):
            known[mixture] = _score(x, mixture, first, peaks, shapes, links)
        scores[i] += weight * max(known[mixture] - background, worst)


@kernel
def _score_table(
    x: np.ndarray,
    states: np.ndarray,
    first: np.ndarray,
    peaks: np.ndarray,
    shapes: np.ndarray,
    links: _Links,
) -> np.ndarray:
    table = np.empty((len(x), len(states)), np.float32)
    for t in range(len(x)):
        frame = x[t]
        for i in range(len(states)):
            table[t, i] = _score(frame, states[i], first, peaks, shapes, links)
    return table


@kernel
def _score_path(
    x: np.ndarray,
    path: np.ndarray,
    first: np.ndarray,
    peaks: np.ndarray,
    shapes: np.ndarray,
    links: _Links,
) -> np.ndarray:
    scores = np.empty(len(x), np.float32)
    for t in range(len(x)):
        scores[t] = _score(x[t], path[t], first, peaks, shapes, links)
    return scores

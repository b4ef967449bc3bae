"""How well each state's mixture explains a frame."""

from functools import lru_cache

import numpy as np

from rtavsr.jit import kernel
from rtavsr.model.mixtures import Mixtures

NEGLIGIBLE = 12.0  # nats; a term this far below another adds nothing to their sum
DEPTH = 75.0  # nats below a frame's best Gaussian, beyond which float32 cannot tell states apart
# Parents, slopes, gates and scratch space. With None, numba compiles their branches away.
_Links = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray] | None


class MixtureScorer:
    """Scores a frame under every state at once, which takes less than picking a few out."""

    def __init__(self, mixtures: Mixtures) -> None:
        self._mixtures, self._packed = mixtures, _by_feature(mixtures)
        self._components = np.zeros(len(mixtures.means), np.float32)
        self._speech_priors = np.r_[0, 0, mixtures.priors[2:]] / mixtures.priors[2:].sum()
        self._speech_priors = self._speech_priors.astype(np.float32)

    def score(self, features: np.ndarray, out: np.ndarray) -> float:
        """Fill `out` [states] with log-likelihoods. Return that of all speech states together."""
        if self._mixtures.links:
            out[:] = log_likelihoods(self._mixtures, features[None], np.arange(len(out)))[0]
            return float(np.log(np.exp(out - out.max()) @ self._speech_priors + 1e-33) + out.max())
        return _score_all(features, *self._packed, self._speech_priors, self._components, out)


def log_likelihoods(mixtures: Mixtures, features: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Every frame under each of `states`: [frames, len(states)]."""
    return _score_table(features, states.astype(np.int64), *mixtures.packed, _links(mixtures))


@lru_cache(maxsize=8)
def _by_feature(mixtures: Mixtures) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each component's state and log peak, and [size, 2, components] of gains and shifts."""
    _, peaks, shapes = mixtures.packed
    means, gains = shapes[:, 0].T, shapes[:, 1].T
    terms = np.ascontiguousarray(np.stack([gains, means * gains], axis=1))
    return mixtures.states.astype(np.uint32), peaks, terms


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
def _score_all(
    x: np.ndarray,
    states: np.ndarray,
    peaks: np.ndarray,
    terms: np.ndarray,
    speech_priors: np.ndarray,
    scores: np.ndarray,
    out: np.ndarray,
) -> float:
    count = len(peaks)
    for c in range(count):
        scores[c] = peaks[c]
    for d in range(len(x)):
        value, gains, shifts = x[d], terms[d, 0], terms[d, 1]
        for c in range(count):
            deviation = value * gains[c] - shifts[c]
            scores[c] -= deviation * deviation
    top = scores[0]
    for c in range(count):
        top = max(top, scores[c])
    for c in range(count):  # libm's exp and log are not vectorised
        y = max(scores[c] - top, np.float32(-DEPTH)) * np.float32(1 / 256)
        y = (y * np.float32(1 / 24) + np.float32(1 / 6)) * y * y * y + y * y * np.float32(0.5) + y
        y += np.float32(1)
        for _ in range(8):
            y *= y
        scores[c] = y
    for state in range(len(out)):
        out[state] = 0
    for c in range(count):
        out[states[c]] += scores[c]
    speech = np.float32(0)
    for state in range(len(out)):
        speech += out[state] * speech_priors[state]
    _logarithms(out, scores, top)
    return np.log(speech + 1e-40) + top


@kernel
def _logarithms(values: np.ndarray, scratch: np.ndarray, offset: np.float32) -> None:
    """In place, plus `offset`, from the bits of each float."""
    bits, exponents = values.view(np.int32), scratch.view(np.int32)
    for i in range(len(values)):
        exponents[i] = (bits[i] >> 23) - 127
        bits[i] = bits[i] & 0x7FFFFF | 0x3F800000
    one = np.float32(1)
    for i in range(len(values)):
        z = (values[i] - one) / (values[i] + one)
        series = z * (np.float32(2) + z * z * (np.float32(2 / 3) + z * z * np.float32(0.43)))
        values[i] = series + np.float32(exponents[i]) * np.float32(0.69314718) + offset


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

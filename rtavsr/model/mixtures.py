"""One stream's output distributions: a mixture of diagonal Gaussians for each state."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

EMPTY_COUNT = 0.5  # frames; a component that explains less is pruned


@dataclass(frozen=True)
class Mixtures:
    first: np.ndarray  # [states + 1] int64: state s owns components first[s] to first[s + 1]
    log_weights: np.ndarray  # [components] float32
    means: np.ndarray  # [components, size] float32
    log_deviations: np.ndarray  # [components, size] float32
    counts: np.ndarray  # [components] float32: the training frames that each explains

    @property
    def state_count(self) -> int:
        return len(self.first) - 1

    @property
    def states(self) -> np.ndarray:
        """The state of each component."""
        return np.repeat(np.arange(self.state_count), np.diff(self.first))

    @cached_property
    def packed(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`first`; each component's log peak; and [components, 2, size] of means and gains.

        A component's log density is its peak less the sum of ((x - mean) * gain) squared.
        """
        log_volume = self.log_deviations.sum(axis=1) + self.means.shape[1] / 2 * np.log(2 * np.pi)
        gains = np.exp(-self.log_deviations) * np.sqrt(0.5)
        peaks = (self.log_weights - log_volume).astype(np.float32)
        return self.first, peaks, np.stack([self.means, gains], axis=1).astype(np.float32)

    def of_state(self, state: int) -> "Mixtures":
        own = slice(*self.first[state : state + 2])
        arrays = self.log_weights, self.means, self.log_deviations, self.counts
        return Mixtures(np.array([0, own.stop - own.start]), *(array[own] for array in arrays))

    def pruned(self) -> "Mixtures":
        """Without the components that training emptied. Every state keeps its fullest one."""
        states = self.states
        fullest = np.lexsort((-self.counts, states))[self.first[:-1]]
        keep = self.counts >= EMPTY_COUNT
        keep[fullest] = True
        first = np.searchsorted(states[keep], np.arange(self.state_count + 1))
        log_weights = self.log_weights[keep]
        log_weights = log_weights - np.logaddexp.reduceat(log_weights, first[:-1])[states[keep]]
        return Mixtures(
            first, log_weights, self.means[keep], self.log_deviations[keep], self.counts[keep]
        )


def join_mixtures(parts: list[Mixtures]) -> Mixtures:
    """The states of all parts, in order."""
    sizes = np.concatenate([[0], *(np.diff(part.first) for part in parts)])
    columns = ("log_weights", "means", "log_deviations", "counts")
    arrays = (np.concatenate([getattr(part, name) for part in parts]) for name in columns)
    return Mixtures(np.cumsum(sizes), *(array.astype(np.float32) for array in arrays))

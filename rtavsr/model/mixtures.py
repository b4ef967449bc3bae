"""One stream's output distributions: a mixture of diagonal Gaussians for each state."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

EMPTY_COUNT = 0.5  # frames; a component that explains less is pruned
NO_PARENT = -1
RARE_STATE = 0.1  # of the mean count


@dataclass(frozen=True)
class Links:
    """What moves each mean in a buried Markov model: columns of a `model.buried.Context`."""

    parents: np.ndarray  # [states, links, size] int32: a column, or NO_PARENT
    slopes: np.ndarray  # [components, links, size] float32
    gates: np.ndarray  # [components] int32: the column that is added to the log weight


@dataclass(frozen=True, eq=False)
class Mixtures:
    first: np.ndarray  # [states + 1] int64: state s owns components first[s] to first[s + 1]
    log_weights: np.ndarray  # [components] float32
    means: np.ndarray  # [components, size] float32
    log_deviations: np.ndarray  # [components, size] float32
    counts: np.ndarray  # [components] float32: the training frames that each explains
    links: Links | None = field(default=None, kw_only=True)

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

    @cached_property
    def priors(self) -> np.ndarray:
        """[states]: each one's share of the training frames. No state is taken to be very rare."""
        counts = np.add.reduceat(self.counts, self.first[:-1]).astype(np.float64) + 1e-9
        counts += RARE_STATE * counts.mean()
        return (counts / counts.sum()).astype(np.float32)

    def of_state(self, state: int) -> "Mixtures":
        own = slice(*self.first[state : state + 2])
        arrays = self.log_weights, self.means, self.log_deviations, self.counts
        part = Mixtures(np.array([0, own.stop - own.start]), *(array[own] for array in arrays))
        if links := self.links:
            parents = links.parents[state : state + 1]
            return replace(part, links=Links(parents, links.slopes[own], links.gates[own]))
        return part

    def split(self, size: int) -> list["Mixtures"]:
        """The marginals of the first `size` features and of the rest."""
        pairs = zip(
            np.hsplit(self.means, [size]), np.hsplit(self.log_deviations, [size]), strict=True
        )
        return [replace(self, means=m.copy(), log_deviations=d.copy()) for m, d in pairs]

    def pruned(self) -> "Mixtures":
        """Without the components that training emptied. Every state keeps its fullest one."""
        states = self.states
        fullest = np.lexsort((-self.counts, states))[self.first[:-1]]
        keep = self.counts >= EMPTY_COUNT
        keep[fullest] = True
        if keep.all():
            return self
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
    joined = Mixtures(np.cumsum(sizes), *(array.astype(np.float32) for array in arrays))
    if links := [(p.links.parents, p.links.slopes, p.links.gates) for p in parts if p.links]:
        return replace(joined, links=Links(*map(np.concatenate, zip(*links, strict=True))))
    return joined


def side_by_side(audio: Mixtures, video: Mixtures) -> Mixtures:
    """The inverse of `Mixtures.split`."""
    return replace(
        audio,
        means=np.hstack([audio.means, video.means]),
        log_deviations=np.hstack([audio.log_deviations, video.log_deviations]),
    )

"""The E step over a corpus: which frames each state explains, given only the transcripts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rtavsr.decoding.scoring.likelihoods import log_likelihoods
from rtavsr.decoding.search.building import transcript_graph
from rtavsr.decoding.search.graph import NO_MOVE, Graph
from rtavsr.model.mixtures import Mixtures, side_by_side
from rtavsr.model.topology import SILENCE, Topology
from rtavsr.training.hmm.forward_backward import Posteriors, forward_backward
from rtavsr.training.progress import parallel_map

MISPLACED_WORD = 40.0  # nats a frame
MIN_POSTERIOR = 1e-4
BATCH = 64  # utterances a task


@dataclass(frozen=True)
class Utterance:
    words: tuple[str, ...]
    features: tuple[np.ndarray, ...]  # for each stream: [frames, size] float32
    present: np.ndarray  # [streams, frames] bool; absent frames say nothing of any state
    weight: float = 1.0  # copies of one take share its weight
    snrs: np.ndarray | None = None  # [frames] dB: the peak over the noise, for buried models
    silent: np.ndarray | None = None  # [frames] bool: known from the clean take to be a pause

    def concatenated(self) -> "Utterance":
        """As one stream, with NaN for what is absent."""
        pairs = zip(self.features, self.present, strict=True)
        features = np.hstack([np.where(here[:, None], x, np.nan) for x, here in pairs])
        return replace(self, features=(features,), present=self.present.max(axis=0)[None])


@dataclass(frozen=True)
class Occupancy:
    """One stream's frames, numbered through the whole corpus, shared out among its states."""

    frames: np.ndarray
    states: np.ndarray
    weights: np.ndarray

    def by_state(self, state_count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The frames and weights of each state in turn."""
        order = np.argsort(self.states, kind="stable")
        cuts = np.searchsorted(self.states[order], np.arange(1, state_count))
        return ((self.frames[part], self.weights[part]) for part in np.split(order, cuts))


@dataclass(frozen=True)
class Expectation:
    log_likelihood: float
    move_counts: np.ndarray  # flat, as `log_moves`
    occupancies: list[Occupancy]  # for each stream


@dataclass(frozen=True)
class Alignment:
    states: np.ndarray  # [frames]: the likeliest audio state of each
    spans: list[tuple[int, int]]  # each word's first frame, and one past its last


class Emissions:
    """Each stream's mixtures, which for an AV-HMM are the marginals of one."""

    def __init__(self, mixtures: Sequence[Mixtures], concatenated: bool) -> None:
        self._mixtures = mixtures
        self._joint = side_by_side(*mixtures) if concatenated else None

    def scores(self, utterance: Utterance, graph: Graph) -> np.ndarray:
        """Log-likelihoods, [streams, frames, states of the graph]; 0 where a stream is absent."""
        present = utterance.present
        parts = [(n, self._mixtures[n], utterance.features[n], p) for n, p in enumerate(present)]
        if self._joint:
            both = present.all(axis=0)
            parts = [(n, mixtures, x, here & ~both) for n, mixtures, x, here in parts]
            parts.append((0, self._joint, np.hstack(utterance.features), both))
        scores = np.zeros((*present.shape, graph.state_count))
        for stream, mixtures, features, here in parts:
            if here.any():
                states, columns = np.unique(graph.mixture[stream], return_inverse=True)
                table = log_likelihoods(mixtures, features, states)
                scores[stream] += (table * here[:, None])[:, columns]
        if utterance.silent is not None:
            # In noise, a word's last state would otherwise creep into the pause after it.
            scores[0] -= MISPLACED_WORD * np.outer(utterance.silent, graph.mixture[0] != SILENCE)
        return scores


class Corpus:
    """Utterances, with a graph for each that holds for any model of this topology's shape.

    An AV-HMM's two streams are one in `features` and in the occupancies.
    """

    def __init__(self, utterances: Sequence[Utterance], topology: Topology) -> None:
        self.utterances = utterances
        self.first_frame = np.cumsum([0, *(u.present.shape[1] for u in utterances)])
        self.concatenates = topology.fusion == "hmm" and len(utterances[0].features) == 2
        self._modelled = modelled = [self.as_modelled(utterance) for utterance in utterances]
        streams = range(len(modelled[0].features))
        self.features = [np.concatenate([u.features[s] for u in modelled]) for s in streams]
        transcripts = dict.fromkeys(u.words for u in utterances)
        self._graphs = {words: transcript_graph(words, topology) for words in transcripts}

    def as_modelled(self, utterance: Utterance) -> Utterance:
        return utterance.concatenated() if self.concatenates else utterance

    def expect(
        self,
        log_moves: np.ndarray,
        mixtures: Sequence[Mixtures],
        scale: float = 1.0,
        graph: Graph | None = None,
    ) -> Expectation:
        """Log-likelihoods are multiplied by `scale`. A `graph` stands in for every transcript."""
        emissions = Emissions(mixtures, self.concatenates)

        def expect_one(number: int) -> Expectation:
            utterance = self.utterances[number]
            own = graph or self._graphs[utterance.words]
            scores = scale * emissions.scores(utterance, own).sum(axis=0)
            return self._tally(number, own, forward_backward(own, log_moves, scores), log_moves)

        def expect_batch(first: int) -> Expectation:
            numbers = range(first, min(first + BATCH, len(self.utterances)))
            return _total([expect_one(number) for number in numbers])

        return _total(parallel_map(expect_batch, range(0, len(self.utterances), BATCH)))

    def align(self, log_moves: np.ndarray, mixtures: Sequence[Mixtures]) -> list[Alignment | None]:
        """None for an utterance that is too short for its words."""
        emissions = Emissions(mixtures, self.concatenates)

        def align_one(utterance: Utterance) -> Alignment | None:
            graph = self._graphs[utterance.words]
            scores = emissions.scores(utterance, graph).sum(axis=0)
            posteriors = forward_backward(graph, log_moves, scores)
            return _alignment(graph, posteriors) if posteriors.log_likelihood > -np.inf else None

        return parallel_map(align_one, self.utterances)

    def occupancy_of(self, labels: Sequence[np.ndarray], stream: int) -> Occupancy:
        """Each frame wholly in the state that `labels` gives it."""
        present = np.concatenate([u.present[stream] for u in self._modelled])
        weights = np.repeat([u.weight for u in self.utterances], np.diff(self.first_frame))
        return Occupancy(np.flatnonzero(present), np.concatenate(labels)[present], weights[present])

    def _tally(
        self, number: int, graph: Graph, posteriors: Posteriors, log_moves: np.ndarray
    ) -> Expectation:
        utterance = self._modelled[number]
        frames, states = np.nonzero(posteriors.states > MIN_POSTERIOR)
        weights = utterance.weight * posteriors.states[frames, states]
        occupancies = []
        for present, mixture in zip(utterance.present, graph.mixture, strict=False):
            # Joint states that share this stream's state pool their shares of a frame.
            keep = present[frames]
            keys = frames[keep] << 32 | mixture[states[keep]]
            keys, pooled = np.unique(keys, return_inverse=True)
            shares = np.bincount(pooled, weights[keep]).astype(np.float32)
            numbers = (keys >> 32) + self.first_frame[number]
            occupancies.append(Occupancy(numbers, keys.astype(np.int32), shares))
        moves = graph.move != NO_MOVE
        counts = np.bincount(graph.move[moves], posteriors.arcs[moves], log_moves.size)
        fits = posteriors.log_likelihood > -np.inf
        log_likelihood = utterance.weight * posteriors.log_likelihood if fits else 0.0
        return Expectation(log_likelihood, utterance.weight * counts, occupancies)


def _alignment(graph: Graph, posteriors: Posteriors) -> Alignment:
    states = posteriors.states.argmax(axis=1)
    # A transcript's graph lists its words' states in order, each word from its node's first arc.
    nodes = np.arange(graph.state_count, len(graph.first_arc) - 2)
    starts = graph.target[graph.first_arc[nodes]]
    position = np.where(graph.word[states] >= 0, np.searchsorted(starts, states, "right") - 1, -1)
    spans: list[tuple[int, int]] = []
    for word in range(len(starts)):
        frames = np.flatnonzero(position == word)
        previous_end = spans[-1][1] if spans else 0
        spans.append((frames[0], frames[-1] + 1) if len(frames) else (previous_end, previous_end))
    return Alignment(graph.mixture[0, states], spans)


def _total(parts: Sequence[Expectation]) -> Expectation:
    occupancies = [
        Occupancy(
            *map(
                np.concatenate, zip(*((o.frames, o.states, o.weights) for o in stream), strict=True)
            )
        )
        for stream in zip(*(part.occupancies for part in parts), strict=True)
    ]
    move_counts = np.sum([part.move_counts for part in parts], axis=0)
    return Expectation(sum(part.log_likelihood for part in parts), move_counts, occupancies)

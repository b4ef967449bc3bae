"""Embedded training: forward-backward over whole transcripts, then EM or variational updates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rtavsr.model.mixtures import Mixtures, join_mixtures, side_by_side
from rtavsr.model.topology import OTHER_SPEECH, SILENCE, Topology
from rtavsr.training.buried.regression import fit_linked
from rtavsr.training.hmm.expectation import Corpus, Occupancy, Utterance
from rtavsr.training.hmm.gaussians import (
    Belief,
    MixtureFit,
    Priors,
    StateFrames,
    fit_by_em,
    fit_by_vb,
    seed_mixture,
)
from rtavsr.training.hmm.transitions import Tying
from rtavsr.training.progress import parallel_map

VARIANCE_FLOOR = 0.1  # of the variance within states
FRAMES_A_COMPONENT = 4.0  # a state starts with no more components than its frames allow
MAX_SPEECH_FRAMES = 60_000  # that the model of any speech is fitted to


@dataclass(frozen=True)
class Hmm:
    topology: Topology
    mixtures: list[Mixtures]  # for each stream


@dataclass(frozen=True)
class Components:
    """How many Gaussians each mixture starts with."""

    word: int = 6
    silence: int = 16
    other_speech: int = 48


class Trainer:
    """Holds a model and improves it. No pass lowers the objective that it returns."""

    def __init__(self, utterances: Sequence[Utterance], topology: Topology) -> None:
        self.corpus = Corpus(utterances, topology)
        self._topology, self._tying = topology, Tying(topology)
        self._log_moves = topology.log_moves  # as the next E step is to use them
        self._fits: list[list[MixtureFit]] = []  # by stream, then state
        self._variances: list[np.ndarray] = []  # by stream: within a state, pooled over all
        self._beliefs: list[list[Belief]] = []
        self._moves_divergence = 0.0

    @property
    def hmm(self) -> Hmm:
        estimates = [join_mixtures([fit.estimate for fit in stream]) for stream in self._fits]
        return Hmm(self._topology, self._by_stream(estimates))

    def start_from_labels(
        self, labels: Sequence[np.ndarray], components: Components, rng: np.random.Generator
    ) -> None:
        """`labels` gives each utterance a rough state for each frame."""
        streams = range(len(self.corpus.features))
        occupancies = [self.corpus.occupancy_of(labels, stream) for stream in streams]
        self._variances = [
            _pooled_variance(features[o.frames], o.states)
            for features, o in zip(self.corpus.features, occupancies, strict=True)
        ]
        seed = int(rng.integers(1 << 31))

        def start(stream: int, state: int, frames: StateFrames) -> MixtureFit:
            most = components.silence if state == SILENCE else components.word
            count = int(np.clip(frames.weights.sum() // FRAMES_A_COMPONENT, 1, most))
            return self._fresh_fit(stream, frames, count, np.random.default_rng([seed, state]))

        self._update(occupancies, start)

    def start_from(self, mixtures: Sequence[Mixtures], weight_count: float) -> None:
        """Take a trained model as the start and as the prior, to adapt it by `vb_pass`."""
        if self.corpus.concatenates:
            mixtures = [side_by_side(*mixtures)]
        self._variances = [usual_variances(stream) for stream in mixtures]
        states = range(self._topology.state_count)
        parts = [[stream.of_state(state) for state in states] for stream in mixtures]
        self._fits = [[MixtureFit(part, part) for part in stream] for stream in parts]
        self._beliefs = [
            [
                Belief(
                    weight_count * np.exp(m.log_weights) + 1e-3,
                    m.means,
                    np.exp(2 * m.log_deviations),
                )
                for m in stream
            ]
            for stream in parts
        ]

    def em_pass(self, rounds: int = 3) -> float:
        """Return the log-likelihood before the update. `rounds` are spent within each mixture."""

        def refit(stream: int, state: int, frames: StateFrames) -> MixtureFit:
            return self._em_fit(stream, frames, self._fits[stream][state].scoring, rounds)

        expectation = self.corpus.expect(self._log_moves, self._scoring())
        self._update(expectation.occupancies, refit)
        self._log_moves = self._tying.most_likely(expectation.move_counts)
        self._topology = replace(self._topology, log_moves=self._log_moves)
        return expectation.log_likelihood

    def vb_pass(self, priors: Priors, rounds: int = 8) -> float:
        """Return the lower bound before the update; -inf while there is no posterior to bound."""
        self._beliefs = self._beliefs or self._vague_beliefs(priors)

        def refit(stream: int, state: int, frames: StateFrames) -> MixtureFit:
            scoring, belief = self._fits[stream][state].scoring, self._beliefs[stream][state]
            return fit_by_vb(frames, scoring, belief, priors, rounds)

        divergence = self._moves_divergence + sum(f.divergence for s in self._fits for f in s)
        expectation = self.corpus.expect(self._log_moves, self._scoring())
        self._update(expectation.occupancies, refit)
        counts = expectation.move_counts
        self._log_moves, self._moves_divergence = self._tying.variational(counts, priors.moves)
        estimate = self._tying.most_likely(counts, priors.moves)
        self._topology = replace(self._topology, log_moves=estimate)
        return expectation.log_likelihood - divergence if divergence else -np.inf

    def fit_other_speech(
        self, stream: int, speech: np.ndarray, components: int, rng: np.random.Generator
    ) -> None:
        """No transcript holds this state, so it is fitted apart, to frames of any speech."""
        speech = speech[rng.permutation(len(speech))[:MAX_SPEECH_FRAMES]]
        frames = StateFrames(speech, np.ones(len(speech)))
        count = int(np.clip(len(speech) // 200, 1, components))
        current = self._fits[stream][OTHER_SPEECH].scoring
        self._fits[stream][OTHER_SPEECH] = (
            self._em_fit(stream, frames, current, rounds=4)
            if current.links
            else self._fresh_fit(stream, frames, count, rng, rounds=15)
        )

    def _fresh_fit(
        self,
        stream: int,
        frames: StateFrames,
        count: int,
        rng: np.random.Generator,
        rounds: int = 5,
    ) -> MixtureFit:
        seeded = seed_mixture(frames, count, self._variances[stream], rng)
        return self._em_fit(stream, frames, seeded, rounds)

    def _em_fit(self, stream: int, frames: StateFrames, start: Mixtures, rounds: int) -> MixtureFit:
        fit = fit_linked if start.links else fit_by_em
        return fit(frames, start, VARIANCE_FLOOR * self._variances[stream], rounds)

    def _vague_beliefs(self, priors: Priors) -> list[list[Belief]]:
        """Every component is expected at its state's mean, with the usual variance."""
        return [
            [
                Belief(
                    np.full(len(fit.estimate.means), priors.weights),
                    np.exp(fit.estimate.log_weights)[None] @ fit.estimate.means,
                    variances[None],
                )
                for fit in fits
            ]
            for fits, variances in zip(self._fits, self._variances, strict=True)
        ]

    def _scoring(self) -> list[Mixtures]:
        return self._by_stream([join_mixtures([f.scoring for f in fits]) for fits in self._fits])

    def _by_stream(self, mixtures: list[Mixtures]) -> list[Mixtures]:
        audio_size = self.corpus.utterances[0].features[0].shape[1]
        return mixtures[0].split(audio_size) if self.corpus.concatenates else mixtures

    def _update(
        self, occupancies: Sequence[Occupancy], fit: Callable[[int, int, StateFrames], MixtureFit]
    ) -> None:
        def run(task: tuple[int, int, np.ndarray, np.ndarray]) -> MixtureFit:
            stream, state, frames, weights = task
            if state == OTHER_SPEECH and self._fits:
                return self._fits[stream][state]
            return fit(stream, state, StateFrames(self.corpus.features[stream][frames], weights))

        count = self._topology.state_count
        tasks = [
            (stream, state, *share)
            for stream, occupancy in enumerate(occupancies)
            for state, share in enumerate(occupancy.by_state(count))
        ]
        fits = parallel_map(run, tasks)
        self._fits = [fits[first : first + count] for first in range(0, len(fits), count)]


def usual_variances(mixtures: Mixtures) -> np.ndarray:
    """[size]: the components' variances, averaged over the training frames."""
    return np.average(np.exp(2 * mixtures.log_deviations), axis=0, weights=mixtures.counts + 1e-3)


def _pooled_variance(features: np.ndarray, states: np.ndarray) -> np.ndarray:
    def within(column: np.ndarray) -> float:
        known = ~np.isnan(column)
        x, own = column[known], states[known]
        return np.var(x - (np.bincount(own, x) / np.maximum(np.bincount(own), 1))[own])

    return np.maximum([within(column) for column in features.T], 1e-6)

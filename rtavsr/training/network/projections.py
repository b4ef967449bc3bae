"""Learning each stream's projection from labelled copies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from rtavsr.model.model import AUDIO
from rtavsr.model.projection import Projection
from rtavsr.model.topology import OTHER_SPEECH, SILENCE
from rtavsr.training.augment.copies import Copy
from rtavsr.training.network.layers import Batch, Layer, Network, cross_entropy_error, random_layers
from rtavsr.training.network.linear import discriminants
from rtavsr.training.progress import steps as counted

BATCH = 1024  # frames
POOL = 600  # copies whose frames are shuffled together
SPEECH_SHARE, SILENCE_SHARE = 0.5, 0.15  # of a copy's frames on each visit; neighbours add little
UNSEEN_STATE = 0.02  # the prior of a state that a speaker never enters, against an even share
LDA_FRAMES = 150_000


@dataclass(frozen=True)
class Design:
    stream: int
    offsets: tuple[int, ...]  # steps of 10 ms
    hidden: tuple[int, ...]  # none gives plain LDA
    size: int
    steps: int  # at most
    epochs: float  # at most, counted in visits to a copy
    dropout: float
    input_noise: float  # standard deviations
    decay: float = 0.15
    rate: float = 2.4e-3


class Examples:
    """Spliced frames of one stream and their states, in random order."""

    def __init__(
        self,
        copies: Sequence[Copy],
        stream: int,
        offsets: np.ndarray,
        state_count: int,
        rng: np.random.Generator,
    ) -> None:
        self._stream, self._offsets, self._rng = stream, offsets, rng
        self._copies = [copy for copy in copies if stream == AUDIO or copy.lips]
        self._chances = [
            np.where(copy.labels == SILENCE, SILENCE_SHARE, SPEECH_SHARE).astype(np.float32)
            * (True if stream == AUDIO else copy.seen)
            for copy in self._copies
        ]
        self.batches_an_epoch = sum(chances.sum() for chances in self._chances) / BATCH
        speakers = [copy.take.clip.speaker if copy.words else "" for copy in self._copies]
        names, self._speakers = np.unique(speakers, return_inverse=True)
        counts = np.zeros((len(names), state_count))
        for speaker, copy, chances in zip(self._speakers, self._copies, self._chances, strict=True):
            counts[speaker] += np.bincount(copy.labels, chances, state_count)
        counts[:, OTHER_SPEECH] = 0
        counts[names == ""] = counts.sum(axis=0)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        self._log_priors = np.log(shares + UNSEEN_STATE / state_count).astype(np.float32)

    def draw(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Frames from `count` random copies, with their states and speakers."""
        inputs, states, speakers = [], [], []
        for n in self._rng.integers(len(self._copies), size=count):
            copy, chances = self._copies[n], self._chances[n]
            frames = np.flatnonzero(self._rng.random(len(chances)) < chances)
            splice = copy.spliced_audio if self._stream == AUDIO else copy.spliced_lips
            inputs.append(splice(self._offsets, frames))
            states.append(copy.labels[frames])
            speakers.append(np.full(len(frames), self._speakers[n]))
        return np.concatenate(inputs), np.concatenate(states), np.concatenate(speakers)

    def batches(self, mean: np.ndarray, deviation: np.ndarray, noise: float) -> Iterator[Batch]:
        """Without end, standardised and jittered."""
        jitter = self._rng.standard_normal((8 * BATCH, len(mean)), np.float32) * noise
        jitter -= mean / deviation
        while True:
            inputs, states, speakers = self.draw(POOL)
            order = self._rng.permutation(len(states))
            for first in range(0, max(len(order) - BATCH, 1), BATCH):
                chosen = order[first : first + BATCH]
                values = inputs[chosen]
                values /= deviation
                values += jitter[self._rng.integers(7 * BATCH) :][: len(chosen)]
                yield Batch(values, states[chosen], self._log_priors[speakers[chosen]])


def learn_projection(
    copies: Sequence[Copy], design: Design, state_count: int, rng: np.random.Generator
) -> Projection:
    offsets = np.array(design.offsets)
    examples = Examples(copies, design.stream, offsets, state_count, rng)
    layers: list[Layer] = []
    if design.hidden:
        mean, deviation = input_scale(examples)
        sizes = [len(mean), *design.hidden, design.size, state_count]
        network = Network(random_layers(sizes, rng), len(design.hidden), cross_entropy_error)
        steps = min(design.steps, round(design.epochs * examples.batches_an_epoch) + 1)
        task = "Learning the voice" if design.stream == AUDIO else "Learning the lips"
        batches = counted(
            islice(examples.batches(mean, deviation, design.input_noise), steps), task, steps
        )
        network.learn(
            batches, steps, rng, rate=design.rate, dropout=design.dropout, decay=design.decay
        )
        layers = [without_scaling(network.layers[0], mean, deviation), *network.layers[1:-1]]
    return _whitened(layers, examples, offsets, design.size)


def input_scale(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    inputs = examples.draw(POOL)[0]
    return inputs.mean(axis=0), inputs.std(axis=0) + 1e-6


def without_scaling(layer: Layer, mean: np.ndarray, deviation: np.ndarray) -> Layer:
    """A layer that was trained on standardised inputs, made to take raw ones."""
    weights = layer[0] / deviation[:, None]
    return weights, layer[1] - mean @ weights


def _whitened(
    layers: list[Layer], examples: Examples, offsets: np.ndarray, size: int
) -> Projection:
    """End with LDA, whose axes suit diagonal Gaussians."""
    network = Projection(offsets, tuple(w for w, _ in layers), tuple(b for _, b in layers))
    outputs: list[np.ndarray] = []
    states: list[np.ndarray] = []
    while sum(map(len, states)) < LDA_FRAMES:
        inputs, own_states, _ = examples.draw(POOL)
        outputs.append(network.apply(inputs[own_states != OTHER_SPEECH]))
        states.append(own_states[own_states != OTHER_SPEECH])
    weights, bias = discriminants(np.concatenate(outputs), np.concatenate(states), size)
    if layers:
        weights, bias = layers[-1][0] @ weights, layers[-1][1] @ weights + bias
    return Projection(offsets, (*network.weights[:-1], weights), (*network.biases[:-1], bias))

"""A small network that tells states apart through a narrow linear layer.

That layer's outputs are the features that the mixtures model. It is LDA with ReLU layers in
front, and those let it see through noise and from one voice or face to another.
"""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rtavsr.model.topology import OTHER_SPEECH, SILENCE
from rtavsr.training.network.optimiser import Optimiser

LABEL_SMOOTHING = 0.05
WARM_UP_SHARE = 0.05  # of the steps, over which the learning rate rises; then it falls to zero

Layer = tuple[np.ndarray, np.ndarray]  # weights [inputs, outputs] and bias [outputs]


class Batch(NamedTuple):
    inputs: np.ndarray  # [frames, inputs]
    states: np.ndarray  # [frames]
    # [frames, states]: how often each frame's speaker is in each state. The network gets that for
    # free, or it would learn to guess the words from who is speaking.
    log_priors: np.ndarray


def random_layers(sizes: list[int], rng: np.random.Generator) -> list[Layer]:
    return [
        (rng.standard_normal((n, m), np.float32) * n**-0.5, np.zeros(m, np.float32))
        for n, m in pairwise(sizes)
    ]


# The loss's gradient at the network's outputs, for a batch.
Error = Callable[[np.ndarray, Batch], np.ndarray]


class Network:
    def __init__(self, layers: list[Layer], hidden: int, error: Error) -> None:
        """The first `hidden` layers end in a ReLU; the rest are linear."""
        self.layers = [(weights.copy(), bias.copy()) for weights, bias in layers]
        self._hidden, self._error = hidden, error

    def learn(
        self,
        batches: Iterable[Batch],
        steps: int,
        rng: np.random.Generator,
        *,
        rate: float,
        dropout: float,
        decay: float,
    ) -> None:
        optimisers = [Optimiser(*weights.shape) for weights, _ in self.layers]
        # Drawing masks costs as much as a step, so they are cut from one long strip.
        strip = ((rng.random(1 << 22) >= dropout) / (1 - dropout)).astype(np.float32)
        for step, batch in zip(range(1, steps + 1), batches, strict=False):
            gradients = self.gradients(batch, strip, rng)
            pace = rate * min(step / (WARM_UP_SHARE * steps), 1 - step / steps, 1)
            for (weights, bias), optimiser, gradient in zip(
                self.layers, optimisers, gradients, strict=True
            ):
                change = pace * optimiser.direction(gradient)
                weights *= 1 - pace * decay
                weights -= change[:-1]
                bias -= change[-1]

    def gradients(
        self, batch: Batch, strip: np.ndarray, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """For each layer: its weights', with its bias's as one more row."""
        values, gates = [batch.inputs], []
        for n, (weights, bias) in enumerate(self.layers):
            value = values[-1] @ weights
            value += bias
            if n < self._hidden:
                mask = strip[rng.integers(len(strip) - value.size) :][: value.size]
                gates.append(mask.reshape(value.shape) * (value > 0))
                value *= gates[-1]
            values.append(value)
        error = self._error(values.pop(), batch)
        gradients: list[np.ndarray] = []
        for n in reversed(range(len(self.layers))):
            gradients = [np.vstack([values[n].T @ error, error.sum(axis=0)]), *gradients]
            if n:
                error = error @ self.layers[n][0].T
            if 0 < n <= len(gates):
                error *= gates[n - 1]
        return gradients


def cross_entropy_error(scores: np.ndarray, batch: Batch) -> np.ndarray:
    """`scores` is [frames, states]: log-likelihoods, up to a constant for each frame."""
    logits, states = scores + batch.log_priors, batch.states
    logits -= logits.max(axis=1, keepdims=True)
    error = np.exp(np.maximum(logits, -40, out=logits), out=logits)  # denormals are slow
    error /= error.sum(axis=1, keepdims=True)
    # Other speech is only known not to be silence. A class of its own would be learned from the
    # voices that it came in, and would then swallow every stranger.
    other = states == OTHER_SPEECH
    speech = error[other]
    speech[:, SILENCE] = 0
    other_error = error[other] - speech / speech.sum(axis=1, keepdims=True)
    error[np.arange(len(states)), states] -= 1 - LABEL_SMOOTHING
    error -= LABEL_SMOOTHING / error.shape[1]
    error[other] = other_error
    error /= len(states)
    return error

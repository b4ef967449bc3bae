"""Moving a network that has blocks towards one voice, by its biases alone.

They act on every sound alike, so what they learn carries over to words that no take says. The
weights stay as they were stored, in 8 bits.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rtavsr.audio.front_end import lead_in
from rtavsr.compiled.blas import one_blas_thread
from rtavsr.model.mixtures import Mixtures
from rtavsr.model.projection import NORM_FLOOR, Projection
from rtavsr.model.topology import OTHER_SPEECH
from rtavsr.training.adaptation.fine_tuning import MixtureError
from rtavsr.training.augment.copies import Copy
from rtavsr.training.network.layers import Batch

STEPS, FRAMES = 100, 1000  # and frames in each
# The first layer's rate and the last's. What the late ones learn carries over best to other words.
RATES = 0.04, 0.3
MOMENTUM, MEMORY = 0.8, 0.95  # of Adam's two means
HOLD = 0.12  # the pull of every frame's features towards the base's
UNSAID = 1e-3  # the prior of a mixture that no take holds, against an even share
HALF_TRUSTED = 8  # takes, at which half of the change is kept


class Passage(NamedTuple):
    """Copies, one after another."""

    inputs: np.ndarray  # [frames, inputs]
    places: np.ndarray  # [frames]: counted from the start of each copy, which has no past
    labels: np.ndarray  # [frames]: mixtures; OTHER_SPEECH where none is known
    before: np.ndarray  # [frames, size]: the base's features


@one_blas_thread()
def with_tuned_biases(
    projection: Projection,
    mixtures: Mixtures,
    copies: Sequence[Copy],
    rng: np.random.Generator,
) -> Projection:
    """The copies' labels are mixtures. Copies of other speech hold the network as it is."""
    said = np.concatenate([copy.labels for copy in copies if copy.words])
    counts = np.bincount(said, minlength=mixtures.state_count)
    # The takes' own priors, or the network would learn that nothing else is ever said.
    log_priors = np.log(counts / counts.sum() + UNSAID / len(counts)).astype(np.float32)
    log_priors[OTHER_SPEECH] = -1e4
    error_of = MixtureError(mixtures, sharpness=1.0, pull=0.0)
    start = _biases(projection)
    change, mean, square = np.zeros((3, *start.shape), np.float32)
    rates = np.geomspace(*RATES, len(start), dtype=np.float32)[:, None]
    for step, passage in zip(range(STEPS), _passages(projection, copies, rng), strict=False):
        walk = Walk(_with_biases(projection, start + change), passage.inputs, passage.places)
        error = HOLD * (walk.features - passage.before) / len(passage.labels)
        known = passage.labels != OTHER_SPEECH
        if known.any():
            batch = Batch(passage.inputs, passage.labels[known], log_priors)
            error[known] += known.mean() * error_of(walk.features[known], batch)
        gradient = walk.bias_gradients(error)
        mean += (gradient - mean) * max(1 - MOMENTUM, 1 / (step + 1))
        square += (gradient**2 - square) * max(1 - MEMORY, 1 / (step + 1))
        change -= rates * (1 - step / STEPS) * mean / (np.sqrt(square) + 1e-9)
    takes = len({id(copy.take) for copy in copies if copy.words})
    return _with_biases(projection, start + np.float32(takes / (takes + HALF_TRUSTED)) * change)


def _biases(projection: Projection) -> np.ndarray:
    """[1 + blocks, width]: the first layer's, then each block's."""
    assert projection.blocks
    return np.vstack([projection.biases[0], projection.blocks.biases])


def _with_biases(projection: Projection, biases: np.ndarray) -> Projection:
    assert projection.blocks
    blocks = replace(projection.blocks, biases=biases[1:])
    return replace(projection, biases=(biases[0], *projection.biases[1:]), blocks=blocks)


def _passages(
    projection: Projection, copies: Sequence[Copy], rng: np.random.Generator
) -> Iterator[Passage]:
    parts: list[Passage] = []
    while True:
        for copy in (copies[n] for n in rng.permutation(len(copies))):
            lead = lead_in(projection.offsets, copy.frame_step)
            inputs = copy.spliced_audio(projection.offsets, np.arange(-lead, len(copy.labels)))
            labels = np.full(len(inputs), OTHER_SPEECH)
            labels[lead:] = copy.labels if copy.words else OTHER_SPEECH
            parts.append(Passage(inputs, np.arange(len(inputs)), labels, projection.apply(inputs)))
            if sum(len(part.labels) for part in parts) >= FRAMES:
                yield Passage(*map(np.concatenate, zip(*parts, strict=True)))
                parts = []


class Walk:
    """`Projection.apply` over several streams in a row, keeping what the way back needs."""

    def __init__(self, projection: Projection, inputs: np.ndarray, places: np.ndarray) -> None:
        blocks, (first, self._last) = projection.blocks, projection.weights
        assert blocks
        self._blocks = list(blocks.each())
        self._places = places[:, None]
        values = np.maximum(inputs @ first + projection.biases[0], 0)
        self._gates, self._norms = [values > 0], [_normalised(values)]
        for dilation, squeeze, expand, bias in self._blocks:
            narrow = self._with_past(self._norms[-1][0], dilation) @ squeeze
            added = self._with_past(narrow, dilation) @ expand + bias
            values += np.maximum(added, 0)
            self._gates.append(added > 0)
            self._norms.append(_normalised(values))
        self.features = self._norms[-1][0] @ self._last + projection.biases[1]

    def bias_gradients(self, error: np.ndarray) -> np.ndarray:
        """[1 + blocks, width], from the gradient at the features."""
        error = _through_norm(error @ self._last.T, *self._norms[-1])
        gradients = []
        for n, (dilation, squeeze, expand, _) in reversed(list(enumerate(self._blocks))):
            gated = error * self._gates[n + 1]
            gradients.append(gated.sum(axis=0))
            narrow = self._to_past(gated @ expand.T, dilation)
            error += _through_norm(self._to_past(narrow @ squeeze.T, dilation), *self._norms[n])
        return np.array([(error * self._gates[0]).sum(axis=0), *reversed(gradients)])

    def _with_past(self, values: np.ndarray, dilation: int) -> np.ndarray:
        return np.hstack([np.roll(values, dilation, axis=0) * (self._places >= dilation), values])

    def _to_past(self, error: np.ndarray, dilation: int) -> np.ndarray:
        past, now = np.hsplit(error, 2)
        return now + np.roll(past * (self._places >= dilation), -dilation, axis=0)


def _normalised(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """And what each frame was multiplied by."""
    scales = (np.mean(values**2, axis=1, keepdims=True) + np.float32(NORM_FLOOR)) ** -0.5
    return values * scales, scales


def _through_norm(error: np.ndarray, normalised: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return scales * (error - normalised * np.mean(error * normalised, axis=1, keepdims=True))

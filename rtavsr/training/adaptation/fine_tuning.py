"""Moving a projection towards one person, while its features keep their meaning."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtavsr.model.mixtures import Mixtures
from rtavsr.model.projection import Projection
from rtavsr.training.copies import Copy
from rtavsr.training.network import Layer, Network
from rtavsr.training.projections import Examples, input_scale, without_scaling

SHARPNESS = 0.6  # of the states' scores; one Gaussian a state is too sure of itself


@dataclass(frozen=True)
class Tuning:
    steps: int
    rate: float
    dropout: float
    input_noise: float
    share: float  # of the change that is kept: the rest guards words that were not said


def fine_tuned(
    projection: Projection,
    mixtures: Mixtures,
    copies: Sequence[Copy],
    stream: int,
    tuning: Tuning,
    rng: np.random.Generator,
) -> Projection:
    examples = Examples(copies, stream, projection.offsets, mixtures.state_count, rng)
    mean, deviation = input_scale(examples)
    before = list(zip(projection.weights, projection.biases, strict=True))
    weights, bias = before[0]
    standardised = weights * deviation[:, None], bias + mean @ weights
    network = Network([standardised, *before[1:], _head(mixtures)])
    batches = examples.batches(mean, deviation, tuning.input_noise)
    network.learn(
        batches,
        tuning.steps,
        rng,
        rate=tuning.rate,
        dropout=tuning.dropout,
        decay=0,
        fixed_head=True,
    )
    after = [without_scaling(network.layers[0], mean, deviation), *network.layers[1:-1]]
    blended = (
        tuple(
            old[part] + tuning.share * (new[part] - old[part])
            for old, new in zip(before, after, strict=True)
        )
        for part in range(2)
    )
    return Projection(projection.offsets, *blended)


def _head(mixtures: Mixtures) -> Layer:
    """Scores each state by its mean. Features have unit variance within one, so that is linear."""
    weighted = np.exp(mixtures.log_weights)[:, None] * mixtures.means
    means = np.add.reduceat(weighted, mixtures.first[:-1])
    bias = -SHARPNESS / 2 * (means**2).sum(axis=1)
    return (SHARPNESS * means.T).astype(np.float32), bias.astype(np.float32)

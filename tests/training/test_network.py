import numpy as np
import pytest
from scipy.special import log_softmax, logsumexp

from rtavsr.model.topology import OTHER_SPEECH
from rtavsr.training.network.layers import (
    LABEL_SMOOTHING,
    Batch,
    Network,
    cross_entropy_error,
    random_layers,
)
from rtavsr.training.network.linear import discriminants


def log_posteriors(layers, batch):
    values = batch.inputs
    for n, (weights, bias) in enumerate(layers):
        values = values @ weights + bias
        values = np.maximum(values, 0) if n < len(layers) - 2 else values
    return log_softmax(values + batch.log_priors, axis=1)


def test_gradients_agree_with_finite_differences():
    rng = np.random.default_rng(0)
    layers = [(np.float64(w), np.float64(b)) for w, b in random_layers([4, 6, 5, 3, 5], rng)]
    batch = Batch(rng.normal(size=(10, 4)), np.arange(10) % 5, rng.normal(size=(10, 5)))

    def loss():
        logs = log_posteriors(layers, batch)
        own = (1 - LABEL_SMOOTHING) * logs[
            np.arange(10), batch.states
        ] + LABEL_SMOOTHING * logs.mean(1)
        return -np.where(batch.states == OTHER_SPEECH, logsumexp(logs[:, 1:], axis=1), own).mean()

    gradients = Network(layers, 2, cross_entropy_error).gradients(batch, np.ones(1000), rng)
    for (weights, _), gradient in zip(layers, gradients, strict=True):
        for index in np.ndindex(weights.shape):
            before = loss()
            weights[index] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(gradient[index], abs=1e-5)


def test_learns_what_no_linear_map_can():
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((500, 2), np.float32)
    batch = Batch(inputs, 2 + (inputs.prod(axis=1) > 0), np.zeros((500, 4), np.float32))
    network = Network(random_layers([2, 16, 2, 4], rng), 1, cross_entropy_error)
    network.learn([batch] * 200, 200, rng, rate=1e-2, dropout=0, decay=0)
    assert np.mean(log_posteriors(network.layers, batch).argmax(axis=1) == batch.states) > 0.95


def test_lda_finds_the_telling_direction_and_whitens_it():
    rng = np.random.default_rng(0)
    classes = np.arange(4000) % 2
    inputs = rng.standard_normal((4000, 3), np.float32) * np.float32([9, 0.1, 3])
    inputs[:, 1] += classes
    weights, bias = discriminants(inputs, classes, 1)
    projected = (inputs @ weights + bias)[:, 0]
    assert projected[classes == 0].std() == pytest.approx(1, abs=0.05)
    assert abs(projected[classes == 0].mean()) == pytest.approx(5, abs=0.2)

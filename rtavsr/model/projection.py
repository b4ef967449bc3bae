"""The transform from a spliced stream to the few features that its mixtures model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rtavsr.jit import kernel


@dataclass(frozen=True)
class Projection:
    """Affine layers with a ReLU between them. With one layer it is plain LDA or PCA."""

    offsets: np.ndarray  # [n] int64, ascending: the moments spliced, in steps of 10 ms
    weights: tuple[np.ndarray, ...]  # [inputs, outputs] float32
    biases: tuple[np.ndarray, ...]  # [outputs] float32

    @property
    def size(self) -> int:
        return len(self.biases[-1])

    def apply(self, spliced: np.ndarray) -> np.ndarray:
        """Many frames at once: [frames, inputs] to [frames, size]."""
        values = spliced
        for layer, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            values = (np.maximum(values, 0) if layer else values) @ weights + bias
        return values

    @cached_property
    def packed(self) -> tuple[np.ndarray, np.ndarray]:
        """Each layer's bias and weights in one run of memory, and the layers' sizes."""
        layers = [np.vstack(layer).ravel() for layer in zip(self.biases, self.weights, strict=True)]
        sizes = [len(self.weights[0]), *map(len, self.biases)]
        return np.concatenate(layers).astype(np.float32), np.array(sizes)


class Projector:
    """Applies a projection to one frame at a time, allocating nothing."""

    def __init__(self, projection: Projection) -> None:
        self._parameters, self._sizes = projection.packed
        self._values = np.zeros((2, self._sizes.max()), np.float32)
        self._live = np.zeros(self._sizes.max() + 4, np.uint32)

    def apply(self, spliced: np.ndarray, out: np.ndarray) -> None:
        _project(spliced, self._parameters, self._sizes, self._values, self._live, out)


@kernel
def _project(
    spliced: np.ndarray,
    parameters: np.ndarray,
    sizes: np.ndarray,
    values: np.ndarray,
    live: np.ndarray,
    out: np.ndarray,
) -> None:
    start = 0
    x = spliced
    for layer in range(len(sizes) - 1):
        inputs, outputs = sizes[layer], sizes[layer + 1]
        y = values[layer % 2]
        bias = parameters[start : start + outputs]
        weights = parameters[start + outputs :]
        start += (inputs + 1) * outputs
        for j in range(outputs):
            y[j] = bias[j]
        count = 0  # the ReLU silences most inputs, whose weights need not be read
        for i in range(inputs):
            live[count] = i
            count += layer == 0 or x[i] > 0
        for k in range(0, count - 3, 4):  # four rows a pass: a quarter of the stores to y
            a, b, c, d = live[k], live[k + 1], live[k + 2], live[k + 3]
            xa, xb, xc, xd = x[a], x[b], x[c], x[d]
            wa, wb = weights[a * outputs :], weights[b * outputs :]
            wc, wd = weights[c * outputs :], weights[d * outputs :]
            for j in range(outputs):
                y[j] += xa * wa[j] + xb * wb[j] + xc * wc[j] + xd * wd[j]
        for k in range(count - count % 4, count):
            xa, wa = x[live[k]], weights[live[k] * outputs :]
            for j in range(outputs):
                y[j] += xa * wa[j]
        x = y
    for j in range(sizes[-1]):
        out[j] = x[j]

"""The time-delay network that turns a spliced stream into the few features its mixtures model."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rtavsr.model.quantising import Coded

NORM_FLOOR = 1e-5  # added to a mean square


@dataclass(frozen=True, eq=False)
class Blocks:
    """Residual blocks that remember the past. Each adds relu(expand(squeeze(normalised input))).

    Both products read two frames: the one a dilation earlier, then this one.
    """

    dilations: np.ndarray  # [blocks] int64
    squeeze: np.ndarray | Coded  # [blocks * 2 * width, narrow] float32
    expand: np.ndarray | Coded  # [blocks * 2 * narrow, width] float32
    biases: np.ndarray  # [blocks, width] float32

    def each(self) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
        """Every block's dilation, squeeze, expand and bias."""
        wide, narrow = 2 * self.expand.shape[1], 2 * self.squeeze.shape[1]
        for n, (dilation, bias) in enumerate(zip(self.dilations, self.biases, strict=True)):
            squeeze = self.squeeze[n * wide : (n + 1) * wide]
            yield dilation, squeeze, self.expand[n * narrow : (n + 1) * narrow], bias

    def apply(self, values: np.ndarray, added: dict[int, np.ndarray]) -> np.ndarray:
        """`values` are [frames, width], and so is what is `added` before the blocks it names."""
        for n, (dilation, squeeze, expand, bias) in enumerate(self.each()):
            values = values + added.get(n, 0)
            narrow = _with_past(_normalised(values), dilation) @ squeeze
            values = values + np.maximum(_with_past(narrow, dilation) @ expand + bias, 0)
        return _normalised(values)


@dataclass(frozen=True, eq=False)
class LipInput:
    """Which lip values the voice's network takes, as `decoding.streams.lip_input` makes them."""

    mixing: np.ndarray  # [1 + the tracker's features, values] float32; the opening comes first
    offsets: np.ndarray  # [n] int64, ascending: the moments spliced, in steps of 10 ms
    mean_seconds: float  # the values' mean over so long is taken off

    @property
    def size(self) -> int:
        """The values at each offset, then how well the lips are seen."""
        return len(self.offsets) * self.mixing.shape[1] + 1


@dataclass(frozen=True, eq=False)
class Side:
    """A second input, which is added before some blocks. It has no bias, so zeros add nothing."""

    lips: LipInput
    hidden: np.ndarray  # [lips.size, units] float32, followed by a ReLU
    blocks: np.ndarray  # [n] int64, ascending
    weights: np.ndarray  # [n * units, width] float32

    def added(self, side: np.ndarray) -> dict[int, np.ndarray]:
        """From [frames, lips.size] to [frames, width] for each of the blocks."""
        hidden, parts = np.maximum(side @ self.hidden, 0), np.split(self.weights, len(self.blocks))
        return {block: hidden @ part for block, part in zip(self.blocks, parts, strict=True)}


@dataclass(frozen=True, eq=False)
class Projection:
    """Affine layers with a ReLU between them. With one layer it is plain LDA or PCA."""

    offsets: np.ndarray  # [n] int64, ascending: the moments spliced, in steps of 10 ms
    weights: tuple[np.ndarray, ...]  # [inputs, outputs] float32
    biases: tuple[np.ndarray, ...]  # [outputs] float32
    blocks: Blocks | None = None  # after the first layer's ReLU
    side: Side | None = None  # only beside blocks

    @property
    def size(self) -> int:
        return len(self.biases[-1])

    def apply(self, spliced: np.ndarray, side: np.ndarray | None = None) -> np.ndarray:
        """[frames, inputs] to [frames, size]. With blocks, the frames are a stream's first.

        `side` is [frames, side inputs]. None, or a row of zeros, means that no lips are seen.
        """
        if not self.blocks:
            return self._layers(spliced)
        added = self.side.added(side) if self.side and side is not None else {}
        values = np.maximum(spliced @ self.weights[0] + self.biases[0], 0)
        return self.head.apply(np.maximum(self.blocks.apply(values, added), 0))

    @property
    def head(self) -> "Projection":
        """The layers after the blocks, which have no memory."""
        return Projection(self.offsets, self.weights[1:], self.biases[1:]) if self.blocks else self

    def _layers(self, values: np.ndarray) -> np.ndarray:
        for layer, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            values = (np.maximum(values, 0) if layer else values) @ weights + bias
        return values


def _normalised(values: np.ndarray) -> np.ndarray:
    return values / np.sqrt(np.mean(values**2, axis=1, keepdims=True) + np.float32(NORM_FLOOR))


def _with_past(values: np.ndarray, dilation: int) -> np.ndarray:
    return np.hstack([np.pad(values, ((dilation, 0), (0, 0)))[: len(values)], values])

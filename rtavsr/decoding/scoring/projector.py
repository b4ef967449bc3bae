"""A stream's network, run a frame at a time and allocating nothing."""

from functools import lru_cache

import numpy as np

from rtavsr.jit import kernel
from rtavsr.model.projection import NORM_FLOOR, Projection
from rtavsr.model.quantising import quantised, widened

INPUT_RANGE = 8191  # with 8-bit weights, 2,000 such products fit in 32 bits
MAX_CODED_INPUTS = 2_000
# The columns of a packed layer: its shape, and where its parts start.
INPUTS, OUTPUTS, CODED, WEIGHTS, RANGES, BIAS = range(6)


class Projector:
    def __init__(self, projection: Projection) -> None:
        self._packed = layers, *_, dilations = _pack(projection)
        widest = layers[:, [INPUTS, OUTPUTS]].max()
        self._values = np.zeros((4, widest), np.float32)
        self._scaled = np.zeros(widest, np.int16)
        # [block, its input or its narrow layer, frames as a ring, values]
        shape = len(dilations), 2, dilations.max(initial=0) + 1, layers[0, OUTPUTS]
        self._past = np.zeros(shape, np.float32)
        self._frames = 0

    def apply(self, spliced: np.ndarray, out: np.ndarray) -> None:
        _project(spliced, self._frames, self._past, self._values, self._scaled, *self._packed, out)
        self._frames += 1


@lru_cache(maxsize=8)
def _pack(projection: Projection) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The layers' table, their floats, their 8-bit codes, and the blocks' dilations.

    Weights that were stored in 8 bits run in 8 bits, which keeps them in the processor's cache.
    """
    layers = list(zip(projection.weights, projection.biases, strict=True))
    dilations = np.zeros(0, np.int64)
    if blocks := projection.blocks:
        dilations = blocks.dilations
        parts = (np.split(matrix, len(dilations)) for matrix in (blocks.squeeze, blocks.expand))
        none = np.zeros(blocks.squeeze.shape[1], np.float32)
        for squeeze, expand, bias in zip(*parts, blocks.biases, strict=True):
            place = len(layers) - len(projection.weights) + 1
            layers[place:place] = (squeeze, none), (expand, bias)
    table, floats, codes = [], [np.zeros(0, np.float32)], [np.zeros(0, np.int8)]
    for weights, bias in layers:
        at, coded = sum(map(len, floats)), False
        if weights.size and len(weights) <= MAX_CODED_INPUTS:
            own, ranges = quantised(weights)
            coded = bool(np.all(np.abs(widened(own, ranges) - weights) <= ranges[:, 1:] / 50))
        if coded:
            table.append([*weights.shape, 1, sum(map(len, codes)), at + len(bias), at])
            floats += [bias, ranges.T.ravel()]
            codes.append(own.T.ravel())
        else:
            table.append([*weights.shape, 0, at + len(bias), 0, at])
            floats += [bias, weights.T.ravel()]
    return (
        np.array(table),
        np.concatenate(floats, dtype=np.float32),
        np.concatenate(codes),
        dilations,
    )


@kernel
def _project(
    spliced: np.ndarray,
    frame: int,
    past: np.ndarray,
    values: np.ndarray,
    scaled: np.ndarray,
    layers: np.ndarray,
    floats: np.ndarray,
    codes: np.ndarray,
    dilations: np.ndarray,
    out: np.ndarray,
) -> None:
    x, y, pair, narrow = values[0], values[1], values[2], values[3]
    _affine(spliced, layers[0], floats, codes, scaled, x)
    width, ring = layers[0, OUTPUTS], past.shape[2]
    if len(dilations):
        for j in range(width):
            x[j] = max(x[j], np.float32(0))
        for block in range(len(dilations)):
            squeeze, expand = layers[1 + 2 * block], layers[2 + 2 * block]
            now, then = frame % ring, (frame - dilations[block]) % ring
            _remember(x, _norm_scale(x, width), width, past[block, 0], now, then, pair)
            _affine(pair, squeeze, floats, codes, scaled, narrow)
            _remember(narrow, np.float32(1), squeeze[OUTPUTS], past[block, 1], now, then, pair)
            _affine(pair, expand, floats, codes, scaled, y)
            for j in range(width):
                x[j] += max(y[j], np.float32(0))
        scale = _norm_scale(x, width)
        for j in range(width):
            x[j] *= scale
    for layer in layers[1 + 2 * len(dilations) :]:
        for j in range(layer[INPUTS]):
            y[j] = max(x[j], np.float32(0))
        _affine(y, layer, floats, codes, scaled, x)
    for j in range(len(out)):
        out[j] = x[j]


@kernel
def _norm_scale(x: np.ndarray, width: int) -> np.float32:
    total = np.float32(0)
    for j in range(width):
        total += x[j] * x[j]
    return np.float32(1 / np.sqrt(total / width + NORM_FLOOR))


@kernel
def _remember(
    x: np.ndarray,
    scale: np.float32,
    size: int,
    ring: np.ndarray,
    now: int,
    then: int,
    pair: np.ndarray,
) -> None:
    """Keep the scaled `x` in the ring, and fill `pair` with the earlier frame's and with it."""
    kept, earlier, second = ring[now], ring[then], pair[size:]
    for j in range(size):
        kept[j] = second[j] = x[j] * scale
    for j in range(size):
        pair[j] = earlier[j]


@kernel
def _affine(
    x: np.ndarray,
    layer: np.ndarray,
    floats: np.ndarray,
    codes: np.ndarray,
    scaled: np.ndarray,
    y: np.ndarray,
) -> None:
    inputs, outputs, bias = layer[INPUTS], layer[OUTPUTS], floats[layer[BIAS] :]
    if not layer[CODED]:
        for j in range(outputs):
            row, total = floats[layer[WEIGHTS] + j * inputs :], bias[j]
            for i in range(inputs):
                total += x[i] * row[i]
            y[j] = total
        return
    centres, steps = floats[layer[RANGES] :], floats[layer[RANGES] + inputs :]
    shared = square = np.float32(0)
    for i in range(inputs):
        shared += x[i] * centres[i]
        square += (x[i] * steps[i]) * (x[i] * steps[i])
    unit = np.float32(np.sqrt(square) / INPUT_RANGE + 1e-30)  # no value exceeds their norm
    for i in range(inputs):
        scaled[i] = np.int32(np.rint(x[i] * steps[i] / unit))
    _products(scaled, codes[layer[WEIGHTS] :], inputs, outputs, y)
    for j in range(outputs):
        y[j] = y[j] * unit + shared + bias[j]


@kernel
def _products(x: np.ndarray, codes: np.ndarray, inputs: int, outputs: int, y: np.ndarray) -> None:
    """Sums kept to 32 bits become the processor's dot-product instructions."""
    size, last = np.uint64(inputs), outputs - 1
    for j in range(0, outputs, 4):
        j1, j2, j3 = min(j + 1, last), min(j + 2, last), min(j + 3, last)
        p, q = np.uint64(j * inputs), np.uint64(j1 * inputs)
        r, s = np.uint64(j2 * inputs), np.uint64(j3 * inputs)
        a = b = c = d = np.int32(0)
        for i in range(size):
            value = np.int32(x[i])
            a, b = np.int32(a + value * codes[p + i]), np.int32(b + value * codes[q + i])
            c, d = np.int32(c + value * codes[r + i]), np.int32(d + value * codes[s + i])
        y[j], y[j1], y[j2], y[j3] = a, b, c, d

"""A stream's network, run on a few frames at a time and allocating nothing."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from rtavsr.compiled.jit import kernel_in_place, simd
from rtavsr.model.projection import NORM_FLOOR, Projection
from rtavsr.model.quantising import quantised, widened

GROUP, LANES = simd.GROUP, simd.LANES
BATCH = 4  # frames that share one pass over the weights
INPUT_RANGE = 8191  # with 8-bit weights, 2,000 such products fit in 32 bits
MAX_CODED_INPUTS = 2_000
# The columns of a packed layer: its shape, and where its parts start.
INPUTS, OUTPUTS, CODED, WEIGHTS, RANGES, BIAS = range(6)
NO_SIDE = np.zeros((0, 0), np.float32)


class Projector:
    """A frame's result does not depend on how many others came with it."""

    def __init__(self, projection: Projection) -> None:
        self._packed = layers, side_layers, *_, dilations = _pack(projection)
        self._side_size = projection.side.lips.size if projection.side else 0
        shapes = np.vstack([layers, side_layers])[:, [INPUTS, OUTPUTS]]
        widest = shapes.max() + LANES + 2  # a tile's overhang, and 2 notes
        self._values = np.zeros((4, BATCH, widest), np.float32)
        self._scaled = np.zeros((BATCH, widest), np.int16)
        # [block, its input or its narrow layer, frames as a ring, values]
        shape = len(dilations), 2, dilations.max(initial=0) + 1, layers[0, OUTPUTS]
        self._past = np.zeros(shape, np.float32)
        self._frames = 0

    def apply(
        self, spliced: np.ndarray, out: np.ndarray, column: int = 0, side: np.ndarray | None = None
    ) -> None:
        """The next frame, or the next [frames, inputs]. It fills `out` from this `column` on.

        `side` is the same frames' side input, in float32. None, or a row of zeros, means that no
        lips are seen. A network without a side input ignores it.
        """
        if spliced.ndim == 1:
            spliced, out = spliced[None], out[None]
        if side is None or not self._side_size:
            side = NO_SIDE
        else:
            side = side.reshape(len(spliced), self._side_size)  # the kernel checks no index
        _project(
            spliced,
            side,
            self._frames,
            self._past,
            self._values,
            self._scaled,
            *self._packed,
            out,
            column,
        )
        self._frames += len(spliced)


@lru_cache(maxsize=8)
def _pack(
    projection: Projection,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The tables of the layers and of the side's, their floats, their codes, and the dilations.

    The side's table has its hidden layer, then a layer for each block, of which most are empty.
    Weights that were stored in 8 bits run in 8 bits, which keeps them in the processor's cache.
    """
    dilations = projection.blocks.dilations if projection.blocks else np.zeros(0, np.int64)
    main = len(projection.weights) + 2 * len(dilations)
    table, floats, codes = [], [np.zeros(0, np.float32)], [np.zeros(0, np.int8)]
    for weights, bias in _layers(projection):
        at, coded = sum(map(len, floats)), False
        if weights.size and len(weights) <= MAX_CODED_INPUTS:
            own, ranges = quantised(weights)
            coded = bool(np.all(np.abs(widened(own, ranges) - weights) <= ranges[:, 1:] / 50))
        if coded:
            table.append([*weights.shape, 1, sum(map(len, codes)), at + len(bias), at])
            floats += [bias, ranges.T.ravel()]
            codes.append(_in_tiles(own))
        else:
            table.append([*weights.shape, 0, at + len(bias), 0, at])
            floats += [bias, weights.T.ravel()]
    return (
        np.array(table[:main]),
        np.array(table[main:], np.int64).reshape(-1, BIAS + 1),
        np.concatenate(floats, dtype=np.float32),
        np.concatenate(codes),
        dilations,
    )


def _layers(projection: Projection) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The weights and biases in the order of `_pack`'s tables, widened one block at a time."""
    first, *rest = zip(projection.weights, projection.biases, strict=True)
    yield first
    for _, squeeze, expand, bias in projection.blocks.each() if projection.blocks else ():
        yield from ((squeeze, np.zeros(squeeze.shape[1], np.float32)), (expand, bias))
    yield from rest
    if (side := projection.side) and projection.blocks:
        entries = dict(zip(side.blocks, np.split(side.weights, len(side.blocks)), strict=True))
        added = (entries.get(n, NO_SIDE) for n in range(len(projection.blocks.dilations)))
        for matrix in (side.hidden, *added):
            yield matrix, np.zeros(matrix.shape[1], np.float32)


def _in_tiles(codes: np.ndarray) -> np.ndarray:
    """[inputs, outputs], padded, as a flat [outputs / LANES, inputs / GROUP, a tile]."""
    inputs, outputs = codes.shape
    padded = np.zeros((inputs + -inputs % GROUP, outputs + -outputs % LANES), np.int8)
    padded[:inputs, :outputs] = codes
    tiles = padded.reshape(len(padded) // GROUP, GROUP, -1, LANES).transpose(2, 0, 1, 3)
    return tiles.reshape(-1, GROUP * LANES).take(simd.PLACES.argsort(axis=None), axis=1).ravel()


@kernel_in_place
def _project(
    spliced: np.ndarray,
    side: np.ndarray,
    frame: int,
    past: np.ndarray,
    values: np.ndarray,
    scaled: np.ndarray,
    layers: np.ndarray,
    side_layers: np.ndarray,
    floats: np.ndarray,
    codes: np.ndarray,
    dilations: np.ndarray,
    out: np.ndarray,
    column: int,
) -> None:
    width, ring, zero = layers[0, OUTPUTS], past.shape[2], np.float32(0)
    for first in range(0, len(spliced), BATCH):
        count = min(len(spliced) - first, BATCH)
        x, y, pair = values[0, :count], values[1, :count], values[2, :count]
        _affine(spliced[first : first + count], layers[0], floats, codes, scaled, x)
        if len(dilations):
            _rectify(x, width, x)
            lips, hidden = side[first : first + count], values[3, :count]
            seen = _any(lips)
            if seen:
                _affine(lips, side_layers[0], floats, codes, scaled, hidden)
                _rectify(hidden, side_layers[0, OUTPUTS], hidden)
            for block in range(len(dilations)):
                squeeze, expand = layers[1 + 2 * block], layers[2 + 2 * block]
                if seen and side_layers[1 + block, OUTPUTS]:
                    _affine(hidden, side_layers[1 + block], floats, codes, scaled, y)
                    for t in range(count):
                        for j in range(width):
                            x[t, j] += y[t, j]
                for t in range(count):
                    now, scale = frame + first + t, _norm_scale(x[t], width)
                    then = (now - dilations[block]) % ring
                    _remember(x[t], scale, width, past[block, 0], now % ring, then, pair[t])
                _affine(pair, squeeze, floats, codes, scaled, y)
                for t in range(count):
                    now, size = frame + first + t, squeeze[OUTPUTS]
                    then = (now - dilations[block]) % ring
                    _remember(y[t], np.float32(1), size, past[block, 1], now % ring, then, pair[t])
                _affine(pair, expand, floats, codes, scaled, y)
                for t in range(count):
                    for j in range(width):
                        x[t, j] += max(y[t, j], zero)
            for t in range(count):
                scale = _norm_scale(x[t], width)
                for j in range(width):
                    x[t, j] *= scale
        for layer in layers[1 + 2 * len(dilations) :]:
            _rectify(x, layer[INPUTS], y)
            _affine(y, layer, floats, codes, scaled, x)
        for t in range(count):
            for j in range(min(layers[-1, OUTPUTS], out.shape[1] - column)):
                out[first + t, column + j] = x[t, j]


@kernel_in_place
def _any(x: np.ndarray) -> bool:
    for t in range(len(x)):
        for j in range(x.shape[1]):
            if x[t, j]:
                return True
    return False


@kernel_in_place
def _rectify(x: np.ndarray, width: int, out: np.ndarray) -> None:
    for t in range(len(x)):
        for j in range(width):
            out[t, j] = max(x[t, j], np.float32(0))


@kernel_in_place
def _norm_scale(x: np.ndarray, width: int) -> np.float32:
    total = np.float32(0)
    for j in range(width):
        total += x[j] * x[j]
    return np.float32(1 / np.sqrt(total / width + NORM_FLOOR))


@kernel_in_place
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


@kernel_in_place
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
            row = floats[layer[WEIGHTS] + j * inputs :]
            for t in range(len(x)):
                total = bias[j]
                for i in range(inputs):
                    total += x[t, i] * row[i]
                y[t, j] = total
        return
    centres, steps = floats[layer[RANGES] :], floats[layer[RANGES] + inputs :]
    for t in range(len(x)):
        shared = square = np.float32(0)
        for i in range(inputs):
            shared += x[t, i] * centres[i]
            square += (x[t, i] * steps[i]) * (x[t, i] * steps[i])
        unit = np.float32(np.sqrt(square) / INPUT_RANGE + 1e-30)  # no value exceeds their norm
        for i in range(inputs):
            scaled[t, i] = np.int32(np.rint(x[t, i] * steps[i] / unit))
        y[t, -2], y[t, -1] = unit, shared
    _products(scaled, codes[layer[WEIGHTS] :], inputs, outputs, y)
    for t in range(len(x)):
        unit, shared = y[t, -2], y[t, -1]
        for j in range(outputs):
            y[t, j] = y[t, j] * unit + shared + bias[j]


@kernel_in_place
def _products(x: np.ndarray, codes: np.ndarray, inputs: int, outputs: int, y: np.ndarray) -> None:
    """With two or three frames, `y`'s rows beyond its end are written too, up to BATCH."""
    at, stride, width = 0, x.shape[1], y.shape[1]
    for j in range(0, outputs, LANES):
        a = b = c = d = simd.no_sums()
        if len(y) == 1:
            for i in range(0, inputs, GROUP):
                a = simd.add_products(a, simd.load_codes(codes, at), x, i)
                at += GROUP * LANES
        else:
            for i in range(0, inputs, GROUP):
                tile = simd.load_codes(codes, at)
                a = simd.add_products(a, tile, x, i)
                b = simd.add_products(b, tile, x, i + stride)
                c = simd.add_products(c, tile, x, i + 2 * stride)
                d = simd.add_products(d, tile, x, i + 3 * stride)
                at += GROUP * LANES
            simd.store(y, j + width, simd.as_floats(b))
            simd.store(y, j + 2 * width, simd.as_floats(c))
            simd.store(y, j + 3 * width, simd.as_floats(d))
        simd.store(y, j, simd.as_floats(a))

"""The side input of the voice's network, from lip frames at whatever times the camera gave them.

A row depends only on its moment and on the frames up to `reach` after it. So it can be made again
later, or for another camera lag.
"""

import numpy as np

from rtavsr.compiled.jit import kernel_in_place
from rtavsr.model.front_end import ROW_SECONDS
from rtavsr.model.projection import LipInput

# The lips count in full at a moment this close to a frame, and not at all this far from any.
NEAR_SECONDS, FAR_SECONDS = 0.07, 0.13
GOOD_QUALITY = 0.4  # a turned head scores low, and still shows whether its mouth moves


def reach(lips: LipInput) -> float:
    """The seconds of future that a row needs."""
    return lips.offsets.item(-1) * ROW_SECONDS


def lip_input(
    lips: LipInput,
    times: np.ndarray,
    features: np.ndarray,
    openings: np.ndarray,
    qualities: np.ndarray,
    moments: np.ndarray,
) -> np.ndarray:
    """[moments, lips.size], with zeros wherever no face is seen.

    `times`, `features`, `openings` and `qualities` are the fields of the stored `LipFrame`s, oldest
    first. `moments` ascend, in seconds on the same clock.
    """
    limits = moments[[0, -1]] + reach(lips) if len(moments) else (0, 0)
    own = slice(*np.searchsorted(times, (limits[0] - lips.mean_seconds, limits[1]), "right"))
    values = np.outer(openings[own], lips.mixing[0]) + features[own] @ lips.mixing[1:]
    return spliced_values(lips, times[own], values, qualities[own], moments)


def spliced_values(
    lips: LipInput,
    times: np.ndarray,
    values: np.ndarray,
    qualities: np.ndarray,
    moments: np.ndarray,
) -> np.ndarray:
    """As `lip_input`, for [frames, values] that are already mixed."""
    out = np.zeros((len(moments), lips.size), np.float32)
    weights = np.minimum(qualities / GOOD_QUALITY, 1)
    times, values, weights, moments = (
        np.ascontiguousarray(each, np.float64) for each in (times, values, weights, moments)
    )
    offsets, mean = lips.offsets * ROW_SECONDS, np.empty(values.shape[1])
    _splice(times, values, weights, moments, offsets, lips.mean_seconds, mean, out)
    return out


@kernel_in_place
def _splice(
    times: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    moments: np.ndarray,
    offsets: np.ndarray,
    mean_seconds: float,
    mean: np.ndarray,
    out: np.ndarray,
) -> None:
    size, first, end = values.shape[1], 0, 0
    for row in range(len(moments)):
        newest = moments[row] + offsets[-1]
        while end < len(times) and times[end] <= newest:
            end += 1
        while first < end and times[first] <= newest - mean_seconds:
            first += 1
        mean[:], total = 0.0, 0.0
        for frame in range(first, end):
            total += weights[frame]
            for d in range(size):
                mean[d] += weights[frame] * values[frame, d]
        after = first
        for k in range(len(offsets) if total else 0):
            time = moments[row] + offsets[k]
            while after < end - 1 and times[after] < time:
                after += 1
            before = max(after - 1, first)
            gap = times[after] - times[before]
            share = min(max((time - times[before]) / gap, 0.0), 1.0) if gap else 1.0
            nearest = after if share > 0.5 else before
            if gap > 2 * FAR_SECONDS:  # the face was lost in between
                share = np.rint(share)
            closeness = (FAR_SECONDS - abs(time - times[nearest])) / (FAR_SECONDS - NEAR_SECONDS)
            weight = weights[nearest] * min(max(closeness, 0.0), 1.0)
            for d in range(size):
                value = values[before, d] + share * (values[after, d] - values[before, d])
                # A turn of the head or a slip of the tracker is far larger than any speech.
                out[row, k * size + d] = weight * np.arcsinh(value - mean[d] / total)
            out[row, -1] += weight / len(offsets)

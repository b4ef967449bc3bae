"""The mouth region as two vectors, shape and texture.

Both are averaged with their mirror image. Speech is symmetric, while side light and a turned head
mostly are not; and a mirrored camera then changes nothing.
"""

from typing import NamedTuple

import numpy as np

from rtavsr.vision import kernels
from rtavsr.vision.landmarks import CHIN, LIPS, MIRROR, Pose
from rtavsr.vision.patch import Patch
from rtavsr.vision.warp import PiecewiseAffineWarp

# How much of the lips' movement the texture's warp follows. Warping from the speaker's mean shape
# puts everyone's lips in the same place; following all of the movement would hide it.
_FOLLOW = 0.5

_POINTS = np.r_[np.arange(len(MIRROR))[LIPS], CHIN]
_HALF = _POINTS[MIRROR[_POINTS] >= _POINTS]


class Mouth(NamedTuple):
    shape: np.ndarray  # face units
    texture: np.ndarray  # brightness, then redness; in units of `brightness`
    brightness: float  # the mean, in grey levels
    contrast: float  # the standard deviation of the texture's brightness


class MouthGauge:
    """Each measurement overwrites the arrays of the last."""

    def __init__(self, warp: PiecewiseAffineWarp) -> None:
        self._out = (
            np.empty(2 * len(_HALF), np.float32),
            np.empty(2 * len(warp.positions), np.float32),
        )
        self._fixed: tuple = _FOLLOW, MIRROR, _HALF, warp.layout, *warp.scratch(), *self._out

    def measure(self, patch: Patch, pose: Pose, shape: np.ndarray, mean_shape: np.ndarray) -> Mouth:
        grey, redness, origin, step = patch
        place = pose.scale / step, (pose.shift - origin) / step
        levels = kernels.mouth(grey, redness, *place, shape, mean_shape, *self._fixed)
        return Mouth(*self._out, *levels)

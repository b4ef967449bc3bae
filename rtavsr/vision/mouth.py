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
_OTHER_HALF = MIRROR[_HALF]


class Mouth(NamedTuple):
    shape: np.ndarray  # face units
    texture: np.ndarray  # brightness, then redness; in units of `brightness`
    brightness: float  # the mean, in grey levels
    contrast: float  # the standard deviation of the texture's brightness


def measure_mouth(
    warp: PiecewiseAffineWarp, patch: Patch, pose: Pose, shape: np.ndarray, mean_shape: np.ndarray
) -> Mouth:
    mesh = patch.locate(pose.place(mean_shape + _FOLLOW * (shape - mean_shape)))
    half = (shape[_HALF] - shape[_OTHER_HALF].conj()).astype(np.complex64) / 2
    measured = kernels.mouth_texture(patch.grey, patch.redness, mesh, MIRROR, warp.layout)
    return Mouth(half.view(np.float32), *measured)

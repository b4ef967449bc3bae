"""The mouth region as two vectors, shape and texture.

Both are averaged with their mirror image. Speech is symmetric, while side light and a turned head
mostly are not; and a mirrored camera then changes nothing.
"""

from typing import NamedTuple

import cv2
import numpy as np

from rtavsr.jit import kernel
from rtavsr.vision.landmarks import CHIN, LIPS, MIRROR, OUTER_LIPS, Pose
from rtavsr.vision.patch import Patch

_COLUMNS, _ROWS = 36, 36
_PIXEL = 0.028  # face units
_CENTRE_ROW = 15.5  # the lips' row: there is more chin in view than nose
_COLOUR_WEIGHT = 2.0

_POINTS = np.r_[np.arange(len(MIRROR))[LIPS], CHIN]
_HALF = _POINTS[MIRROR[_POINTS] >= _POINTS]


class Mouth(NamedTuple):
    shape: np.ndarray
    texture: np.ndarray


def measure_mouth(patch: Patch, mesh: np.ndarray, pose: Pose) -> Mouth:
    """`pose` gives the size and roll of the crop, which is centred on the lips."""
    shape = pose.remove(mesh)
    half = (shape[_HALF] - shape[MIRROR[_HALF]].conj()) / 2
    step = pose.scale * _PIXEL / patch.step
    centre = (complex(mesh[OUTER_LIPS].sum()) / OUTER_LIPS.stop - patch.origin) / patch.step
    corner = centre - step * complex((_COLUMNS - 1) / 2, _CENTRE_ROW)
    matrix = np.array([[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(
        patch.colour, matrix, (_COLUMNS, _ROWS), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    return Mouth(half.view(np.float64).astype(np.float32), _fold(crop))


@kernel
def _fold(crop: np.ndarray) -> np.ndarray:
    """Brightness, then redness at half the resolution, free of the picture's offset and gain."""
    rows, columns = crop.shape[0], crop.shape[1] // 2
    bright = np.zeros((rows, columns), np.float32)
    red = np.zeros((rows // 2, columns // 2), np.float32)
    for y in range(rows):
        for x in range(columns):
            for side in (x, 2 * columns - 1 - x):
                b, g, r = np.float32(crop[y, side, 0]), crop[y, side, 1], crop[y, side, 2]
                bright[y, x] += 0.114 * b + 0.587 * g + 0.299 * r
                red[y // 2, x // 2] += (np.float32(r) - np.float32(g)) * _COLOUR_WEIGHT / 4
    gain = np.float32(1 / (bright.std() + 1))
    return np.concatenate(((bright - bright.mean()).ravel(), (red - red.mean()).ravel())) * gain

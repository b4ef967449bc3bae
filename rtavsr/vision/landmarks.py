"""The points that are tracked, as a subset of MediaPipe's 468-point face mesh.

Throughout this package a point is the complex number x + iy, with pixel centres at whole numbers,
so that a similarity transform is one multiplication and one addition.
"""

from typing import NamedTuple

import numpy as np

# Closed loops: from the picture's left corner along the lower lip, and back along the upper.
_OUTER_LIPS = "61 146 91 181 84 17 314 405 321 375 291 409 270 269 267 0 37 39 40 185"
_INNER_LIPS = "78 95 88 178 87 14 317 402 318 324 308 415 310 311 312 13 82 81 80 191"
_RIGID_PAIRS = [(33, 263), (133, 362), (129, 358), (123, 352)]  # eye corners, nose, cheekbones
_RIGID_MIDDLE = [6, 4]  # the nose's bridge and tip
_SOFT_PAIRS = [(63, 293), (216, 436), (213, 433), (135, 364), (149, 378)]  # brows, cheeks, jaw
_SOFT_MIDDLE = [2, 200, 152]  # under the nose, and the chin

_PAIRS = _RIGID_PAIRS + _SOFT_PAIRS
_LIPS = [int(point) for point in f"{_OUTER_LIPS} {_INNER_LIPS}".split()]
_OTHERS = [point for pair in _PAIRS for point in pair] + _RIGID_MIDDLE + _SOFT_MIDDLE

NETWORK_POINTS = np.array(_LIPS + _OTHERS)  # the network's number for each of our points

# The rest index our own points.
OUTER_LIPS, LIPS = slice(0, 20), slice(0, 40)
LEFT_CORNER, RIGHT_CORNER = 0, 10
LOWER_LIP = np.r_[1:10, 21:30]  # its outer edge, then its inner, between the corners
_LOWER_MIDDLE, _UPPER_MIDDLE = 25, 35  # of the inner edges
LEFT_EYE, RIGHT_EYE, NOSE_TIP, CHIN = (40 + _OTHERS.index(point) for point in (33, 263, 4, 152))
RIGID = np.flatnonzero(np.isin(NETWORK_POINTS, [*np.ravel(_RIGID_PAIRS), *_RIGID_MIDDLE]))

_LOOP_MIRROR = (10 - np.arange(20)) % 20
MIRROR = np.arange(len(NETWORK_POINTS))  # each point's twin on the other side of the face
MIRROR[: 40 + 2 * len(_PAIRS)] = np.r_[
    _LOOP_MIRROR, 20 + _LOOP_MIRROR, 40 + (np.arange(2 * len(_PAIRS)) ^ 1)
]


class Pose(NamedTuple):
    """A similarity transform from face units, in which the eyes' outer corners are 1 apart."""

    scale: complex  # pixels a face unit, and roll
    shift: complex

    def place(self, shape: np.ndarray) -> np.ndarray:
        return shape * self.scale + self.shift

    def remove(self, mesh: np.ndarray) -> np.ndarray:
        return (mesh - self.shift) / self.scale


def procrustes(shape: np.ndarray, mesh: np.ndarray) -> Pose:
    """The pose that best lays `shape` on `mesh`, judged by the points that speech leaves still."""
    source, target = shape[RIGID], mesh[RIGID]
    centre = source.sum() / len(RIGID)
    scale = np.vdot(source - centre, target) / np.vdot(source - centre, source - centre)
    return Pose(complex(scale), complex(target.sum() / len(RIGID) - scale * centre))


def as_points(pairs: np.ndarray) -> np.ndarray:
    """Real [..., 2] to complex [...]."""
    return np.ascontiguousarray(pairs, np.float64).view(np.complex128)[..., 0]


def as_pairs(points: np.ndarray) -> np.ndarray:
    """Complex [...] to real [..., 2]."""
    return np.stack([points.real, points.imag], axis=-1)


def mouth_width(mesh: np.ndarray) -> float:
    return float(abs(mesh[RIGHT_CORNER] - mesh[LEFT_CORNER]))


def lip_distance(mesh: np.ndarray, reference: np.ndarray) -> float:
    """The mean distance between two meshes' lip points, in the reference's mouth widths."""
    return float(np.abs(mesh[LIPS] - reference[LIPS]).mean()) / mouth_width(reference)


def lip_opening(shape: np.ndarray) -> float:
    """The gap between the middles of an upright shape's lips, in mouth widths."""
    return max(float((shape[_LOWER_MIDDLE] - shape[_UPPER_MIDDLE]).imag), 0) / mouth_width(shape)

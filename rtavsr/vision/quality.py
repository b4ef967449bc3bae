"""How far a frame's lip features can be trusted."""

from typing import NamedTuple

import numpy as np

from rtavsr.model.face import MouthModel
from rtavsr.vision.features import prepare_mouth
from rtavsr.vision.landmarks import LEFT_EYE, NOSE_TIP, OUTER_LIPS, RIGHT_EYE, procrustes
from rtavsr.vision.mouth import Mouth, measure_mouth
from rtavsr.vision.patch import Patch

_LIPS_ACROSS, _LIPS_DOWN = 0.34, 0.16  # face units from their centre
# Lips in a beard, or on skin unlike that of most training faces, look as little like the mean lips
# as a hand may. So they are read, at a quality too low to count as proof of a still face.
_LIKENESSES, _LIKENESS_QUALITIES = (0.4, 0.55), (0.55, 1.0)


class View(NamedTuple):
    """What the picture shows where the network puts the lips. It finds them under a hand too."""

    likeness: float  # correlation with the mean lips of training
    quality: float


def _ramp(value: float, useless: float, good: float) -> float:
    return min(max(float(value - useless) / (good - useless), 0.0), 1.0)


def frame_quality(fit_error: float, mouth: Mouth) -> float:
    """What may change from one frame to the next: the fit, and the light."""
    return _ramp(fit_error, 0.25, 0.06) * _ramp(mouth.brightness, 5, 35)


def judge_view(model: MouthModel, patch: Patch, mesh: np.ndarray) -> View:
    warp, _ = prepare_mouth(model)
    pose = procrustes(warp.reference, mesh)
    shape = pose.remove(mesh)
    mouth = measure_mouth(warp, patch, pose, shape, shape)
    offset = warp.positions - warp.reference[OUTER_LIPS].mean()
    lips = np.flatnonzero((offset.real / _LIPS_ACROSS) ** 2 + (offset.imag / _LIPS_DOWN) ** 2 < 1)

    # [seen or usual, brightness or redness, pixels]
    both = np.array([mouth.texture / mouth.contrast, model.mean_texture]).reshape(2, 2, -1)
    seen, usual = both[..., lips] - both[..., lips].mean(axis=2, keepdims=True)
    likeness = np.vdot(seen, usual) / (np.linalg.norm(seen) * np.linalg.norm(usual) + 1e-9)
    sharpness = warp.curvature(both[0, 0])[lips].std()
    turn = abs((shape[NOSE_TIP] - (shape[LEFT_EYE] + shape[RIGHT_EYE]) / 2).real)
    corners = patch.locate(mesh[OUTER_LIPS])
    height, width = patch.grey.shape
    inside = (abs(corners.real - width / 2) < width / 2) & (corners.imag < height)
    quality = (
        float(np.interp(likeness, _LIKENESSES, _LIKENESS_QUALITIES))
        * _ramp(sharpness, 0.02, 0.08)
        * _ramp(turn, 0.45, 0.15)  # about 50 and 20 degrees
        * _ramp(abs(pose.scale), 10, 30)  # pixels between the eyes' outer corners
        * _ramp(inside.mean(), 0.6, 1)
    )
    return View(float(likeness), quality)

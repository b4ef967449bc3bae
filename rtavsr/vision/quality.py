"""How far a frame's lip features can be trusted.

Nothing here compares the lips with other people's, as their colour, and their contrast with the
skin or hair around them, say who is in view and not how well.
"""

from typing import NamedTuple

import numpy as np

from rtavsr.model.face import MouthModel
from rtavsr.vision import kernels
from rtavsr.vision.features import prepare_mouth
from rtavsr.vision.landmarks import LEFT_EYE, MIRROR, NOSE_TIP, OUTER_LIPS, RIGHT_EYE, procrustes
from rtavsr.vision.mouth import Mouth
from rtavsr.vision.patch import Patch

_LIPS_ACROSS, _LIPS_DOWN = 0.34, 0.16  # face units from their centre
_HIGHLIGHT = 0.97  # the share of the face's box that is darker than its highlights
_FLAT = 0.2  # grey levels; keeps rounding from passing for detail


class View(NamedTuple):
    """What the picture shows where the network puts the lips. It finds them under a hand too."""

    symmetry: float  # the correlation of the left half's edges with the right's
    quality: float
    exposure: float  # the highlights' brightness over the mouth's: high for dark skin or a beard


def _ramp(value: float, useless: float, good: float) -> float:
    return min(max(float(value - useless) / (good - useless), 0.0), 1.0)


def frame_quality(view: View, fit_error: float, mouth: Mouth) -> float:
    """The last anchor's view, and what may have changed since: the fit, and the light."""
    light = _ramp(mouth.brightness * view.exposure, 14, 38)  # grey levels
    return view.quality * _ramp(fit_error, 0.25, 0.06) * light


def judge_view(model: MouthModel, patch: Patch, mesh: np.ndarray) -> View:
    warp, _ = prepare_mouth(model)
    pose = procrustes(warp.reference, mesh)
    shape, located = pose.remove(mesh), patch.locate(mesh)
    offset = warp.positions - warp.reference[OUTER_LIPS].mean()
    lips = np.flatnonzero((offset.real / _LIPS_ACROSS) ** 2 + (offset.imag / _LIPS_DOWN) ** 2 < 1)

    halves = [kernels.sample(patch.grey, side, warp.layout) for side in (located, located[MIRROR])]
    # Only edges that run across: side light and a slight turn make the others differ.
    left, right = (warp.gradient(half)[1, lips] * model.canvas.spacing for half in halves)
    left, right = left - left.mean(), right - right.mean()
    symmetry = np.mean(left * right) / (left.std() * right.std() + _FLAT**2)
    both = (halves[0] + halves[1]) / 2
    sharpness = warp.curvature(both)[lips].std() / (both[lips].std() + _FLAT)
    turn = abs((shape[NOSE_TIP] - (shape[LEFT_EYE] + shape[RIGHT_EYE]) / 2).real)
    corners = located[OUTER_LIPS]
    height, width = patch.grey.shape
    inside = (abs(corners.real - width / 2) < width / 2) & (corners.imag < height)
    quality = (
        _ramp(symmetry, 0.3, 0.55)
        * _ramp(sharpness, 0.06, 0.125)
        * _ramp(turn, 0.45, 0.15)  # about 50 and 20 degrees
        * _ramp(abs(pose.scale), 10, 30)  # pixels between the eyes' outer corners
        * _ramp(inside.mean(), 0.6, 1)
    )
    levels = np.bincount(patch.grey.ravel()).cumsum()
    highlight = np.searchsorted(levels, _HIGHLIGHT * levels[-1])
    return View(float(symmetry), quality, float(highlight / (both.mean() + 0.5)))

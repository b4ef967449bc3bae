"""From one person's mouth to lip features."""

import functools
import math
from typing import Any

import numpy as np

from rtavsr.model.face import FaceModel, MouthModel
from rtavsr.vision.aam import Fit
from rtavsr.vision.mouth import Mouth, measure_mouth
from rtavsr.vision.patch import Patch
from rtavsr.vision.warp import PiecewiseAffineWarp

_MEAN_SECONDS = 2.0  # short, so that a new file and a long run soon look alike
_STRANGENESS_SECONDS = 1.0
_BRIDGE_SECONDS = 0.4
_FIRST_STEP, _LONGEST_STEP = 0.04, 0.25  # seconds that the first frame, and any frame, counts for


class RunningMean:
    """Forgets by time, and until it has anything to forget is the plain mean over time."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._weight = 0.0
        self._time = 0.0
        self.value: Any = 0.0

    def add(self, value: np.ndarray | float, time: float) -> Any:
        step = min(max(time - self._time, 1e-3), _LONGEST_STEP) if self._weight else _FIRST_STEP
        self._weight = self._weight * math.exp(-step / self._seconds) + step
        self._time = time
        self.value = self.value + (value - self.value) * (step / self._weight)
        return self.value


def speechless_distances(textures: np.ndarray, known: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Squared distances [..., known], apart from what lies along the orthonormal `axes`."""
    offsets = textures[..., None, :] - known
    return np.square(offsets).sum(axis=-1) - np.square(offsets @ axes.T).sum(axis=-1)


def unit_rows(basis: np.ndarray) -> np.ndarray:
    return basis / np.maximum(np.linalg.norm(basis, axis=1, keepdims=True), 1e-12)


@functools.lru_cache(maxsize=4)
def prepare_mouth(model: MouthModel) -> tuple[PiecewiseAffineWarp, np.ndarray]:
    """The warp, and the axes along which speech changes the texture."""
    return PiecewiseAffineWarp(model.canvas), unit_rows(model.appearance_basis)


class LipFeatures:
    def __init__(self, model: FaceModel) -> None:
        self._model = model
        self._warp, self._axes = prepare_mouth(model.mouth)
        self._mean_shape = RunningMean(_MEAN_SECONDS)
        self._mean_contrast = RunningMean(_MEAN_SECONDS)
        self._mean = RunningMean(_MEAN_SECONDS)
        self._strangeness = RunningMean(_STRANGENESS_SECONDS)
        self._gap, self._gap_time = np.zeros(model.feature_size, np.float32), 0.0

    @property
    def strangeness(self) -> float:
        return float(self._strangeness.value)

    def extract(self, patch: Patch, fit: Fit, time: float) -> tuple[np.ndarray, Mouth]:
        self._mean_shape.add(fit.shape, time)
        mouth = self._measure(patch, fit)
        values = self._project(mouth) + self._remaining_gap(time)
        features = values - self._mean.add(values, time)
        appearance = features[len(self._model.mouth.shape_basis) :]
        appearance /= self._mean_contrast.add(mouth.contrast, time)
        return features, mouth

    def bridge(self, patch: Patch, before: Fit, after: Fit, time: float) -> None:
        """The same picture has come to be fitted differently: fade over, rather than jump."""
        old, new = (self._project(self._measure(patch, fit)) for fit in (before, after))
        self._gap, self._gap_time = self._remaining_gap(time) + old - new, time

    def compare_with_known(self, mouth: Mouth, time: float) -> None:
        known = self._model.known
        distances = speechless_distances(mouth.texture / mouth.contrast, known.textures, self._axes)
        self._strangeness.add(math.sqrt(max(distances.min(), 0)) / known.spread, time)

    def _measure(self, patch: Patch, fit: Fit) -> Mouth:
        return measure_mouth(self._warp, patch, fit.pose, fit.shape, self._mean_shape.value)

    def _project(self, mouth: Mouth) -> np.ndarray:
        model = self._model.mouth
        parts = model.shape_basis @ mouth.shape, model.appearance_basis @ mouth.texture
        return np.concatenate(parts, dtype=np.float32)

    def _remaining_gap(self, time: float) -> np.ndarray:
        return self._gap * math.exp(-abs(time - self._gap_time) / _BRIDGE_SECONDS)

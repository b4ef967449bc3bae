"""From one person's mouth to lip features."""

import functools
import math

import numpy as np

from rtavsr.model.face import FaceModel, MouthModel
from rtavsr.vision import kernels
from rtavsr.vision.aam import Fit
from rtavsr.vision.mouth import Mouth, MouthGauge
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
        self.value = 0.0

    def add(self, value: float, time: float) -> float:
        self.value += (value - self.value) * self.advance(time)
        return self.value

    def advance(self, time: float) -> float:
        """The share that a value at this time has in the mean."""
        step = min(max(time - self._time, 1e-3), _LONGEST_STEP) if self._weight else _FIRST_STEP
        self._weight = self._weight * math.exp(-step / self._seconds) + step
        self._time = time
        return step / self._weight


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
        warp, self._axes = prepare_mouth(model.mouth)
        self._gauge = MouthGauge(warp)
        self._mean_shape = np.zeros_like(warp.reference)
        self._mean = np.zeros(model.feature_size, np.float32)
        self._mean_contrast, self._clock = 0.0, RunningMean(_MEAN_SECONDS)
        self._strangeness = RunningMean(_STRANGENESS_SECONDS)
        self._gap, self._gap_time = np.zeros(model.feature_size, np.float32), 0.0

    @property
    def strangeness(self) -> float:
        return float(self._strangeness.value)

    @property
    def look(self) -> np.ndarray:
        """The running mean that is taken off the features. It tells faces apart."""
        look = self._mean.copy()
        look[len(self._model.mouth.shape_basis) :] /= self._mean_contrast
        return look

    def extract(self, patch: Patch, fit: Fit, time: float) -> tuple[np.ndarray, Mouth]:
        share = self._clock.advance(time)
        kernels.approach(self._mean_shape, fit.shape, share)
        mouth = self._measure(patch, fit)
        self._mean_contrast += (mouth.contrast - self._mean_contrast) * share
        features, shapes = self._project(mouth), len(self._model.mouth.shape_basis)
        gap = self._gap, self._fading(time)
        kernels.normalise(features, *gap, self._mean, share, shapes, self._mean_contrast)
        return features, mouth

    def bridge(self, patch: Patch, before: Fit, after: Fit, time: float) -> None:
        """The same picture has come to be fitted differently: fade over, rather than jump."""
        old, new = (self._project(self._measure(patch, fit)) for fit in (before, after))
        self._gap, self._gap_time = self._gap * self._fading(time) + old - new, time

    def compare_with_known(self, mouth: Mouth, time: float) -> None:
        known = self._model.known
        distances = speechless_distances(mouth.texture / mouth.contrast, known.textures, self._axes)
        self._strangeness.add(math.sqrt(max(distances.min(), 0)) / known.spread, time)

    def _measure(self, patch: Patch, fit: Fit) -> Mouth:
        return self._gauge.measure(patch, fit.pose, fit.shape, self._mean_shape)

    def _project(self, mouth: Mouth) -> np.ndarray:
        model, values = self._model.mouth, np.empty_like(self._mean)
        kernels.project(
            model.shape_basis, mouth.shape, model.appearance_basis, mouth.texture, values
        )
        return values

    def _fading(self, time: float) -> float:
        return math.exp(-abs(time - self._gap_time) / _BRIDGE_SECONDS)

"""From one person's mouth to lip features."""

import math

import numpy as np

from rtavsr.vision.face_model import FaceModel
from rtavsr.vision.mouth import Mouth

_MEAN_SECONDS = 2.0
_STRANGENESS_SECONDS = 1.0
_LONGEST_STEP = 0.25  # seconds; a frame after a gap counts for no more than this


class RunningMean:
    """Forgets by time, and until it has anything to forget is the plain mean."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._weight = 0.0
        self._time = -math.inf
        self.value: np.ndarray | float = 0.0

    def add(self, value: np.ndarray | float, time: float) -> None:
        step = min(max(time - self._time, 0), _LONGEST_STEP)
        self._weight = self._weight * math.exp(-step / self._seconds) + 1
        self._time = time
        self.value = self.value + (value - self.value) / self._weight


def speechless_distances(textures: np.ndarray, known: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Squared distances [..., known], apart from what lies along the orthonormal `axes`."""
    offsets = textures[..., None, :] - known
    return np.square(offsets).sum(axis=-1) - np.square(offsets @ axes.T).sum(axis=-1)


class LipFeatures:
    def __init__(self, model: FaceModel) -> None:
        self._shape_basis = np.asarray(model.mouth.shape_basis, np.float32)
        self._appearance_basis = np.asarray(model.mouth.appearance_basis, np.float32)
        self._known = model.known
        self._axes = unit_rows(self._appearance_basis)
        self._mean = RunningMean(_MEAN_SECONDS)
        self._strangeness = RunningMean(_STRANGENESS_SECONDS)

    @property
    def strangeness(self) -> float:
        return float(self._strangeness.value)

    def extract(self, mouth: Mouth, time: float) -> np.ndarray:
        values = self._project(mouth)
        self._mean.add(values, time)
        return values - self._mean.value

    def absorb(self, before: Mouth, after: Mouth) -> None:
        """Keep the features continuous when the same picture comes to be measured differently."""
        self._mean.value = self._mean.value + self._project(after) - self._project(before)

    def compare_with_known(self, mouth: Mouth, time: float) -> None:
        nearest = speechless_distances(mouth.texture, self._known.textures, self._axes).min()
        self._strangeness.add(math.sqrt(max(nearest, 0)) / self._known.spread, time)

    def _project(self, mouth: Mouth) -> np.ndarray:
        parts = self._shape_basis @ mouth.shape, self._appearance_basis @ mouth.texture
        return np.concatenate(parts)


def unit_rows(basis: np.ndarray) -> np.ndarray:
    return basis / np.maximum(np.linalg.norm(basis, axis=1, keepdims=True), 1e-12)

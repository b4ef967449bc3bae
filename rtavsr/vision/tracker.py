"""From camera frames to lip features."""

from dataclasses import dataclass

import numpy as np

from rtavsr.vision.aam import FaceFitter, Fit
from rtavsr.vision.face_model import FaceModel
from rtavsr.vision.face_networks import Landmarks, Window, find_landmarks, load_networks
from rtavsr.vision.features import LipFeatures
from rtavsr.vision.landmarks import INNER_LOWER, INNER_UPPER, as_pairs, as_points, mouth_width
from rtavsr.vision.mouth import measure_mouth
from rtavsr.vision.patch import cut_patch, face_box
from rtavsr.vision.picture import FreezeWatch, is_dark
from rtavsr.vision.search import FaceSearch


@dataclass(frozen=True, slots=True)
class LipFrame:
    time: float
    features: np.ndarray  # float32 [feature_size], less the speaker's running mean
    quality: float  # 0 to 1: how far this frame's fit and picture can be trusted
    strangeness: float  # about 1 for a mouth that training knew well, higher for a stranger's
    opening: float  # the gap between the lips, in mouth widths
    anchored: bool  # whether the landmark network ran on this frame


class LipTracker:
    def __init__(self, face_model: FaceModel) -> None:
        self._model = face_model
        self.triangles = face_model.tracking.triangles
        self.reset()

    def reset(self) -> None:
        self.state = "no_face"
        self._fit: Fit | None = None
        self._search: FaceSearch | None = None
        self._freeze = FreezeWatch()

    @property
    def mesh(self) -> np.ndarray | None:
        return as_pairs(self._fit.mesh) if self._fit and self.state == "tracking" else None

    def track(self, image: np.ndarray, time: float, iterations: int = 6) -> LipFrame | None:
        if is_dark(image):
            self.state, self._fit, self._search = "dark", None, None
            return None
        found = None
        if self._fit is None:
            self.state = "no_face"
            self._search = self._search or FaceSearch(time)
            found = self._search.look(image, time)
            if found is None:
                return None
            self._fitter, self._features = (
                FaceFitter(self._model.tracking),
                LipFeatures(self._model),
            )
            self._fit = self._fitter.describe(found.mesh)
            self._box = face_box(image, found.mesh)
        fit = self._fit
        patch = cut_patch(image, self._box, abs(fit.pose.scale))
        if self._freeze.is_frozen(patch.colour, time):
            self.state = "frozen"
            return None
        before = None
        if found is None:
            fit = self._fitter.fit(patch, fit, iterations)
            self._since += 1
            if self._since >= min(2 + 2 * self._fitter.lessons, 10) or fit.error > 0.3:
                before = measure_mouth(patch, fit.mesh, fit.pose)
                window = Window(
                    fit.pose.place(self._window.centre), fit.pose.scale * self._window.side
                )
                found = find_landmarks(image, window)
                if found is None:
                    self.state, self._fit, self._search = "no_face", None, FaceSearch(time, window)
                    return None
        if found:
            self._since = 0
            self._fitter.learn(patch, found.mesh)
            fit = self._fitter.fit(patch, self._fitter.describe(found.mesh), iterations)
            self._window = Window(
                fit.pose.remove(found.window.centre), found.window.side / fit.pose.scale
            )
        mouth = measure_mouth(patch, fit.mesh, fit.pose)
        if before:
            self._features.absorb(before, mouth)
        if found:
            self._features.compare_with_known(mouth, time)
            self._box = face_box(image, found.mesh)
        self._fit, self.state = fit, "tracking"
        gap = ((fit.mesh[INNER_LOWER] - fit.mesh[INNER_UPPER])[3:6].mean() / fit.pose.scale).imag
        opening = max(gap, 0) * abs(fit.pose.scale) / mouth_width(fit.mesh)
        features = self._features.extract(mouth, time)
        quality = float(np.clip(1.3 - 3 * fit.error, 0, 1))
        return LipFrame(time, features, quality, self._features.strangeness, opening, bool(found))


def warm_up(face_model: FaceModel) -> None:
    """Compile the kernels and load the networks, so that no real frame waits for them."""
    load_networks()
    image = np.random.default_rng(0).integers(256, size=(200, 200, 3), dtype=np.uint8)
    mesh = as_points(face_model.tracking.reference) * 60 + (100 + 100j)
    patch = cut_patch(image, face_box(image, mesh), 60)
    fitter = FaceFitter(face_model.tracking)
    fitter.learn(patch, mesh)
    fit = fitter.fit(patch, fitter.describe(mesh), 1)
    measure_mouth(patch, fit.mesh, fit.pose)

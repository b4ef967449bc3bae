"""Looking for a face, more and more rarely while there is none."""

import numpy as np

from rtavsr.vision.face_networks import Landmarks, Window, detect_face, find_landmarks

_EAGER_SECONDS = 0.6  # of trying often
_EAGER_INTERVAL, _LONGEST_INTERVAL = 0.035, 1.2  # seconds
_LOYAL_SECONDS = 0.9  # of looking only where the last face was, so as not to take a bystander's
_ZOOM = 0.56  # of the long side; the detector misses faces under a tenth of its window


def _windows(image: np.ndarray) -> list[Window]:
    """The whole frame, taking turns with closer looks at its middle and its two ends."""
    height, width = image.shape[:2]
    centre, side = complex(width - 1, height - 1) / 2, max(width, height)
    to_end = (1 - _ZOOM) / 2 * (width if width >= height else 1j * height)
    whole = Window(centre, side)
    middle, first, last = (Window(centre + k * to_end, _ZOOM * side) for k in (0, -1, 1))
    return [whole, middle, whole, first, whole, last, whole, Window(centre, _ZOOM**2 * side)]


class FaceSearch:
    """One spell without a face. `last` is where one was just before."""

    def __init__(self, time: float, last: Window | None = None) -> None:
        self._began = self._due = time
        self._last = last
        self._attempts = 0

    def look(self, image: np.ndarray, time: float) -> Landmarks | None:
        if time < self._due:
            return None
        elapsed = time - self._began
        wait = 1.5 * (elapsed - _EAGER_SECONDS)
        self._due = time + min(max(wait, _EAGER_INTERVAL), _LONGEST_INTERVAL)
        if self._last and elapsed < _LOYAL_SECONDS:
            face = detect_face(image, Window(self._last.centre, 1.5 * self._last.side))
        else:
            windows = _windows(image)
            face = detect_face(image, windows[self._attempts % len(windows)])
            self._attempts += 1
        rough = face and find_landmarks(image, face)
        # The detector's window is loose, and the landmarks depend a little on their window.
        return rough and find_landmarks(image, rough.window)

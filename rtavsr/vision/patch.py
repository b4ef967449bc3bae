"""The part of a frame around a face, at a resolution that does not grow with the camera's."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from rtavsr.vision.landmarks import LEFT_EYE, RIGHT_EYE

_MOST_PIXELS = 80  # a face unit, after shrinking
_MARGIN = 0.2  # face units around the mesh, for it to move in
_BLUR = 0.014  # face units; every camera is brought down to this sharpness
_PIXEL_BLUR = 0.4  # pixels; what sampling has already added


def shrink(image: np.ndarray, factor: int) -> np.ndarray:
    """Average blocks of `factor` pixels a side, reading at most 4 x 4 of each."""
    if factor == 1:
        return image
    height, width = image.shape[0] // factor, image.shape[1] // factor
    image = image[: height * factor, : width * factor]
    if factor > 2:
        image = cv2.resize(image, (2 * width, 2 * height), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


class Box(NamedTuple):
    """A rectangle of frame pixels, and by how much it is shrunk."""

    left: int
    top: int
    right: int
    bottom: int
    factor: int

    @staticmethod
    def within(image: np.ndarray, low: complex, high: complex, factor: int) -> "Box":
        """The part of a rectangle that is in the image, or else the nearest block that is."""
        height, width = image.shape[:2]
        factor = max(1, min(factor, height // 2, width // 2))

        def span(start: float, stop: float, size: int) -> tuple[int, int]:
            first = min(max(math.floor(start / factor), 0), max(size // factor - 2, 0))
            last = min(max(math.ceil(stop / factor), first + 2), size // factor)
            return first * factor, last * factor

        left, right = span(low.real, high.real, width)
        top, bottom = span(low.imag, high.imag, height)
        return Box(left, top, right, bottom, factor)

    @property
    def origin(self) -> complex:
        """Where in the frame the centre of the first shrunk pixel is."""
        return complex(self.left, self.top) + (self.factor - 1) * (0.5 + 0.5j)

    def cut(self, image: np.ndarray) -> np.ndarray:
        return shrink(image[self.top : self.bottom, self.left : self.right], self.factor)


class Patch(NamedTuple):
    """Frame point z is at (z - origin) / step."""

    colour: np.ndarray  # [height, width, 3] uint8, BGR
    origin: complex
    step: float


def face_size(mesh: np.ndarray) -> float:
    """Pixels a face unit."""
    return float(abs(mesh[RIGHT_EYE] - mesh[LEFT_EYE]))


def face_box(image: np.ndarray, mesh: np.ndarray, margin: float = _MARGIN) -> Box:
    size = face_size(mesh)
    border = margin * size * (1 + 1j)
    low = complex(mesh.real.min(), mesh.imag.min()) - border
    high = complex(mesh.real.max(), mesh.imag.max()) + border
    return Box.within(image, low, high, math.ceil(size / _MOST_PIXELS))


def cut_patch(image: np.ndarray, box: Box, size: float) -> Patch:
    """The box's pixels, smoothed for a face of `size` frame pixels a unit."""
    sigma = math.sqrt(max((_BLUR * size / box.factor) ** 2 - _PIXEL_BLUR**2, 0.01))
    return Patch(cv2.GaussianBlur(box.cut(image), (5, 5), sigma), box.origin, float(box.factor))

"""A frame's face redrawn: as other people's might look, and spoilt. Each takes the face's mesh."""

from collections.abc import Callable

import cv2
import numpy as np

from rtavsr.vision.landmarks import (
    LEFT_EYE,
    NOSE_TIP,
    OUTER_LIPS,
    RIGHT_EYE,
    as_pairs,
    mouth_width,
)

Disguise = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _pixel(point: complex) -> tuple[int, int]:
    return round(point.real), round(point.imag)


def _lips(image: np.ndarray, mesh: np.ndarray) -> np.ndarray:
    """[height, width, 1]: 1 on the lips and between them."""
    mask = np.zeros(image.shape[:2], np.float32)
    cv2.fillPoly(mask, [as_pairs(mesh[OUTER_LIPS]).round().astype(np.int32)], (1,))
    return cv2.GaussianBlur(mask, (0, 0), mouth_width(mesh) / 40)[..., None]


def darker_skin(image: np.ndarray, mesh: np.ndarray) -> np.ndarray:
    """A quarter as bright, with lips that are lighter than the skin and no redder."""
    lips = _lips(image, mesh)
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)[..., None] / 255
    return (grey**1.3 * (50, 62, 85) * (1 + 0.6 * lips)).astype(np.uint8)


def beard(image: np.ndarray, mesh: np.ndarray) -> np.ndarray:
    centre, width = mesh[OUTER_LIPS].mean(), mouth_width(mesh)
    hair = np.zeros(image.shape[:2], np.float32)
    size = _pixel(width * (1.05 + 0.7j))
    cv2.ellipse(hair, _pixel(centre + 0.3j * width), size, 0, 0, 360, (1,), cv2.FILLED)
    hair = cv2.GaussianBlur(hair, (0, 0), width / 25)
    hair *= np.random.default_rng(0).uniform(0.65, 0.95, hair.shape)
    return (image * (1 - hair[..., None] * (1 - _lips(image, mesh)))).astype(np.uint8)


def glasses(image: np.ndarray, mesh: np.ndarray) -> np.ndarray:
    image, across = image.copy(), mesh[RIGHT_EYE] - mesh[LEFT_EYE]
    for share in (0.16, 0.84):
        centre, size = mesh[LEFT_EYE] + share * across, abs(across) * (0.3 + 0.21j)
        thickness = max(round(abs(across) / 20), 1)
        cv2.ellipse(image, _pixel(centre), _pixel(size), 0, 0, 360, (20, 20, 20), thickness)
    return image


def side_light(image: np.ndarray, mesh: np.ndarray) -> np.ndarray:
    across = (np.arange(image.shape[1]) - mesh[OUTER_LIPS].mean().real) / mouth_width(mesh)
    return (image * (0.65 + 0.35 * np.tanh(2 * across))[:, None]).astype(np.uint8)


def blur(image: np.ndarray, mesh: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), mouth_width(mesh) / 8)


def gloom(image: np.ndarray, mesh: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(image, alpha=0.08)


def hand(image: np.ndarray, mesh: np.ndarray) -> np.ndarray:
    """Skin-coloured fingers across the mouth."""
    image, centre, width = image.copy(), mesh[OUTER_LIPS].mean(), mouth_width(mesh)
    skin = image[_pixel(centre - width * (0.7 + 0.7j))[::-1]].astype(float)
    size = _pixel(width * (0.9 + 0.55j))
    cv2.ellipse(image, _pixel(centre + 0.12j * width), size, 0, 0, 360, skin.tolist(), cv2.FILLED)
    for down in (-0.27, 0, 0.27, 0.54):
        ends = (_pixel(centre + width * (end + 1j * down)) for end in (-0.75 - 0.2j, 0.75))
        cv2.line(image, *ends, (0.6 * skin).tolist(), max(round(width / 20), 1))
    return image


def mask(image: np.ndarray, mesh: np.ndarray) -> np.ndarray:
    image, centre, width = image.copy(), mesh[OUTER_LIPS].mean(), mouth_width(mesh)
    size = _pixel(width * (1.15 + 0.85j))
    cv2.ellipse(image, _pixel(centre), size, 0, 0, 360, (225, 200, 170), cv2.FILLED)
    return image


def turned(image: np.ndarray, mesh: np.ndarray) -> np.ndarray:
    """By 45 degrees, as a cylinder with a nose."""
    unit, nose = abs(mesh[RIGHT_EYE] - mesh[LEFT_EYE]), mesh[NOSE_TIP]
    columns = np.arange(image.shape[1], dtype=np.float32)
    rows = np.arange(image.shape[0], dtype=np.float32)
    x, y = (columns - nose.real) / unit, (rows[:, None] - nose.imag) / unit
    depth = np.sqrt(np.maximum(0.64 - x**2, 0)) + 0.3 * np.exp(-(x**2 + y**2 / 2) / 0.03)
    # Where each pixel goes; what would fold over is hidden behind the nearer part.
    goes = np.maximum.accumulate(nose.real + unit * np.sqrt(0.5) * (x + depth), axis=1)
    sources = np.array([np.interp(columns, row, columns) for row in goes], np.float32)
    return cv2.remap(image, sources, np.repeat(rows[:, None], len(columns), 1), cv2.INTER_LINEAR)


CLEAR: dict[str, Disguise] = {
    "darker skin": darker_skin,
    "beard": beard,
    "glasses": glasses,
    "side light": side_light,
}
SPOILT: dict[str, Disguise] = {
    "blur": blur,
    "gloom": gloom,
    "hand": hand,
    "mask": mask,
    "turned": turned,
}

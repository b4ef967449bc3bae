"""Seeded changes to a clip's pictures that another camera, seat or lamp might have made."""

import cv2
import numpy as np

_NOISE_FRAMES = 7  # distinct noise pictures, used in turn


class PictureVariation:
    """One setting, applied alike to every frame of a crop that is centred on the face."""

    def __init__(self, rng: np.random.Generator, shape: tuple[int, ...], mirror: bool) -> None:
        height, width = shape[:2]
        roll, zoom = rng.normal(0, 0.08), rng.uniform(0.65, 1.05)
        turn = np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]])
        # Stretch and shear stand in for a turned head and for a face of other proportions.
        stretch = np.array([[rng.uniform(0.9, 1.1), rng.normal(0, 0.04)], [0, 1]])
        linear = zoom * turn @ stretch @ np.diag([-1 if mirror else 1, 1])
        self._size = round(width * zoom), round(height * zoom)
        shift = np.array(self._size) / 2 - linear @ (width / 2, height / 2)
        self._matrix = np.c_[linear, shift]

        self._blur = rng.uniform(0.4, 1.1) if rng.random() < 0.3 else 0.0
        levels = (np.arange(256) / 255) ** np.exp(rng.normal(0, 0.25))
        tint = rng.uniform(0.5, 1.05) * np.exp(rng.normal(0, 0.07, 3))
        self._tones = np.clip(255 * levels[:, None, None] * tint, 0, 255).round().astype(np.uint8)
        y, x = np.mgrid[-1 : 1 : self._size[1] * 1j, -1 : 1 : self._size[0] * 1j]
        light = np.exp(rng.normal(0, 0.3) * x + rng.normal(0, 0.2) * y)
        self._light = np.clip(128 * light, 0, 255).astype(np.uint8)[..., None].repeat(3, axis=2)
        noise = np.abs(rng.standard_normal((_NOISE_FRAMES, *light.shape, 1), np.float32))
        self._noise = (noise * rng.uniform(0, 6)).astype(np.uint8).repeat(3, axis=3)

    def apply(self, image: np.ndarray, index: int) -> np.ndarray:
        image = cv2.warpAffine(image, self._matrix, self._size, borderMode=cv2.BORDER_REPLICATE)
        if self._blur:
            image = cv2.GaussianBlur(image, (5, 5), self._blur)
        image = cv2.multiply(cv2.LUT(image, self._tones), self._light, scale=1 / 128)
        return cv2.add(image, self._noise[index % _NOISE_FRAMES])

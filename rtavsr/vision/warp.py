"""The piecewise-affine warp between a mesh in a picture and the reference mesh."""

import cv2
import numpy as np

from rtavsr.vision import aam_kernels
from rtavsr.vision.patch import Patch

PIXEL = 0.036  # face units between the pixels of a texture


def grey_of(patch: Patch) -> np.ndarray:
    return cv2.cvtColor(patch.colour, cv2.COLOR_BGR2GRAY)


class PiecewiseAffineWarp:
    """Textures are vectors over `pixels` ([n, 3]: column, row, triangle; sorted by triangle)."""

    def __init__(self, reference: np.ndarray, triangles: np.ndarray, pixels: np.ndarray) -> None:
        column, row, owner = pixels.astype(np.int64).T
        self.positions = (column + 1j * row) * PIXEL
        self.triangles = triangles.astype(np.int64)
        self.starts = np.searchsorted(owner, np.arange(len(triangles) + 1))
        self._corners = self.triangles[owner]

        corner, first, second = reference[self._corners].T
        first, second, offset = first - corner, second - corner, self.positions - corner
        area = (first.conj() * second).imag
        along = (offset.conj() * second).imag / area, (first.conj() * offset).imag / area
        self.weights = np.array(along, np.float32)

        # Each pixel's neighbours to the right, left, below and above; itself at the border.
        column, row = column - column.min() + 1, row - row.min() + 1
        index = np.full((row.max() + 2, column.max() + 2), -1)
        own = index[row, column] = np.arange(len(pixels))
        beside = index[[row, row, row + 1, row - 1], [column + 1, column - 1, column, column]]
        self._neighbours = np.where(beside < 0, own, beside)
        self._spans = PIXEL * np.maximum((beside >= 0).reshape(2, 2, -1).sum(1), 1).astype("f4")

    def texture(self, patch: Patch, mesh: np.ndarray) -> np.ndarray:
        """What lies under `mesh` (frame pixels), with zero mean and unit variance."""
        texture = np.empty(len(self.positions), np.float32)
        local = (mesh - patch.origin) / patch.step
        aam_kernels.warp(grey_of(patch), local, self.triangles, self.starts, self.weights, texture)
        return texture

    def spread(self, motions: np.ndarray) -> np.ndarray:
        """How every pixel moves when the mesh's points move by `motions` [..., points]."""
        first, second = self.weights
        shares = np.stack([1 - first - second, first, second], axis=1)
        return (motions[..., self._corners] * shares).sum(axis=-1)

    def gradient(self, texture: np.ndarray) -> np.ndarray:
        """[2, pixels]: along x and y, a face unit."""
        beside = texture[self._neighbours]
        return (beside[::2] - beside[1::2]) / self._spans

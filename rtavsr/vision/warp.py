"""The piecewise-affine warp between a mesh in a picture and the reference mesh."""

import numpy as np

from rtavsr.model.face import Canvas
from rtavsr.vision.kernels import SCRATCH_ROWS
from rtavsr.vision.landmarks import as_points


class PiecewiseAffineWarp:
    """The tables that follow from a canvas. A texture is a vector over the canvas's pixels."""

    def __init__(self, canvas: Canvas) -> None:
        column, row, owner = canvas.pixels.astype(np.int64).T
        self.reference = as_points(canvas.reference)
        self.positions = (column + 1j * row + 0.5 + 0.5j) * canvas.spacing
        triangles = canvas.triangles.astype(np.int64)
        self._corners = triangles[owner]

        corner, first, second = self.reference[self._corners].T
        first, second, offset = first - corner, second - corner, self.positions - corner
        area = (first.conj() * second).imag
        along = (offset.conj() * second).imag / area, (first.conj() * offset).imag / area
        starts = np.searchsorted(owner, np.arange(len(triangles) + 1))
        self.layout = triangles, starts, np.array(along, np.float32)

        # Each pixel's neighbours to the right, left, below and above; itself at the border.
        column, row = column - column.min() + 1, row - row.min() + 1
        index = np.full((row.max() + 2, column.max() + 2), -1)
        own = index[row, column] = np.arange(len(owner))
        beside = index[[row, row, row + 1, row - 1], [column + 1, column - 1, column, column]]
        self.neighbours = np.where(beside < 0, own, beside)
        steps = np.maximum((beside >= 0).reshape(2, 2, -1).sum(axis=1), 1)
        self._spans = (steps * canvas.spacing).astype(np.float32)

    def scratch(self) -> tuple[np.ndarray, np.ndarray]:
        """Room for a kernel's pixels and for a mesh. Each thread needs its own."""
        pixels = np.empty((SCRATCH_ROWS, len(self.positions)), np.float32)
        return pixels, np.empty_like(self.reference)

    def spread(self, motions: np.ndarray) -> np.ndarray:
        """How every pixel moves when the mesh's points move by `motions` [..., points]."""
        first, second = self.layout[2]
        shares = np.stack([1 - first - second, first, second], axis=1)
        return (motions[..., self._corners] * shares).sum(axis=-1)

    def gradient(self, texture: np.ndarray) -> np.ndarray:
        """[2, pixels]: along x and y, a face unit."""
        beside = texture.take(self.neighbours)
        return (beside[::2] - beside[1::2]) / self._spans

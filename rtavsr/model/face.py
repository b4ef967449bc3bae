"""What is learned about faces, as plain arrays. Shapes are in face units (see `Pose`)."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Canvas:
    """A mesh, and the grid of pixels on it that textures are warped to."""

    reference: np.ndarray  # [points, 2]
    triangles: np.ndarray  # [triangles, 3] int16
    pixels: np.ndarray  # [pixels, 3] int16: column, row and triangle; sorted by triangle
    spacing: float  # between pixels


@dataclass(frozen=True, eq=False)
class TrackingModel:
    """An active appearance model of how one face varies about its own mean."""

    canvas: Canvas
    shape_modes: np.ndarray  # [shape modes, points, 2], each one standard deviation long
    mean_texture: np.ndarray  # [pixels], of zero mean and unit variance
    coupling: np.ndarray  # [shape modes, pixels] the texture that comes with each mode, as teeth do
    appearance_modes: np.ndarray  # [appearance modes, pixels], orthonormal
    appearance_variances: np.ndarray  # [appearance modes]
    noise_variance: float  # a pixel, of what the modes leave


@dataclass(frozen=True, eq=False)
class MouthModel:
    """Projections from the mouth, less the speaker's mean, to features."""

    canvas: Canvas  # of one half of the lower face
    mean_texture: np.ndarray  # [texture values]
    shape_basis: np.ndarray  # [shape features, shape values]
    appearance_basis: np.ndarray  # [appearance features, texture values]


@dataclass(frozen=True, eq=False)
class KnownMouths:
    """The mean mouths of the speakers that training saw most."""

    textures: np.ndarray  # [speakers, texture values]
    spread: float  # the typical distance of a speaker's frame from their own, speech set aside


@dataclass(frozen=True, eq=False)
class FaceModel:
    tracking: TrackingModel
    mouth: MouthModel
    known: KnownMouths

    @property
    def feature_size(self) -> int:
        return len(self.mouth.shape_basis) + len(self.mouth.appearance_basis)

"""Fitting the tracking AAM and the mouth model to model-labelled frames."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import scipy.linalg
import scipy.spatial

from rtavsr.training.face_labels import LabelledFace, label_faces
from rtavsr.training.manifest import Clip
from rtavsr.vision import landmarks
from rtavsr.vision.face_model import FaceModel, KnownMouths, MouthModel, TrackingModel
from rtavsr.vision.features import speechless_distances, unit_rows
from rtavsr.vision.landmarks import as_pairs, as_points, procrustes
from rtavsr.vision.mouth import measure_mouth
from rtavsr.vision.warp import PIXEL, PiecewiseAffineWarp

_SHAPE_MODES, _APPEARANCE_MODES = 10, 20
_SHAPE_FEATURES, _APPEARANCE_FEATURES = 10, 50
_KNOWN_SPEAKERS = 8  # at most
_KNOWN_SHARE = 0.1  # of the commonest speaker's frames; a face seen less is not a known one
_REFERENCE_GAP = 0.04  # face units added between the lips, so that the teeth get pixels


def fit_face_model(clips: Sequence[Clip], seed: int = 0) -> FaceModel | None:
    """None when no clip shows a face."""
    faces = label_faces(clips, seed)
    if not faces:
        return None
    tracking = fit_tracking_model(faces)
    shapes, textures = _mouths(faces, tracking)
    mouth = MouthModel(
        _feature_basis(_about_own_mean(shapes, faces), _SHAPE_FEATURES),
        _feature_basis(_about_own_mean(textures, faces), _APPEARANCE_FEATURES),
    )
    return FaceModel(tracking, mouth, _known_mouths(textures, faces, mouth))


def personalise_face_model(base: FaceModel, clips: Sequence[Clip]) -> FaceModel:
    """An AAM and a measure of strangeness for one person. The features keep their meaning."""
    faces = label_faces(clips, seed=0)
    if not faces:
        return base
    tracking = fit_tracking_model(faces)
    _, textures = _mouths(faces, tracking)
    return FaceModel(tracking, base.mouth, _known_mouths(textures, faces, base.mouth))


def fit_tracking_model(faces: Sequence[LabelledFace]) -> TrackingModel:
    faces = [*faces, *(face.mirrored()._replace(speaker=f"{face.speaker}\n") for face in faces)]
    shapes = _align([face.mesh for face in faces])
    motions = _about_own_mean(as_pairs(shapes).reshape(len(faces), -1), faces)
    axes, variances = _principal_axes(motions, _SHAPE_MODES)
    amounts = motions @ axes.T / np.sqrt(variances)

    reference = shapes.mean(axis=0)
    reference[landmarks.INNER_LOWER] += 1j * _REFERENCE_GAP * np.sin(np.arange(1, 10) * np.pi / 10)
    reference = as_points(as_pairs(reference).astype(np.float32))
    triangles, pixels = _triangulate(reference)
    warp = PiecewiseAffineWarp(reference, triangles, pixels)
    textures = np.array([warp.texture(face.patch, face.mesh) for face in faces])
    changes = _about_own_mean(textures, faces)
    # The amounts are white, so this is the least-squares regression of texture on them.
    coupling = (amounts.T @ changes / len(faces)).astype(np.float32)
    changes -= amounts.astype(np.float32) @ coupling
    modes, mode_variances = _principal_axes(changes, _APPEARANCE_MODES)
    left = np.square(changes).sum(axis=1).mean() - mode_variances.sum()
    mean = textures.mean(axis=0)
    return TrackingModel(
        reference=as_pairs(reference).astype(np.float32),
        triangles=triangles,
        pixels=pixels,
        shape_modes=(axes * np.sqrt(variances)[:, None]).reshape(len(axes), -1, 2).astype("f4"),
        mean_texture=mean / mean.std(),
        coupling=coupling,
        appearance_modes=modes.astype(np.float32),
        appearance_variances=mode_variances.astype(np.float32),
        noise_variance=max(float(left) / len(pixels), 0.01),
    )


def _align(meshes: Sequence[np.ndarray]) -> np.ndarray:
    """Generalised Procrustes analysis: [meshes, points] in face units, upright and centred."""
    mean = meshes[0]
    for _ in range(3):
        mean = (mean - mean.mean()) / (mean[landmarks.RIGHT_EYE] - mean[landmarks.LEFT_EYE])
        shapes = np.array([procrustes(mean, mesh).remove(mesh) for mesh in meshes])
        mean = shapes.mean(axis=0)
    return shapes


def _triangulate(reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    delaunay = scipy.spatial.Delaunay(as_pairs(reference))
    reach = int(np.abs(reference).max() / PIXEL) + 1
    grid = np.mgrid[-reach:reach, -reach:reach].reshape(2, -1).T[:, ::-1]
    owners = delaunay.find_simplex(grid * PIXEL)
    pixels = np.c_[grid, owners][np.argsort(owners, kind="stable")]
    return delaunay.simplices.astype(np.int16), pixels[pixels[:, 2] >= 0].astype(np.int16)


def _mouths(
    faces: Sequence[LabelledFace], tracking: TrackingModel
) -> tuple[np.ndarray, np.ndarray]:
    reference = as_points(tracking.reference)
    mouths = [measure_mouth(f.patch, f.mesh, procrustes(reference, f.mesh)) for f in faces]
    return np.array([m.shape for m in mouths]), np.array([m.texture for m in mouths])


def _about_own_mean(rows: np.ndarray, faces: Sequence[LabelledFace]) -> np.ndarray:
    speakers = np.array([face.speaker for face in faces])
    centred = rows.copy()
    for speaker in np.unique(speakers):
        centred[speakers == speaker] -= rows[speakers == speaker].mean(axis=0)
    return centred


def _principal_axes(centred: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading axes [count, values], and the variance along each."""
    covariance = (centred.T @ centred).astype(np.float64) / len(centred)
    size = len(covariance)
    variances, axes = scipy.linalg.eigh(covariance, subset_by_index=(size - count, size - 1))
    return axes.T[::-1], np.maximum(variances[::-1], 1e-4 * variances[-1] + 1e-12)


def _feature_basis(centred: np.ndarray, count: int) -> np.ndarray:
    """Half-whitened, so that the faint and noisy axes stay small; mean variance 1."""
    axes, variances = _principal_axes(centred, count)
    gains = variances**-0.25 / np.sqrt(np.sqrt(variances).mean())
    return (axes * gains[:, None]).astype(np.float32)


def _known_mouths(
    textures: np.ndarray, faces: Sequence[LabelledFace], mouth: MouthModel
) -> KnownMouths:
    speakers = np.array([face.speaker for face in faces])
    counts = Counter(speakers.tolist()).most_common(_KNOWN_SPEAKERS)
    known = [textures[speakers == name] for name, n in counts if n >= _KNOWN_SHARE * counts[0][1]]
    means = np.array([own.mean(axis=0) for own in known])
    distances = speechless_distances(known[0], means[:1], unit_rows(mouth.appearance_basis))
    return KnownMouths(means, float(np.sqrt(max(np.median(distances), 1.0))))

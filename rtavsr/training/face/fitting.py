"""Fitting the tracking AAM and the mouth model to model-labelled frames."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import scipy.linalg
import scipy.spatial

from rtavsr.model.face import Canvas, FaceModel, KnownMouths, MouthModel, TrackingModel
from rtavsr.training.corpus.manifest import Clip
from rtavsr.training.face.labels import LabelledFace, label_faces
from rtavsr.vision import landmarks
from rtavsr.vision.features import speechless_distances, unit_rows
from rtavsr.vision.kernels import face_texture
from rtavsr.vision.landmarks import as_pairs, as_points, procrustes
from rtavsr.vision.mouth import MouthGauge
from rtavsr.vision.warp import PiecewiseAffineWarp

_SHAPE_MODES, _APPEARANCE_MODES = 20, 24
SHAPE_FEATURES, _APPEARANCE_FEATURES = 12, 48
_KNOWN_SPEAKERS = 8  # at most
_KNOWN_SHARE = 0.25  # of the commonest speaker's frames; a face seen less is not a known one
_HEAD_TURN = 0.12  # radians, standard deviation

# In face units.
_FACE_SPACING, _MOUTH_SPACING = 0.036, 0.028
_MOUTH_HALF_WIDTH, _ABOVE_MOUTH = 0.56, 0.34
_CANVAS_GAP = 0.04  # added between the lips, so that teeth and tongue get pixels


def fit_face_model(clips: Sequence[Clip], seed: int = 0) -> FaceModel | None:
    """None when no clip shows a face."""
    faces = label_faces(clips, seed)
    if not faces:
        return None
    tracking = fit_tracking_model(faces)
    reference = as_points(tracking.canvas.reference)
    top = reference[landmarks.OUTER_LIPS].imag.mean() - _ABOVE_MOUTH
    canvas = _canvas(
        reference, _MOUTH_SPACING, lambda x, y: (x > 0) & (x < _MOUTH_HALF_WIDTH) & (y > top)
    )
    shapes, textures, contrasts = _mouths(faces, canvas)
    mouth = MouthModel(
        canvas,
        (textures / contrasts).mean(axis=0),
        _feature_basis(_about_own_mean(shapes, faces), SHAPE_FEATURES),
        _feature_basis(
            _about_own_mean(textures, faces) / _own_mean(contrasts, faces), _APPEARANCE_FEATURES
        ),
    )
    return FaceModel(tracking, mouth, _known_mouths(textures / contrasts, faces, mouth))


def personalise_face_model(base: FaceModel, clips: Sequence[Clip]) -> FaceModel:
    """An AAM and a measure of strangeness for one person. The features keep their meaning."""
    faces = label_faces(clips, seed=0)
    if not faces:
        return base
    _, textures, contrasts = _mouths(faces, base.mouth.canvas)
    known = _known_mouths(textures / contrasts, faces, base.mouth)
    return FaceModel(fit_tracking_model(faces), base.mouth, known)


def fit_tracking_model(faces: Sequence[LabelledFace]) -> TrackingModel:
    faces = [*faces, *(face.mirrored() for face in faces)]
    shapes = _align([face.mesh for face in faces])
    turned = _turn_heads(shapes, np.mean([face.depth for face in faces], axis=0))
    motions = _about_own_mean(as_pairs(turned).reshape(len(faces), -1), faces)
    axes, variances = _principal_axes(motions, _SHAPE_MODES)
    amounts = (motions @ axes.T / np.sqrt(variances)).astype(np.float32)

    reference = shapes.mean(axis=0)
    arch = np.sin(np.arange(1, 10) * np.pi / 10)
    reference[landmarks.LOWER_LIP] += 1j * _CANVAS_GAP * np.tile(arch, 2)
    canvas = _canvas(reference, _FACE_SPACING, lambda x, y: np.True_)
    layout = PiecewiseAffineWarp(canvas).layout
    textures = np.array([face_texture(face.patch.grey, face.mesh, layout) for face in faces])
    changes = _about_own_mean(textures, faces)
    # The amounts are white, so this is the least-squares regression of texture on them.
    coupling = amounts.T @ changes / len(faces)
    changes -= amounts @ coupling
    modes, mode_variances = _principal_axes(changes, _APPEARANCE_MODES)
    left = np.square(changes).sum(axis=1).mean() - mode_variances.sum()
    mean = textures.mean(axis=0)
    return TrackingModel(
        canvas=canvas,
        shape_modes=(axes * np.sqrt(variances)[:, None]).reshape(len(axes), -1, 2),
        mean_texture=mean / mean.std(),
        coupling=coupling,
        appearance_modes=modes,
        appearance_variances=mode_variances,
        noise_variance=max(float(left) / len(mean), 0.01),
    )


def _align(meshes: Sequence[np.ndarray]) -> np.ndarray:
    """Generalised Procrustes analysis: [meshes, points] in face units, upright and centred."""
    mean = meshes[0]
    for _ in range(3):
        mean = (mean - mean.mean()) / (mean[landmarks.RIGHT_EYE] - mean[landmarks.LEFT_EYE])
        shapes = np.array([procrustes(mean, mesh).remove(mesh) for mesh in meshes])
        mean = shapes.mean(axis=0)
    return shapes


def _turn_heads(shapes: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """People hold still for a recording but not in use, so the model gets yaw and pitch added.

    The second half of `shapes` mirrors the first. It turns the other way, to keep that symmetry.
    """
    mean = shapes.mean(axis=0)
    yaw, pitch = np.random.default_rng(0).normal(0, _HEAD_TURN, (2, len(shapes) // 2, 1))
    yaw, pitch = np.r_[yaw, -yaw], np.r_[pitch, pitch]
    turned = shapes.real * np.cos(yaw) + depth * np.sin(yaw)
    turned = turned + 1j * (shapes.imag * np.cos(pitch) + depth * np.sin(pitch))
    return np.array([procrustes(mean, shape).remove(shape) for shape in turned])


def _canvas(
    reference: np.ndarray, spacing: float, wanted: Callable[..., np.ndarray | np.bool]
) -> Canvas:
    """The pixels inside the mesh for which `wanted(x, y)` holds."""
    pairs = as_pairs(reference).astype(np.float32)
    delaunay = scipy.spatial.Delaunay(pairs)
    reach = int(np.abs(pairs).max() / spacing) + 1
    grid = np.mgrid[-reach:reach, -reach:reach].reshape(2, -1).T[:, ::-1]
    centres = (grid + 0.5) * spacing
    owners = delaunay.find_simplex(centres)
    pixels = np.c_[grid, owners][(owners >= 0) & wanted(*centres.T)].astype(np.int16)
    by_triangle = pixels[np.argsort(pixels[:, 2], kind="stable")]
    return Canvas(pairs, delaunay.simplices.astype(np.int16), by_triangle, spacing)


def _mouths(
    faces: Sequence[LabelledFace], canvas: Canvas
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Shapes, textures and contrasts, a row a face."""
    warp = PiecewiseAffineWarp(canvas)
    poses = [procrustes(warp.reference, face.mesh) for face in faces]
    shapes = np.array([pose.remove(face.mesh) for pose, face in zip(poses, faces, strict=True)])
    views = zip(
        (face.patch for face in faces), poses, shapes, _own_mean(shapes, faces), strict=True
    )
    mouths = [MouthGauge(warp).measure(*view) for view in views]
    return (
        np.array([mouth.shape for mouth in mouths]),
        np.array([mouth.texture for mouth in mouths]),
        np.array([[mouth.contrast] for mouth in mouths], np.float32),
    )


def _own_mean(rows: np.ndarray, faces: Sequence[LabelledFace]) -> np.ndarray:
    """For each face, the mean of its speaker's rows."""
    names, speakers = np.unique([face.speaker for face in faces], return_inverse=True)
    return np.array([rows[speakers == index].mean(axis=0) for index in range(len(names))])[speakers]


def _about_own_mean(rows: np.ndarray, faces: Sequence[LabelledFace]) -> np.ndarray:
    return rows - _own_mean(rows, faces)


def _principal_axes(centred: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading axes [count, values], and the variance along each."""
    covariance = (centred.T @ centred).astype(np.float64) / len(centred)
    size = len(covariance)
    variances, axes = scipy.linalg.eigh(covariance, subset_by_index=(size - count, size - 1))
    floored = np.maximum(variances[::-1], 1e-4 * variances[-1] + 1e-12)
    return np.ascontiguousarray(axes.T[::-1], np.float32), floored.astype(np.float32)


def _feature_basis(centred: np.ndarray, count: int) -> np.ndarray:
    """Half-whitened, so that the faint and noisy axes stay small; mean variance 1."""
    axes, variances = _principal_axes(centred, count)
    gains = variances**-0.25 / np.sqrt(np.sqrt(variances).mean())
    return axes * gains[:, None]


def _known_mouths(
    textures: np.ndarray, faces: Sequence[LabelledFace], mouth: MouthModel
) -> KnownMouths:
    speakers = np.array([face.speaker for face in faces])
    counts = Counter(speakers.tolist()).most_common(_KNOWN_SPEAKERS)
    known = [textures[speakers == name] for name, n in counts if n >= _KNOWN_SHARE * counts[0][1]]
    means = np.array([own.mean(axis=0) for own in known])
    distances = speechless_distances(known[0], means[:1], unit_rows(mouth.appearance_basis))
    return KnownMouths(means, float(np.sqrt(max(np.median(distances), 1.0))))

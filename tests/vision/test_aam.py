import cmath

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RBFInterpolator

from rtavsr.vision.aam import FaceFitter
from rtavsr.vision.kernels import face_texture
from rtavsr.vision.landmarks import (
    MIRROR,
    Pose,
    as_pairs,
    as_points,
    lip_distance,
    procrustes,
)
from rtavsr.vision.patch import cut_patch, face_box, face_size
from rtavsr.vision.warp import PiecewiseAffineWarp
from tests.vision.faces import KNOWN, images_of, network_meshes


def patch_of(image, mesh):
    return cut_patch(image, face_box(image, mesh), face_size(mesh))


@pytest.fixture(scope="module")
def learned(corpus, face_model):
    image, mesh = images_of(corpus / KNOWN)[30], network_meshes(corpus / KNOWN)[30]
    fitter = FaceFitter(face_model.tracking)
    fitter.learn(patch_of(image, mesh), mesh)
    return fitter, image, mesh


@given(st.floats(0.95, 1.05), st.floats(-0.05, 0.05), st.complex_numbers(max_magnitude=3))
def test_recovers_a_known_similarity(learned, zoom, roll, slide):
    fitter, image, mesh = learned
    scale = cmath.rect(zoom, roll)
    shift = mesh.mean() * (1 - scale) + slide
    matrix = np.array([[scale.real, -scale.imag, shift.real], [scale.imag, scale.real, shift.imag]])
    moved = cv2.warpAffine(image, matrix, image.shape[1::-1], flags=cv2.INTER_CUBIC)
    fit = fitter.fit(patch_of(moved, mesh), fitter.describe(mesh), 20)
    assert np.abs(fit.mesh - (mesh * scale + shift)).mean() < 0.25


@pytest.mark.parametrize("mode", [0, 1, 2])
def test_recovers_a_known_deformation(learned, face_model, mode):
    fitter, image, mesh = learned
    start = fitter.describe(mesh)
    bent = mesh - start.pose.scale * as_points(face_model.tracking.shape_modes[mode])
    grid = np.mgrid[: image.shape[0], : image.shape[1]][::-1].reshape(2, -1).T
    spline = RBFInterpolator(as_pairs(bent), as_pairs(mesh), smoothing=1)
    source = spline(grid).reshape(*image.shape[:2], 2).astype(np.float32)
    fit = fitter.fit(patch_of(cv2.remap(image, source, None, cv2.INTER_CUBIC), mesh), start, 20)
    assert np.abs(fit.mesh - bent).mean() < 0.4 * np.abs(mesh - bent).mean()


def test_the_warp_reads_the_pixels_that_an_affine_map_names(face_model):
    warp = PiecewiseAffineWarp(face_model.tracking.canvas)
    noise = np.random.default_rng(0).integers(256, size=(200, 200), dtype=np.uint8)

    def affine(z):
        return 60 * z + 7j * z.conj() + (100 + 110j)

    source = as_pairs(affine(warp.positions))[None].astype(np.float32)
    expected = cv2.remap(noise.astype(np.float32), source, None, cv2.INTER_LINEAR)[0]
    texture = face_texture(noise, affine(warp.reference), warp.layout)
    np.testing.assert_allclose(texture, (expected - expected.mean()) / expected.std(), atol=0.1)


@pytest.mark.parametrize("place", [np.nan, 1e12, -1e12])
def test_a_runaway_mesh_reads_only_the_picture(face_model, place):
    warp = PiecewiseAffineWarp(face_model.tracking.canvas)
    texture = face_texture(np.full((4, 4), 9, np.uint8), warp.reference + place, warp.layout)
    np.testing.assert_allclose(texture, 0, atol=1e-3)


def test_procrustes_undoes_a_pose(face_model):
    shape, pose = as_points(face_model.tracking.canvas.reference), Pose(50 - 20j, 7 + 9j)
    np.testing.assert_allclose(procrustes(shape, pose.place(shape)), pose)


def test_mirror_twins_lie_opposite_each_other(corpus, face_model):
    reference = as_points(face_model.tracking.canvas.reference)
    mesh = network_meshes(corpus / KNOWN)[0]
    shape = procrustes(reference, mesh).remove(mesh)
    assert np.abs(-shape[MIRROR].conj() - shape).max() < 0.15
    assert lip_distance(-reference[MIRROR].conj(), reference) < 1e-3

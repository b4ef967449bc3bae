"""Real clips, and what the landmark network alone makes of them."""

import functools

import cv2
import numpy as np

from rtavsr.training.face.labels import video_frames
from rtavsr.vision.face_networks import find_landmarks
from rtavsr.vision.landmarks import OUTER_LIPS, mouth_width
from rtavsr.vision.search import FaceSearch
from rtavsr.vision.tracker import LipTracker

KNOWN, STRANGER = "grid/s1/bbaf2n.mp4", "grid/s34/bbac2a.mp4"
RATE = 25


@functools.cache
def images_of(path):
    return [frame.image for frame in video_frames(path)]


@functools.cache
def network_meshes(path):
    images = images_of(path)
    found, meshes = FaceSearch(0).look(images[0], 0), []
    for image in images:
        found = find_landmarks(image, found.window)
        meshes.append(found.mesh)
    return meshes


def track(model, images, rate=RATE):
    """Each frame's result, the tracker's state after it, and its mesh."""
    tracker = LipTracker(model)
    steps = [
        (tracker.track(x, i / rate), tracker.state, tracker.mesh) for i, x in enumerate(images)
    ]
    return tuple(zip(*steps, strict=True))


def features_of(lips):
    return np.array([lip.features for lip in lips])


def with_hand(image, mesh):
    """Skin-coloured fingers across the mouth."""
    image, centre, width = image.copy(), mesh[OUTER_LIPS].mean(), mouth_width(mesh)
    x, y = round(centre.real), round(centre.imag)
    skin = image[round(y - 0.7 * width), round(x - 0.7 * width)].astype(float)
    size = round(0.9 * width), round(0.55 * width)
    cv2.ellipse(image, (x, y + 5), size, 0, 0, 360, skin.tolist(), cv2.FILLED)
    for offset in (-11, 0, 11, 22):
        cv2.line(image, (x - 30, y + offset - 8), (x + 30, y + offset), (0.6 * skin).tolist(), 2)
    return image

"""Real clips, and what the landmark network alone makes of them."""

import functools

import numpy as np

from rtavsr.training.face.labels import video_frames
from rtavsr.vision.face_networks import find_landmarks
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

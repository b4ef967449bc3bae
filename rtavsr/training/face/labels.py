"""Frames labelled by the landmark network, for fitting face models."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rtavsr.capture.media import read_media
from rtavsr.capture.signals import VideoFrame
from rtavsr.capture.tracks import open_track
from rtavsr.training.corpus.cache import Arrays, cached, file_identity
from rtavsr.training.corpus.manifest import Clip
from rtavsr.training.progress import parallel_map
from rtavsr.vision.face_networks import find_landmarks
from rtavsr.vision.landmarks import MIRROR, as_pairs, as_points
from rtavsr.vision.patch import Patch, cut_patch, face_box, face_size
from rtavsr.vision.search import FaceSearch

_VERSION = 4  # of what is cached
_MOST_CLIPS = 180
_MOST_FRAMES = 24  # a clip
_INTERVAL = 0.15  # seconds between labelled frames


class LabelledFace(NamedTuple):
    speaker: str
    patch: Patch
    mesh: np.ndarray  # complex [points], in the patch's pixels
    depth: np.ndarray  # [points], in face units

    def mirrored(self) -> "LabelledFace":
        """It counts as another speaker, since nobody's face is symmetric."""
        grey, redness = (plane[:, ::-1].copy() for plane in (self.patch.grey, self.patch.redness))
        mesh = grey.shape[1] - 1 - self.mesh[MIRROR].conj()
        patch = Patch(grey, redness, 0j, 1.0)
        return LabelledFace(f"{self.speaker}\tmirrored", patch, mesh, self.depth[MIRROR])


def video_frames(path: Path) -> Iterator[VideoFrame]:
    """Nothing for a file without video."""
    with open_track(path, "video") as track:
        if not track:
            return
    yield from (s for s in read_media(path, audio=False) if isinstance(s, VideoFrame))


def label_faces(clips: Sequence[Clip], seed: int) -> list[LabelledFace]:
    """Faces from a bounded sample of the clips, in which the speakers take turns."""
    by_speaker = defaultdict(list)
    for index in np.random.default_rng(seed).permutation(len(clips)):
        by_speaker[clips[index].speaker].append(clips[index])
    waiting = (
        clip for turn in itertools.zip_longest(*by_speaker.values()) for clip in turn if clip
    )
    labelled: list[list[LabelledFace]] = []
    while batch := list(itertools.islice(waiting, _MOST_CLIPS - len(labelled))):
        description = "" if labelled else "Labelling faces"
        labelled += filter(None, parallel_map(_label_clip, batch, description))
    return [face for faces in labelled for face in faces]


def _label_clip(clip: Clip) -> list[LabelledFace]:
    key = _VERSION, file_identity(clip.path)
    arrays = cached("face-labels", key, lambda: _run_network(clip.path))
    faces = []
    for index, mesh in enumerate(arrays["meshes"]):
        grey, redness = arrays[f"patch{index}"]
        patch = Patch(grey, redness, 0j, 1.0)
        faces.append(LabelledFace(clip.speaker, patch, as_points(mesh[:, :2]), mesh[:, 2]))
    return faces


def _run_network(path: Path) -> Arrays:
    patches: Arrays = {}
    meshes: list[np.ndarray] = []
    search, found, due = FaceSearch(0.0), None, 0.0
    for frame in video_frames(path):
        if frame.time < due:
            continue
        found = found and find_landmarks(frame.image, found.window)
        found = found or search.look(frame.image, frame.time)
        if found is None:
            continue
        due = frame.time + _INTERVAL
        patch = cut_patch(frame.image, face_box(frame.image, found.mesh), face_size(found.mesh))
        patches[f"patch{len(meshes)}"] = np.array([patch.grey, patch.redness])
        depth = found.depth / face_size(found.mesh)
        meshes.append(np.c_[as_pairs(patch.locate(found.mesh)), depth])
        if len(meshes) == _MOST_FRAMES:
            break
    return {"meshes": np.array(meshes), **patches}

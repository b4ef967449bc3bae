"""The lip tracker against the landmark network, and its cost against the size of the frames.

python -m benchmarks.tracking CORPUS/grid/dev.tsv
"""

import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import click
import cv2
import numpy as np

from benchmarks.measuring import use_one_core
from rtavsr.capture.signals import VideoFrame
from rtavsr.model.face import FaceModel
from rtavsr.model.file import load_model
from rtavsr.training.corpus.manifest import load_clips
from rtavsr.training.face.labels import video_frames
from rtavsr.vision.face_networks import find_landmarks
from rtavsr.vision.landmarks import as_points, lip_distance
from rtavsr.vision.search import FaceSearch
from rtavsr.vision.tracker import LipTracker, warm_up

HEIGHTS = 720, 1080
EMPTY_FRAMES, SETTLING_FRAMES = 500, 75  # at 25 a second


def against_network(model: FaceModel, frames: Sequence[VideoFrame]) -> list[tuple[float, bool]]:
    """For each tracked frame, its distance from the network's lips and whether it was anchored."""
    tracker, search, found, rows = LipTracker(model), FaceSearch(0.0), None, []
    for frame in frames:
        found = found and find_landmarks(frame.image, found.window)
        found = found or search.look(frame.image, frame.time)
        lip = tracker.track(frame.image, frame.time)
        if found and lip and tracker.mesh is not None:
            rows.append((lip_distance(as_points(tracker.mesh), found.mesh), lip.anchored))
    return rows


def cost(tracker: LipTracker, frames: Sequence[VideoFrame]) -> float:
    """CPU milliseconds a frame."""
    start = time.process_time()
    for frame in frames:
        tracker.track(frame.image, frame.time)
    return (time.process_time() - start) * 1000 / len(frames)


def enlarged(frame: VideoFrame, height: int) -> VideoFrame:
    """Scaled to `height`, and widened to 16:9 with bars."""
    scale = height / len(frame.image)
    image = cv2.resize(frame.image, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    bar = max(height * 16 // 9 - image.shape[1], 0) // 2
    return VideoFrame(cv2.copyMakeBorder(image, 0, 0, bar, bar, cv2.BORDER_CONSTANT), frame.time)


def cost_without_face(model: FaceModel, image: np.ndarray) -> float:
    stripes = np.repeat(image[-1:], len(image), axis=0)
    frames = [VideoFrame(stripes, index / 25) for index in range(EMPTY_FRAMES)]
    tracker = LipTracker(model)
    cost(tracker, frames[:SETTLING_FRAMES])
    return cost(tracker, frames[SETTLING_FRAMES:])


@click.command(help=__doc__)
@click.argument("manifest", type=Path)
@click.option("--clips", default=20, show_default=True, help="How many to use.")
def main(manifest: Path, clips: int) -> None:
    use_one_core()
    model = load_model().face
    assert model, "the bundled model reads lips"
    warm_up(model)
    rows, total, costs = [], 0, defaultdict(list)
    for clip in load_clips([manifest])[:clips]:
        frames = list(video_frames(clip.path))
        rows += against_network(model, frames)
        total += len(frames)
        costs["as recorded"].append(cost(LipTracker(model), frames))
        for height in HEIGHTS:
            larger = [enlarged(frame, height) for frame in frames]
            costs[f"{height}p"].append(cost(LipTracker(model), larger))
        costs["no face"].append(cost_without_face(model, frames[-1].image))
    error, anchored = np.mean(rows, axis=0)
    click.echo(f"{'frames tracked':24}{len(rows) / total:.1%}")
    click.echo(f"{'frames anchored':24}{anchored:.1%}")
    click.echo(f"{'lip error':24}{error:.1%} of the mouth's width")
    for name, values in costs.items():
        ratio = np.median(np.divide(values, costs["as recorded"]))
        click.echo(f"{'cost, ' + name:24}{np.median(values):.3f} ms a frame, {ratio:.2f} x")


if __name__ == "__main__":
    main()

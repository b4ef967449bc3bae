"""The picture's quality for every face, as recorded and redrawn.

python -m benchmarks.picture_quality CORPUS/grid/{dev,others,more}.tsv --redraw

A figure is the mean over a speaker's first clip, in which a frame without lips counts as 0.
"""

from collections.abc import Iterable
from pathlib import Path

import click
import numpy as np

from benchmarks.disguises import CLEAR, SPOILT
from benchmarks.measuring import FRAME_RATE, print_heading, print_row, read_rows
from rtavsr.capture.media import read_media
from rtavsr.capture.signals import VideoFrame
from rtavsr.model.face import FaceModel
from rtavsr.model.file import load_model
from rtavsr.vision.face_networks import find_landmarks
from rtavsr.vision.search import FaceSearch
from rtavsr.vision.tracker import LipTracker


def mean_quality(model: FaceModel, frames: Iterable[VideoFrame]) -> float:
    tracker = LipTracker(model)
    tracked = (tracker.track(frame.image, frame.time) for frame in frames)
    return float(np.mean([lips.quality if lips else 0 for lips in tracked]))


def redrawn_qualities(model: FaceModel, frames: Iterable[VideoFrame]) -> list[float]:
    found, faces = None, []
    for frame in frames:
        found = found and find_landmarks(frame.image, found.window)
        if found := found or FaceSearch(frame.time).look(frame.image, frame.time):
            faces.append((frame, found.mesh))
    qualities = [
        mean_quality(model, (VideoFrame(disguise(f.image, mesh), f.time) for f, mesh in faces))
        for disguise in (CLEAR | SPOILT).values()
    ]
    frozen = (VideoFrame(faces[0][0].image, n / FRAME_RATE) for n in range(len(faces)))
    return [*qualities, mean_quality(model, frozen)]


@click.command(help=__doc__)
@click.argument("manifests", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--redraw", is_flag=True, help="Also with each face disguised and spoilt.")
def main(manifests: tuple[Path, ...], redraw: bool) -> None:
    model = load_model().face
    assert model, "the bundled model reads lips"
    firsts: dict[str, str] = {}
    for manifest in manifests:
        for row in read_rows(manifest):
            firsts.setdefault(row["speaker"], row["path"])
    print_heading("face", "as recorded", *([*CLEAR, *SPOILT, "frozen"] if redraw else []))
    table = []
    for speaker, path in firsts.items():
        qualities = [mean_quality(model, read_media(path, audio=False))]
        if redraw:
            qualities += redrawn_qualities(model, read_media(path, audio=False))
        table.append(qualities)
        print_row([speaker, *(f"{quality:.2f}" for quality in qualities)])
    for name, summary in ("lowest", np.min), ("median", np.median), ("highest", np.max):
        print_row([name, *(f"{quality:.2f}" for quality in summary(table, axis=0))])


if __name__ == "__main__":
    main()

"""What a bad picture costs, and what the camera rejects that a microphone cannot."""

import math
from collections.abc import Callable
from pathlib import Path

import click
import cv2
import numpy as np

from benchmarks.measuring import (
    FRAME_RATE,
    Clip,
    as_delivered,
    decode_clip,
    print_heading,
    print_row,
    read_rows,
    recognise,
)
from rtavsr.capture.media import read_audio
from rtavsr.capture.signals import VideoFrame
from rtavsr.evaluation.noise_sweep import Condition
from rtavsr.recognizer import Recognizer
from rtavsr.training.calibration.replay import heard_text, word_error_rate

Frames = list[VideoFrame]


def each(change: Callable[[np.ndarray], np.ndarray]) -> Callable[[Frames, Frames], Frames]:
    return lambda frames, _: [VideoFrame(change(frame.image), frame.time) for frame in frames]


def shown(images: list[np.ndarray]) -> Frames:
    return [VideoFrame(image, n / FRAME_RATE) for n, image in enumerate(images)]


def held(picture: Callable[[int], int]) -> Callable[[Frames, Frames], Frames]:
    """Each frame shows the one that `picture` gives for its number."""
    return lambda frames, _: shown([frames[picture(n)].image for n in range(len(frames))])


def cover_mouth(image: np.ndarray) -> np.ndarray:
    return cv2.ellipse(image.copy(), (165, 225), (70, 42), 10, 0, 360, (110, 135, 185), -1)


def beside(frames: Frames, others: Frames) -> Frames:
    """Someone else, smaller and also talking, comes in after half a second."""
    images = []
    for frame, other in zip(frames, others, strict=False):
        side = np.zeros_like(frame.image[:, :240])
        side[60:252] = cv2.resize(other.image, (240, 192)) * (frame.time >= 0.5)
        images.append(np.hstack([frame.image, side]))
    return shown(images)


def at_rest(frames: Frames, _: Frames) -> Frames:
    """The clip's stillest third of a second, played back and forth."""
    mouths = np.array([frame.image[190:260, 120:220] for frame in frames], np.float32)
    first = int(np.argmin([mouths[n : n + 8].var(axis=0).mean() for n in range(len(mouths) - 7)]))
    return shown([frames[first + abs(n % 14 - 7)].image for n in range(len(frames))])


FAULTS: dict[str, Callable[[Frames, Frames], Frames]] = {
    "no camera": lambda frames, _: [],
    "good picture": lambda frames, _: frames,
    "dark": each(lambda image: image // 32),
    "dim": each(lambda image: image // 5),
    "frozen": held(lambda n: 0),
    "frozen in mid-sentence": held(lambda n: min(n, 35)),
    "stalling twice a second": held(lambda n: min(n, n - n % 12 + 4)),
    "3 pictures a second, repeated": held(lambda n: n - n % 8),
    "10 pictures a second, repeated": held(lambda n: math.ceil(n // 2.5 * 2.5)),
    "mouth covered": each(cover_mouth),
    "5 frames a second": lambda frames, _: frames[::5],
    "3 frames a second": lambda frames, _: frames[::8],
    "8 frames a second": lambda frames, _: frames[::3],
    "frames lost twice a second": lambda frames, _: [f for n, f in enumerate(frames) if n % 12 < 5],
    "a second face": beside,
    "200 ms late": lambda frames, _: [VideoFrame(f.image, f.time + 0.2) for f in frames],
}


@click.command()
@click.argument("manifest", type=click.Path(exists=True, path_type=Path))
@click.argument("babble", type=click.Path(exists=True, path_type=Path))
@click.argument("second_face", type=click.Path(exists=True, path_type=Path))
@click.option("--clips", default=100)
def main(manifest: Path, babble: Path, second_face: Path, clips: int) -> None:
    rows, recognizer = read_rows(manifest, clips), Recognizer()
    noise, other = (
        Condition("babble", 10.0, read_audio(babble)),
        decode_clip({"path": second_face, "text": ""}),
    )

    def text(samples: np.ndarray, frames: Frames) -> str:
        return heard_text(recognise(recognizer, as_delivered(samples, frames)))

    heard: dict[str, list[str]] = {name: [] for name in FAULTS}
    accepted = dict.fromkeys(["a still face", "a face saying another sentence"], 0)
    previous: Clip = decode_clip(rows[len(rows) // 2])
    for n, row in enumerate(rows):
        clip = decode_clip(row)
        for name, fault in FAULTS.items():
            heard[name].append(text(noise.apply(clip.samples, n), fault(clip.frames, other.frames)))
        accepted["a still face"] += bool(
            text(other.samples if n % 2 else clip.samples, at_rest(clip.frames, []))
        )
        accepted["a face saying another sentence"] += bool(text(previous.samples, clip.frames))
        previous = clip
    print_heading("picture", "WER, babble at 10 dB")
    for name, texts in heard.items():
        print_row([name, f"{word_error_rate([row['text'] for row in rows], texts):.1f}"])
    print_heading("a clean command, heard while the camera shows", f"finals, of {len(rows)}")
    for name, count in accepted.items():
        print_row([name, count])


if __name__ == "__main__":
    main()

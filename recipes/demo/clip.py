"""Make the synthetic clip of `rtavsr demo`, and its second talker. Needs the `voices` extra.

python -m recipes.demo.clip CORPUS/grid/others.tsv CORPUS/grid/more.tsv
"""

from collections.abc import Sequence
from pathlib import Path

import av
import click
import cv2
import numpy as np
import soxr

from recipes.demo.face import HEIGHT, RATE, WIDTH, render_talking_face
from recipes.english.data.corpora import MEASURED_FACES
from recipes.english.synthesis import piper_voice
from rtavsr.capture.demo_clip import CLIP, SENTENCE, TALKER
from rtavsr.model.file import load_model
from rtavsr.training.corpus.manifest import load_clips
from rtavsr.vision.face_networks import load_onnxruntime

_TALK = "I think that we should leave a little earlier tomorrow, because the roads will be busy"
_PAUSE = 0.7  # seconds before the first word and after the last
_SAMPLE_RATE = 16000
_SLOWNESS = 1.15  # brings the voice to the pace of a spoken command
_ROOM_NOISE = 3e-4  # no microphone gives digital silence


def speak(text: str, voice: str, pause: float) -> np.ndarray:
    onnxruntime = load_onnxruntime()
    from piper_tts import SynthesisConfig

    onnxruntime.set_seed(0)  # the voice draws its noise inside the network
    (chunk,) = piper_voice(voice).synthesize(f"{text}.", SynthesisConfig(length_scale=_SLOWNESS))
    speech = soxr.resample(chunk.audio_float_array / 2, chunk.sample_rate, _SAMPLE_RATE)
    samples = np.pad(speech, round(pause * _SAMPLE_RATE))
    return samples + _ROOM_NOISE * np.random.default_rng(0).standard_normal(len(samples), "f4")


def write_clip(path: Path, frames: Sequence[np.ndarray], samples: np.ndarray) -> None:
    """Without `frames`, the file has sound alone."""
    with av.open(str(path), "w") as container:
        container.metadata["comment"] = "Synthetic: made by text-to-speech, and of no real face"
        audio = container.add_stream("aac", _SAMPLE_RATE, layout="mono", bit_rate=48000)
        if frames:
            _write_pictures(container, frames)
        sound = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        sound.sample_rate, sound.pts = _SAMPLE_RATE, 0
        container.mux(audio.encode(sound) + audio.encode())


def _write_pictures(container: av.container.OutputContainer, frames: Sequence[np.ndarray]) -> None:
    video = container.add_stream("libx264", RATE, {"crf": "20", "preset": "veryslow"})
    video.codec_context.width, video.codec_context.height = WIDTH, HEIGHT
    for image in frames:
        cv2.rectangle(image, (0, 0), (WIDTH, 28), (0, 0, 0), cv2.FILLED)
        cv2.putText(image, "SYNTHETIC", (62, 21), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255,) * 3, 2)
        container.mux(video.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
    container.mux(video.encode())


@click.command(help=__doc__)
@click.argument("manifests", nargs=-1, required=True, type=Path)
def main(manifests: tuple[Path, ...]) -> None:
    samples = speak(SENTENCE, "john", _PAUSE)
    clips = [clip for clip in load_clips(manifests) if clip.speaker not in MEASURED_FACES]
    frames = render_talking_face(clips, load_model(), samples, SENTENCE)
    write_clip(CLIP, list(frames), samples)
    write_clip(TALKER, [], speak(_TALK, "ljspeech", 0.0)[: len(samples)])


if __name__ == "__main__":
    main()

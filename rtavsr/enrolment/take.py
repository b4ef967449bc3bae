"""One spoken prompt, and its form as a media file."""

import io
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np

MILLISECOND = Fraction(1, 1000)


@dataclass(frozen=True)
class Picture:
    time: float
    jpeg: np.ndarray  # raw frames of a long take would not fit a board's memory
    face: str  # the tracker's state


@dataclass(frozen=True)
class RawTake:
    """Times are seconds from the first sample."""

    samples: np.ndarray  # [n] float32
    rate: int
    speech: tuple[float, float]  # start and end
    peak_db: float  # dBFS of the loudest block
    noise_db: float  # dBFS of the background
    pictures: list[Picture] | None  # None without a camera
    unbroken: bool  # no sound was lost

    @property
    def speech_seconds(self) -> float:
        return self.speech[1] - self.speech[0]


def encode_take(take: RawTake) -> tuple[str, bytes]:
    """A file suffix and content: WAV, or Matroska with H.264 at the camera's own times and FLAC."""
    content = io.BytesIO()
    with av.open(content, "w", format="matroska" if take.pictures else "wav") as file:
        codec = "flac" if take.pictures else "pcm_s16le"
        audio = file.add_stream(codec, rate=take.rate, layout="mono")
        assert isinstance(audio, av.AudioStream)
        packets = _video_packets(file, take.pictures) if take.pictures else []
        integers = np.round(np.clip(take.samples, -1, 1) * 32767).astype(np.int16)
        sound = av.AudioFrame.from_ndarray(integers[None], format="s16", layout="mono")
        sound.sample_rate, sound.time_base, sound.pts = take.rate, Fraction(1, take.rate), 0
        file.mux([*packets, *audio.encode(sound), *audio.encode(None)])
    return ".mkv" if take.pictures else ".wav", content.getvalue()


def _video_packets(file: av.container.OutputContainer, pictures: list[Picture]) -> list[av.Packet]:
    import cv2

    span = pictures[-1].time - pictures[0].time
    rate = max(1, round((len(pictures) - 1) / span)) if span else 25
    # Without B-frames, no time stamp has to be shifted to keep decoding times positive.
    options = {"crf": "18", "preset": "veryfast", "bf": "0"}
    video = file.add_stream("libx264", rate=rate, options=options)
    codec = video.codec_context
    codec.time_base = MILLISECOND
    packets, last = [], -1
    for picture in pictures:
        image = cv2.imdecode(picture.jpeg, cv2.IMREAD_COLOR)
        assert image is not None
        if last < 0:
            codec.height, codec.width = (side - side % 2 for side in image.shape[:2])
        frame = av.VideoFrame.from_ndarray(image.astype(np.uint8, copy=False), format="bgr24")
        last = max(last + 1, round(picture.time / MILLISECOND))
        frame.pts, frame.time_base = last, MILLISECOND
        packets += video.encode(frame)
    return packets + video.encode(None)

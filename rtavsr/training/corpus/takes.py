"""Recordings, read into memory for training."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rtavsr.audio.mfcc import RATE, WINDOW
from rtavsr.capture.media import read_audio
from rtavsr.errors import RtavsrError
from rtavsr.model.face import FaceModel
from rtavsr.model.topology import SILENCE
from rtavsr.training.corpus.cache import cached, file_identity
from rtavsr.training.corpus.clip import Clip
from rtavsr.training.face.lip_tracks import LipTrack, track_clip
from rtavsr.training.hmm.expectation import Alignment
from rtavsr.training.progress import parallel_map

MAX_TAKE_SECONDS = 60


@dataclass(frozen=True)
class Take:
    clip: Clip
    samples: np.ndarray  # 16 kHz, float32
    lips: list[LipTrack] = field(default_factory=list)  # the plain picture, then variations of it
    alignment: Alignment | None = None  # learned from the transcript

    @property
    def speech_power(self) -> float:
        """Of its samples, the pauses left out."""
        assert self.alignment
        share = max(np.mean(self.alignment.states != SILENCE), 0.05)
        return float(np.mean(self.samples**2) / share)


def read_takes(clips: Sequence[Clip], description: str = "Reading audio") -> list[Take]:
    def read(clip: Clip) -> Take:
        def decode() -> dict[str, np.ndarray]:
            return {"samples": read_audio(clip.path, RATE)}

        try:
            samples = cached("audio", file_identity(clip.path), decode)["samples"]
        except RtavsrError as error:
            raise RtavsrError(f"{clip.origin}: {error}") from error
        if len(samples) < 2 * WINDOW or not samples.any():
            raise RtavsrError(f"{clip.origin}: {clip.path} is silent")
        if clip.words and len(samples) > MAX_TAKE_SECONDS * RATE:
            raise RtavsrError(f"{clip.origin}: {clip.path} is over {MAX_TAKE_SECONDS} s; split it")
        return Take(clip, samples)

    return parallel_map(read, clips, description)


def with_lips(
    takes: Sequence[Take], face: FaceModel, variations: int, description: str = "Tracking lips"
) -> list[Take]:
    def track(take: Take) -> Take:
        return replace(take, lips=track_clip(take.clip.path, face, variations))

    return parallel_map(track, takes, description)

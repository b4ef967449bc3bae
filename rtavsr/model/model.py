"""Everything that recognition needs, as plain arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rtavsr.model.buried import Buried
from rtavsr.model.calibration import Calibration
from rtavsr.model.face import FaceModel
from rtavsr.model.front_end import ROW_SECONDS, FrontEnd
from rtavsr.model.lip_reading import LipReading
from rtavsr.model.mixtures import Mixtures, side_by_side
from rtavsr.model.projection import Projection
from rtavsr.model.topology import OTHER_SPEECH, SILENCE, Topology

AUDIO, VIDEO = 0, 1  # the order of the streams wherever there is one entry for each
STILL_SHARE = 0.15  # of the frames in and around a command, in which the lips are silent


@dataclass(frozen=True)
class Stream:
    projection: Projection
    mixtures: Mixtures
    buried: Buried | None = None  # stands in for `mixtures` wherever its context is there


@dataclass(frozen=True)
class Model:
    frame_step: int  # the HMM takes a frame every so many 10 ms
    front_end: FrontEnd
    audio: Stream
    video: Stream | None
    face: FaceModel | None
    topology: Topology
    calibration: Calibration
    grammar: str  # the default one's source text
    report: dict[str, Any]  # what training measured, for `rtavsr inspect`
    lip_reading: LipReading | None = None  # beside `video`

    @property
    def words(self) -> tuple[str, ...]:
        """Those with states of their own in the audio."""
        return tuple(self.topology.lexicon)

    @property
    def spells(self) -> bool:
        """Whether it hears words outside `words`, by their phones."""
        return self.topology.phones is not None

    @property
    def streams(self) -> tuple[Stream, ...]:
        return (self.audio,) if self.video is None else (self.audio, self.video)

    @property
    def hears(self) -> bool:
        """A model that was trained on lips alone has an audio stream of no features."""
        return self.audio.projection.size > 0

    @cached_property
    def joint_mixtures(self) -> Mixtures | None:
        """An AV-HMM's, over both streams' features. Each stream holds its own marginal."""
        if self.topology.fusion != "hmm" or self.video is None:
            return None
        return side_by_side(self.audio.mixtures, self.video.mixtures)

    @cached_property
    def lip_priors(self) -> np.ndarray:
        """[the lips' states]: how common each is, within its family if there are two."""
        if not (self.video and self.lip_reading):
            return self.streams[-1].mixtures.priors
        families = self.video.mixtures.priors.copy(), self.lip_reading.mixtures.priors.copy()
        for priors in families:
            priors *= (1 - STILL_SHARE) / priors[OTHER_SPEECH + 1 :].sum()
            priors[SILENCE], priors[OTHER_SPEECH] = STILL_SHARE, 1e-9
        return np.concatenate(families)

    @property
    def lip_feature_size(self) -> int:
        reading = self.lip_reading
        more = reading.projection.size + len(reading.detail_columns) if reading else 0
        return self.streams[-1].projection.size + more

    @property
    def frame_seconds(self) -> float:
        return self.frame_step * ROW_SECONDS

    @property
    def component_count(self) -> int:
        return sum(len(stream.mixtures.means) for stream in self.streams)

    def with_mixtures(self, mixtures: list[Mixtures]) -> "Model":
        """A copy with these mixtures, one for each stream, and no buried ones."""
        pairs = zip(self.streams, mixtures, strict=True)
        audio, *video = (Stream(stream.projection, new) for stream, new in pairs)
        return replace(self, audio=audio, video=video[0] if video else None)

    def pruned(self) -> "Model":
        audio, *video = (replace(s, mixtures=s.mixtures.pruned()) for s in self.streams)
        return replace(self, audio=audio, video=video[0] if video else None)

"""One of the corpora that a large training draws on."""

from collections.abc import Sequence
from dataclasses import dataclass

from rtavsr.training.corpus.clip import Clip


@dataclass(frozen=True)
class Collection:
    name: str
    share: float  # of the time that the network trains
    training: Sequence[Clip]
    calibration: Sequence[Clip]
    calibration_share: float = 0.0  # of the judge's trials
    filmed: bool = False


def all_clips(collections: Sequence[Collection]) -> list[Clip]:
    return [clip for each in collections for clip in (*each.training, *each.calibration)]

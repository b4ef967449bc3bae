"""Whether anyone spoke, and whether it was the person on camera."""

import numpy as np

from rtavsr.decoding.judging.hypothesis import Hypothesis
from rtavsr.decoding.scoring.frames import LIP_OPENING, LIP_QUALITY, SPEECH, Frames
from rtavsr.model.model import AUDIO, VIDEO

MIN_SPEECH_SECONDS = 0.12

STILL_OPENING = 0.04  # mouth widths: the most that the gap between still lips varies
LIPS_LEAD = 0.2  # seconds; lips take their place before a word, and may hardly move within it
GOOD_PICTURE = 0.6  # quality


def speech_frames(frames: Frames, rows: np.ndarray, clear: float) -> np.ndarray:
    """Those of `rows` that clearly hold speech: to the ear, or to the eye if there is no audio."""
    cues = frames.cues[rows]
    speech = np.where(frames.heard[rows], cues[:, SPEECH + AUDIO], cues[:, SPEECH + VIDEO])
    return rows[speech > clear]


def face_was_still(frames: Frames, hypothesis: Hypothesis) -> bool:
    """Only a good picture can show that: a dark, frozen or covered one shows nothing."""
    rows = hypothesis.rows[hypothesis.in_word]
    before = (rows[0] - np.arange(round(LIPS_LEAD / frames.seconds))) % frames.size
    before = before[np.abs(frames.time[rows[0]] - frames.time[before]) <= LIPS_LEAD]
    rows = np.concatenate([before[frames.weights[before, VIDEO] > 0], rows])
    cues = frames.cues[rows]
    seen = cues[cues[:, LIP_QUALITY] >= GOOD_PICTURE]
    if len(seen) < 0.9 * len(rows) or not len(seen):
        return False
    low, high = np.percentile(seen[:, LIP_OPENING], [3, 97])
    return high - low < STILL_OPENING

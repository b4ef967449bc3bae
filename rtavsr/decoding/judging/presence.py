"""Whether anyone spoke, and whether it was the person on camera."""

import numpy as np

from rtavsr.decoding.scoring.frames import LEVEL, LIP_OPENING, LIP_QUALITY, SPEECH, Frames
from rtavsr.model.model import AUDIO, VIDEO

CLEAR_SPEECH = 3.0  # nats by which any speech beats silence in a frame
MIN_SPEECH_SECONDS = 0.12

# Words beat silence in the audio by at least this much a frame, or they were only mouthed.
# Noise above the masking level can bury a voice, so less is asked there.
VOICED, VOICED_IN_NOISE = -2.0, -9.0  # nats
MASKING_LEVEL = -45.0  # dBFS

STILL_OPENING = 0.04  # mouth widths: the most that the gap between still lips varies
LIPS_LEAD = 0.2  # seconds; lips take their place before a word, and may hardly move within it
GOOD_PICTURE = 0.6  # quality


def speech_frames(frames: Frames, rows: np.ndarray) -> np.ndarray:
    """Those of `rows` that clearly hold speech: to the ear, or to the eye if there is no audio."""
    cues = frames.cues[rows]
    speech = np.where(frames.heard[rows], cues[:, SPEECH + AUDIO], cues[:, SPEECH + VIDEO])
    return rows[speech > CLEAR_SPEECH]


def was_voiced(frames: Frames, rows: np.ndarray, over_silence: np.ndarray) -> bool:
    """Whether the words in `rows` can have been spoken aloud."""
    heard = frames.heard[rows]
    if heard.mean() < 0.5:
        return True
    masked = np.median(frames.cues[rows[heard], LEVEL]) > MASKING_LEVEL
    return over_silence[heard].mean() > (VOICED_IN_NOISE if masked else VOICED)


def face_was_still(frames: Frames, rows: np.ndarray) -> bool:
    """Only a good picture can show that: a dark, frozen or covered one shows nothing."""
    before = (rows[0] - np.arange(round(LIPS_LEAD / frames.seconds))) % frames.size
    before = before[np.abs(frames.time[rows[0]] - frames.time[before]) <= LIPS_LEAD]
    rows = np.concatenate([before[frames.weights[before, VIDEO] > 0], rows])
    cues = frames.cues[rows]
    seen = cues[cues[:, LIP_QUALITY] >= GOOD_PICTURE]
    if len(seen) < 0.9 * len(rows) or not len(seen):
        return False
    low, high = np.percentile(seen[:, LIP_OPENING], [3, 97])
    return high - low < STILL_OPENING

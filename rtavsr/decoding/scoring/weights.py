"""How much each stream counts in each frame.

A weight is the power to which a stream's likelihood is raised. It is a logistic function of what
the signals and the models' own fit say about that frame.
"""

import numpy as np

from rtavsr.decoding.scoring.frames import (
    BACKGROUND,
    FRAME_SNR,
    LIP_QUALITY,
    LIP_STRANGENESS,
    PEAK_SNR,
)
from rtavsr.jit import kernel
from rtavsr.model.model import Model

REGRESSORS = 6
STRANGENESS_REGRESSOR = 4
AUDIO_REGRESSORS = 4  # the audio's weight may not rest on the lips, which can be missing
USUAL_FIT = -1.5  # log-likelihood a dimension, for features of unit variance
# Lips can be wrong in ways that no cue shows, and clear audio needs little help from them.
MASKED_DB, CLEAR_DB = 25.0, 37.0  # the peak over the noise
LIPS_BESIDE_CLEAR_AUDIO = 0.35


class StreamWeigher:
    def __init__(self, model: Model) -> None:
        self._coefficients = model.calibration.stream_weights
        self._sizes = model.audio.projection.size, model.streams[-1].projection.size
        self.regressors = np.zeros(REGRESSORS, np.float32)  # of the last frame weighed

    def weigh(self, cues: np.ndarray, heard: bool, lip_trust: float, weights: np.ndarray) -> None:
        """Fill `weights`, one for each stream."""
        _weigh(cues, heard, *self._sizes, self._coefficients, lip_trust, self.regressors, weights)


@kernel
def _regressors(
    cues: np.ndarray, heard: bool, audio_size: int, video_size: int, out: np.ndarray
) -> None:
    out[0] = 1.0
    out[1] = min(max(cues[PEAK_SNR], 0.0), 30.0) / 15 - 1 if heard else -1.0
    out[2] = min(max(cues[FRAME_SNR], 0.0), 30.0) / 15 if heard else 0.0
    out[3] = _fit(cues[BACKGROUND], audio_size) if heard else 0.0
    out[STRANGENESS_REGRESSOR] = np.log(min(max(cues[LIP_STRANGENESS], 0.5), 8.0))
    out[5] = _fit(cues[BACKGROUND + 1], video_size)


@kernel
def _weigh(
    cues: np.ndarray,
    heard: bool,
    audio_size: int,
    video_size: int,
    coefficients: np.ndarray,
    lip_trust: float,
    regressors: np.ndarray,
    weights: np.ndarray,
) -> None:
    _regressors(cues, heard, audio_size, video_size, regressors)
    for stream in range(2):
        logit = 0.0
        for k in range(REGRESSORS):
            logit += coefficients[stream, k] * regressors[k]
        weights[stream] = 1 / (1 + np.exp(-logit))
    weights[0] *= heard
    weights[1] *= lip_ceiling(cues) * (lip_trust if heard else 1.0)


@kernel
def lip_ceiling(cues: np.ndarray) -> float:
    """The most that the lips can weigh in this frame."""
    clear = min(max((cues[PEAK_SNR] - MASKED_DB) / (CLEAR_DB - MASKED_DB), 0.0), 1.0)
    return cues[LIP_QUALITY] * (1 - clear * (1 - LIPS_BESIDE_CLEAR_AUDIO))


@kernel
def _fit(log_likelihood: float, size: int) -> float:
    return min(max(log_likelihood / max(size, 1) - USUAL_FIT, -1.0), 1.0)

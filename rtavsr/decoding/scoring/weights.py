"""How much each stream counts in each frame.

A weight is the power to which a stream's likelihood is raised. It is a fitted logistic function of
the frame's cues. That of the lips is multiplied by their reliability.
"""

from typing import NamedTuple

import numpy as np

from rtavsr.compiled.jit import kernel_in_place
from rtavsr.decoding.scoring.scores import BACKGROUND, SPEECH
from rtavsr.decoding.streams.frames import FRAME_SNR, LIP_RELIABILITY, LIP_STRANGENESS, PEAK_SNR
from rtavsr.model.calibration import WEIGHT_CUES
from rtavsr.model.model import Model

STRANGENESS_REGRESSOR = 4
AUDIO_REGRESSORS = 4  # The audio's weight may not rest on the lips, which can be missing.


class Weighed(NamedTuple):
    weights: np.ndarray  # [frames, 2 streams]
    regressors: np.ndarray  # [frames, WEIGHT_CUES]
    ceilings: np.ndarray  # [frames]: the most that the lips could have weighed


class StreamWeigher:
    def __init__(self, model: Model) -> None:
        weighing = model.calibration.weighing
        sizes = model.audio.projection.size, model.streams[-1].projection.size
        self._fixed = np.array(
            [*sizes, weighing.usual_fit, *weighing.lip_ceiling, weighing.voice_stands_alone]
        )
        self._coefficients = weighing.coefficients

    def weigh(self, cues: np.ndarray, heard: np.ndarray, with_lips: bool = True) -> Weighed:
        """Weigh frames by their `cues`. Unless `with_lips`, those that are `heard` get no lips."""
        count = len(cues)
        weights, ceilings = np.empty((count, 2), np.float32), np.empty(count, np.float32)
        weighed = Weighed(weights, np.zeros((count, WEIGHT_CUES), np.float32), ceilings)
        _weigh(cues, heard, with_lips, self._fixed, self._coefficients, *weighed)
        return weighed


@kernel_in_place
def _weigh(
    frames: np.ndarray,
    heard: np.ndarray,
    with_lips: bool,
    fixed: np.ndarray,
    coefficients: np.ndarray,
    weights: np.ndarray,
    regressors: np.ndarray,
    ceilings: np.ndarray,
) -> None:
    audio_size, video_size, usual_fit, masked_db, clear_db, beside_clear_audio, stands_alone = fixed
    for t in range(len(frames)):
        cues, x, ceiling = frames[t], regressors[t], frames[t, LIP_RELIABILITY] * 1.0
        x[0], x[1] = 1.0, -1.0
        if heard[t]:
            x[1] = min(max(cues[PEAK_SNR], 0.0), 30.0) / 15 - 1
            x[2] = min(max(cues[FRAME_SNR], 0.0), 30.0) / 15
            x[3] = _fit(cues[BACKGROUND], audio_size, usual_fit)
            if stands_alone:  # Sharpened Gaussians say nothing of fit, but much of speech.
                x[3] = min(max(cues[SPEECH] / 4, -1.0), 1.0)
            clear = min(max((cues[PEAK_SNR] - masked_db) / (clear_db - masked_db), 0.0), 1.0)
            ceiling *= with_lips * (1 - clear * (1 - beside_clear_audio))
        x[STRANGENESS_REGRESSOR] = np.log(min(max(cues[LIP_STRANGENESS], 0.5), 8.0))
        x[5] = _fit(cues[BACKGROUND + 1], video_size, usual_fit)
        for stream in range(2):
            logit = 0.0
            for k in range(len(x)):
                logit += coefficients[stream, k] * x[k]
            weights[t, stream] = 1 / (1 + np.exp(-logit))
        if stands_alone:
            weights[t, 0] += (1 - ceiling) * (1 - weights[t, 0])
        weights[t, 0] *= heard[t]
        weights[t, 1] *= ceiling
        ceilings[t] = ceiling


@kernel_in_place
def _fit(log_likelihood: float, size: float, usual: float) -> float:
    return min(max(log_likelihood / max(size, 1) - usual, -1.0), 1.0)

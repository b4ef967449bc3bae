"""What past utterances have shown about this camera and this face.

Once the audio has said which states were spoken and when, the lips can be checked against them:
at which delay they agree best, and whether the model can read them at all.
"""

import numpy as np

from rtavsr.decoding.frame_scorer import FrameScorer
from rtavsr.decoding.frames import Frames
from rtavsr.decoding.hypothesis import Hypothesis
from rtavsr.model.model import AUDIO, VIDEO

LAGS = np.arange(-3, 14) * 0.02  # seconds by which a camera's time stamps may be late
MEMORY = 0.8  # the share of the evidence that outlives an utterance
CONVINCING = 100.0  # nats by which another lag must win
MIN_FRAMES = 10
# Mean ratios of the lips along the spoken path. Unrelated lips score about the first.
UNREADABLE, READABLE = -6.5, -2.0
MIN_TRUST = 0.2


class LipReview:
    def __init__(self, scorer: FrameScorer, frame_seconds: float) -> None:
        self._scorer, self._frame_seconds = scorer, frame_seconds
        self._agreement = np.zeros(len(LAGS))  # summed ratios at each lag
        self._frames = 0.0
        self.lag = 0.0
        self.trust = 1.0  # scales the lips' weight

    def learn(self, hypothesis: Hypothesis, frames: Frames) -> None:
        shifts = np.rint((LAGS - self.lag) / self._frame_seconds).astype(int)
        # Every lag is judged on the same spoken frames, so they must have lips at every lag.
        spoken = np.flatnonzero(hypothesis.in_word & hypothesis.weights.all(axis=0))
        spoken = spoken[spoken + shifts[-1] < len(hypothesis.rows)]
        rows = (hypothesis.rows[spoken] + shifts[:, None]) % frames.size  # [lags, frames]
        usable = (frames.weights[rows, VIDEO] > 0).all(axis=0)
        if usable.sum() < MIN_FRAMES:
            return
        rows, states = rows[:, usable].ravel(), hypothesis.mixtures[AUDIO, spoken[usable]]
        ratios = self._scorer.path_ratios(VIDEO, rows, np.tile(states, len(LAGS)))
        self._agreement = MEMORY * self._agreement + ratios.reshape(len(LAGS), -1).sum(axis=1)
        self._frames = MEMORY * self._frames + len(states)
        best, current = self._agreement.argmax(), np.abs(LAGS - self.lag).argmin()
        if self._agreement[best] - self._agreement[current] > CONVINCING:
            self.lag, current = float(LAGS[best]), best
        mean = self._agreement[current] / self._frames
        self.trust = float(np.interp(mean, [UNREADABLE, READABLE], [MIN_TRUST, 1.0]))

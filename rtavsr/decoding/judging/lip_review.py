"""What past utterances have shown about this camera and this face.

Once it is known which states were spoken, each stream can be slid along them: to find at which
delay voice and lips agree best, and whether the model can read these lips at all.
"""

import numpy as np

from rtavsr.decoding.judging.hypothesis import Hypothesis
from rtavsr.decoding.scoring.frames import Frames
from rtavsr.model.model import AUDIO, VIDEO, Model

LAG_STEP = 0.04  # seconds
LAGS = np.arange(-2, 7)  # steps by which a camera's time stamps may be late
SHIFTS = np.arange(-6, 7)  # steps by which a stream is slid along the path
MEMORY = 0.8  # the share of the evidence that outlives an utterance
CONVINCING = 120.0  # nats by which another lag must win
MIN_FRAMES = 10
# Mean ratios of the lips along the spoken path. Unrelated lips score about the first.
UNREADABLE, READABLE = -6.5, -2.0
MIN_TRUST = 0.2


class LipReview:
    def __init__(self, model: Model) -> None:
        self._worst = model.calibration.scoring.worst_ratios
        # For each lag, ratios summed over the frames: of both streams, and of the lips alone.
        self._agreement = np.zeros((2, len(LAGS)))
        self._frames = 0.0
        self._steps = 0
        self.trust = 1.0  # scales the lips' weight

    @property
    def lag(self) -> float:
        """In seconds."""
        return self._steps * LAG_STEP

    def learn(self, hypothesis: Hypothesis, frames: Frames, accepted: bool) -> None:
        """A sentence that was not accepted counts only if the lips confirm it at some lag."""
        agreement, count = self._agreement_at_each_lag(hypothesis, frames)
        if count < MIN_FRAMES or not (accepted or agreement[1].max() > 0):
            return
        self._agreement = MEMORY * self._agreement + agreement
        self._frames = MEMORY * self._frames + count
        both, lips = self._agreement
        best = int(both.argmax())
        margin = both[best] - both[self._steps - LAGS[0]]
        if margin > CONVINCING and lips[best] > READABLE * self._frames:
            self._steps = int(LAGS[best])
        mean = lips[self._steps - LAGS[0]] / self._frames
        self.trust = float(np.interp(mean, [UNREADABLE, READABLE], [MIN_TRUST, 1.0]))

    def _agreement_at_each_lag(
        self, hypothesis: Hypothesis, frames: Frames
    ) -> tuple[np.ndarray, int]:
        # Every shift is judged on the same spoken frames, so it must have both streams for them.
        shifts = SHIFTS * round(LAG_STEP / frames.seconds)
        spoken = np.flatnonzero(hypothesis.in_word & hypothesis.weights.all(axis=0))
        spoken = spoken[spoken + shifts[-1] < len(hypothesis.rows)]
        rows = (hypothesis.rows[spoken] + shifts[:, None]) % frames.size  # [shifts, frames]
        usable = (frames.weights[rows] > 0).all(axis=(0, 2))
        rows, mixtures = rows[:, usable], hypothesis.mixtures[:, spoken[usable]]
        voice, lips = (
            frames.ratios[n][rows, mixtures[n]].clip(self._worst[n]).sum(axis=1)
            for n in (AUDIO, VIDEO)
        )
        # The path keeps to the time of whichever stream was stronger, so both have to slide.
        lags = self._steps + SHIFTS - SHIFTS[:, None]
        both = np.where(lags == LAGS[:, None, None], voice[:, None] + lips, -np.inf)
        both = both.reshape(len(LAGS), -1)  # [lags, voice's shift and lips' shift]
        return np.array([both.max(axis=1), lips[both.argmax(axis=1) % len(SHIFTS)]]), rows.shape[1]

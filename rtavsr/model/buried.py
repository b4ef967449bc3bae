"""A buried Markov model of one stream (Bilmes 4.7, 5.7), and what its mixtures observe."""

from dataclasses import dataclass

import numpy as np

from rtavsr.model.mixtures import Mixtures

MAX_LAG = 20  # frames


@dataclass(frozen=True)
class Context:
    """The layout of an observation.

    It holds this frame; the frames at `lags`; the other stream's at `side_lags`; the noise level;
    and the log probability of each value of the switch, a softmax of all that comes before.
    """

    lags: np.ndarray  # [n] int64: frames back
    side_lags: np.ndarray  # [n] int64
    switch_weights: np.ndarray  # [switch values, columns before the switch's] float32
    switch_bias: np.ndarray  # [switch values] float32

    @property
    def noise_column(self) -> int:
        return self.switch_weights.shape[1] - 1

    @property
    def width(self) -> int:
        return sum(self.switch_weights.shape)


@dataclass(frozen=True)
class Buried:
    context: Context
    mixtures: Mixtures  # with links into the observation

"""Adam in each layer's own eigenbasis (SOAP, Vyas and others, 2024).

Spliced frames are so correlated that plain Adam needs several times as many steps.
"""

import numpy as np

MOMENTUM = 0.9
SPREAD_EVERY, AXES_EVERY = 4, 100  # steps
SCALE_MEMORY = 50  # steps


class Optimiser:
    """Steps one layer. The bias is treated as the weights of one more input."""

    def __init__(self, inputs: int, outputs: int) -> None:
        self._mean = np.zeros((inputs + 1, outputs), np.float32)
        self._square = np.zeros_like(self._mean)
        self._spreads = [np.zeros((n, n), np.float32) for n in self._mean.shape]
        self._axes = [np.eye(n, dtype=np.float32) for n in self._mean.shape]
        self._steps = self._steps_on_these_axes = 0

    def direction(self, gradient: np.ndarray) -> np.ndarray:
        """[inputs + 1, outputs], with entries of about 1."""
        if self._steps % SPREAD_EVERY == 0:
            for spread, rows in zip(self._spreads, (gradient, gradient.T), strict=True):
                spread *= 0.95
                spread += rows @ rows.T
        if self._steps % AXES_EVERY == 0 or self._steps in (8, 28):  # they settle fast at first
            self._axes = [np.linalg.eigh(spread)[1] for spread in self._spreads]
            self._steps_on_these_axes = 0
        self._steps += 1
        self._steps_on_these_axes += 1
        self._mean *= MOMENTUM
        self._mean += (1 - MOMENTUM) * gradient + 1e-15  # keeps dead units clear of denormals
        left, right = self._axes
        turned = left.T @ self._mean @ right
        share = 1 / min(self._steps_on_these_axes, SCALE_MEMORY)
        self._square *= 1 - share
        self._square += share * turned**2
        turned /= np.sqrt(self._square) + 1e-9
        return left @ turned @ right.T

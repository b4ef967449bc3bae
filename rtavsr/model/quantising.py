"""Tensors in 8 bits: each row, an index on the first axis, has its own centre and step."""

from typing import Any

import numpy as np


def quantised(tensor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """int8 codes, and [rows, 2] centres and steps."""
    rows = tensor.reshape(len(tensor), -1)
    low, high = rows.min(axis=1, keepdims=True), rows.max(axis=1, keepdims=True)
    centre, step = (high + low) / 2, np.maximum((high - low) / 254, np.finfo(np.float32).tiny)
    codes = np.rint((rows - centre) / step).clip(-127, 127).astype(np.int8)
    return codes.reshape(tensor.shape), np.hstack([centre, step])


def widened(codes: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    return (codes.reshape(len(codes), -1) * ranges[:, 1:] + ranges[:, :1]).reshape(codes.shape)


class Coded:
    """A large matrix that stays in 8 bits. Slicing its rows, or `np.asarray`, gives float32."""

    def __init__(self, codes: np.ndarray, ranges: np.ndarray) -> None:
        self._codes, self._ranges, self.shape = codes, ranges, codes.shape

    def __getitem__(self, rows: slice) -> np.ndarray:
        return widened(self._codes[rows], self._ranges[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

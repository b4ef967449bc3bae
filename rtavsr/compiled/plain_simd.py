"""`simd` with a single lane, in plain numba. It is slower, and stands in if that module fails."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

LANES = GROUP = 1
PLACES = np.zeros((GROUP, LANES), int)


@register_jitable
def load(array: np.ndarray, at: int) -> Any:
    return array.flat[at]


@register_jitable
def store(array: np.ndarray, at: int, value: float) -> None:
    array.flat[at] = value


@register_jitable
def less_square(total: float, x: float, gain: float, shift: float) -> float:
    return total - (x * gain - shift) * (x * gain - shift)


@register_jitable
def add_products(total: int, code: int, x: np.ndarray, at: int) -> int:
    return total + code * x.flat[at]


@register_jitable
def no_sums() -> int:
    return 0


load_codes, maximum, largest, as_floats = load, max, np.float32, np.float32

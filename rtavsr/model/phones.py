"""Phones in context: the states from which any word can be spelled.

A phone has two states. The first is told apart by the phone before it and the second by the phone
after it, within the word. Contexts that sound alike share a mixture.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class PhoneSet:
    names: tuple[str, ...]
    # Both [phones, 2 halves, phones + 1 contexts]; the last context is the word's edge.
    mixtures: np.ndarray  # int32: the audio mixture
    stays: np.ndarray  # float32: the probability of staying for another frame

    def halves(self, phones: Sequence[str]) -> np.ndarray:
        """[2 * len(phones)]: a word's states, as indices into the flattened tables."""
        return half_phones([self._numbers[phone] for phone in phones], len(self.names))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}


def half_phones(phones: Sequence[int], count: int) -> np.ndarray:
    padded, halves = [count, *phones, count], []
    for before, phone, after in zip(padded, phones, padded[2:], strict=False):
        halves += [2 * phone * (count + 1) + before, (2 * phone + 1) * (count + 1) + after]
    return np.array(halves)

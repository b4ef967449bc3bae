import numpy as np
import pytest

from rtavsr.audio.declipping import Declipper

RATE = 16_000
TIME = np.arange(1_600) / RATE
VOWEL = (np.sin(2 * np.pi * 330 * TIME) + 0.4 * np.sin(2 * np.pi * 110 * TIME)).astype(np.float32)


def declipped(samples, size):
    declipper = Declipper(RATE)
    chunks = [samples[n : n + size] for n in range(0, len(samples), size)]
    parts = [declipper.push(chunk, np.abs(chunk).max() >= 0.99) for chunk in chunks]
    return np.concatenate([*parts, declipper.finish()])


def test_most_of_what_was_cut_off_comes_back():
    loud = 2 * VOWEL
    flat = loud.clip(-1, 1)
    assert np.linalg.norm(declipped(flat, 320) - loud) < 0.25 * np.linalg.norm(flat - loud)


@pytest.mark.parametrize("size", [1, 2, 7, 320])
def test_the_chunks_change_nothing(size):
    noise = np.random.default_rng(0).standard_normal(300).astype(np.float32)
    flat = np.r_[3 * VOWEL, np.ones(200, np.float32), noise, np.float32(1)].clip(-1, 1)
    np.testing.assert_array_equal(declipped(flat, size), declipped(flat, len(flat)))
    assert len(declipped(flat, size)) == len(flat)


@pytest.mark.parametrize("samples", [0.7 * VOWEL, np.ones(500, np.float32)], ids=["loud", "stuck"])
def test_what_has_no_cut_peaks_is_left_alone(samples):
    np.testing.assert_array_equal(declipped(samples, 100), samples)

import numpy as np
import pytest

from tests.enrolment.takes import RATE, cut_take, sound


@pytest.mark.parametrize("noise", [0, 0.001, 0.02])
@pytest.mark.parametrize("start", [2.0, 4.5])
def test_a_take_has_over_half_a_second_of_quiet_on_either_side(noise, start):
    take = cut_take(sound((start, start + 0.4, 0.3), (start + 1, start + 1.5, 0.2), noise=noise))
    assert take.speech == pytest.approx((0.6, 2.1), abs=0.03)
    assert len(take.samples) / RATE == pytest.approx(2.8, abs=0.03)
    assert take.unbroken and take.pictures is None


def test_earlier_talk_and_the_key_click_are_not_the_take():
    take = cut_take(sound((0.5, 1.5, 0.3), (2.0, 2.04, 0.9), (2.14, 2.18, 0.9), (4, 5, 0.1)))
    assert take.speech_seconds == pytest.approx(1, abs=0.03)


def test_silence_is_no_take():
    assert cut_take(sound()) is None


def test_the_channel_with_the_voice_is_kept():
    take = cut_take(np.stack([sound(), sound((3, 4, 0.3))], axis=1))
    assert take.samples.ndim == 1
    assert take.samples.max() == pytest.approx(0.3, abs=0.01)

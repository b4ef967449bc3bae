import math

import pytest

from rtavsr.vision.features import RunningMean


@pytest.mark.parametrize("rate", [5, 25, 60])
def test_the_running_mean_forgets_by_time(rate):
    mean = RunningMean(2.0)
    for i in range(32 * rate):
        mean.add(float(i >= 30 * rate), i / rate)
    assert mean.value == pytest.approx(1 - math.exp(-1), abs=0.01)


def test_the_running_mean_starts_as_a_plain_mean():
    mean = RunningMean(2.0)
    assert [mean.add(4.0, 0.0), mean.add(0.0, 0.04)] == pytest.approx([4, 2], abs=0.05)

import numpy as np
import pytest

from rtavsr.capture.rate_limit import RateLimit


def thinned(times, rate):
    limit = RateLimit()
    return [time for time in times if limit.admits(time, rate)]


@pytest.mark.parametrize(("camera", "rate"), [(30, 30), (60, 30), (30, 25), (25, 15), (10, 30)])
def test_a_jittery_camera_is_thinned_to_the_rate_and_only_once(camera, rate):
    times = np.arange(100 * camera) / camera + np.random.default_rng(0).uniform(
        0, 0.006, 100 * camera
    )
    passed = thinned(times.tolist(), rate)
    assert len(passed) / 100 == pytest.approx(min(camera, rate), rel=0.03)
    assert thinned(passed, rate) == passed

import pytest

from rtavsr.capture.pi_camera import open_pi_camera
from tests.capture.fake_picamera2 import IMX219, IMX708, FakePicamera2, install_picamera2


@pytest.fixture(autouse=True)
def picamera2(monkeypatch):
    install_picamera2(monkeypatch)


@pytest.mark.parametrize(
    ("modes", "has_focus_motor", "sensor", "width"),
    [(IMX219, False, (1640, 1232), 640), (IMX708, True, (2304, 1296), 864)],
)
def test_it_sees_the_whole_view_in_focus(monkeypatch, modes, has_focus_motor, sensor, width):
    monkeypatch.setattr(FakePicamera2, "modes", modes)
    monkeypatch.setattr(FakePicamera2, "has_focus_motor", has_focus_motor)
    feed = open_pi_camera(0, "camera")
    assert feed.grab() and feed.retrieve().shape == (480, width, 3)
    assert FakePicamera2.opened.mode[0] == sensor
    assert FakePicamera2.opened.controls == ({"AfMode": 2} if has_focus_motor else {})


def test_it_closes_after_a_stall(monkeypatch):
    feed = open_pi_camera(0, "camera")
    monkeypatch.setattr(FakePicamera2, "stalled", True)
    assert not feed.grab()
    feed.close()

import sys

import numpy as np
import pytest

from rtavsr.capture import camera_feeds, camera_search
from rtavsr.capture.camera_search import choose_camera, list_cameras, without_secrets
from rtavsr.errors import RtavsrError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's list of devices")


class FakePicamera2:
    """The calls that the product makes, with Picamera2's own signatures."""

    stalled = False

    @staticmethod
    def global_camera_info():
        return [
            {"Model": "imx708", "Id": "/base/soc/i2c0mux/i2c@1/imx708@1a", "Num": 1},
            {"Model": "C920", "Id": "/base/scb/pcie@7d500000/pci@0,0/usb@0,0-1.1", "Num": 0},
        ]

    def __init__(self, camera_num=0):
        self.pending = False

    def create_video_configuration(self, main, queue=True):
        return {"main": main}

    def configure(self, camera_config):
        self.main = camera_config["main"]

    def start(self):
        assert self.main["format"] == "RGB888"

    def capture_array(self, name="main", wait=None):
        self.pending = self.stalled
        if self.stalled:
            raise TimeoutError
        return np.zeros((*self.main["size"][::-1], 3), np.uint8)

    def cancel_all_and_flush(self):
        self.pending = False

    def close(self):
        assert not self.pending, "the real one would hang here"


@pytest.fixture(autouse=True)
def raspberry_pi(monkeypatch, tmp_path):
    nodes = [
        (0, "unicam-image", 0, "platform"),
        (2, "HD Pro Webcam C920", 0, "usb"),
        (3, "HD Pro Webcam C920", 1, "usb"),
        (10, "bcm2835-codec-decode", 0, "platform"),
        (20, "Dummy video device", 0, None),
    ]
    for number, name, index, bus in nodes:
        node = tmp_path / f"video{number}"
        node.mkdir()
        (node / "name").write_text(f"{name}\n")
        (node / "index").write_text(f"{index}\n")
        if bus:
            (node / "device").mkdir()
            (node / "device/subsystem").symlink_to(tmp_path / bus)
    monkeypatch.setattr(camera_search, "VIDEO_NODES", tmp_path)
    monkeypatch.setattr(camera_search, "_picamera2", lambda: FakePicamera2)


def test_each_camera_is_listed_once_and_codecs_not_at_all():
    assert [info.source for info in list_cameras()] == ["pi0", "2", "20"]


@pytest.mark.parametrize(("wanted", "source"), [(None, "pi0"), ("pi0", "pi0"), ("c920", "2")])
def test_choosing_by_name(wanted, source):
    assert choose_camera(wanted).source == source


@pytest.mark.parametrize(
    ("wanted", "message"),
    [("m", "several cameras"), ("clip.mp4", "no camera or file"), ("977", "not found: plug it in")],
)
def test_a_camera_that_cannot_be_had_gets_one_line(wanted, message):
    with pytest.raises(RtavsrError, match=message):
        choose_camera(wanted).open()


@pytest.mark.parametrize(("allowed", "remedy"), [(False, "usermod -aG video"), (True, "is busy")])
def test_a_node_that_does_not_open_gets_its_remedy(monkeypatch, tmp_path, allowed, remedy):
    (tmp_path / "node").touch()
    monkeypatch.setattr(camera_feeds.os, "access", lambda *_: allowed)
    with pytest.raises(RtavsrError, match=remedy):
        camera_feeds.open_local(tmp_path / "node", "webcam")


def test_a_pi_camera_gives_frames_and_closes_after_a_stall(monkeypatch):
    feed = choose_camera("imx708").open()
    assert feed.grab()
    assert feed.retrieve().shape == (480, 640, 3)
    monkeypatch.setattr(FakePicamera2, "stalled", True)
    assert not feed.grab()
    feed.close()


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("rtsp://admin:hunter2@cam:554/live", "rtsp://cam:554"),
        ("rtsp://admin:hun@ter2@cam/live", "rtsp://cam"),
        ("rtsp://admin:hun/ter#2@cam/live", "rtsp://..."),
        ("http://cam/video.cgi?user=admin&pwd=hunter2", "http://cam"),
        ("http://cam?pwd=hun@ter2", "http://..."),
        ("rtsp://cam/user=admin&password=hunter2&channel=1", "rtsp://cam"),
        ("admin:hunter2@cam/live", "..."),
        ("webcam", "webcam"),
    ],
)
def test_passwords_are_hidden_wherever_they_stand(source, shown):
    assert without_secrets(source) == shown

import sys
from unittest.mock import Mock

import pytest

from rtavsr.capture import camera_feeds, camera_search
from rtavsr.capture.camera_search import choose_camera, list_cameras, open_camera, without_secrets
from rtavsr.errors import RtavsrError
from tests.capture.fake_picamera2 import install_picamera2

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's list of devices")


RASPBERRY_PI = [
    (0, "unicam-image", 0, "platform"),
    (2, "HD Pro Webcam C920", 0, "usb"),
    (3, "HD Pro Webcam C920", 1, "usb"),
    (10, "bcm2835-codec-decode", 0, "platform"),
    (20, "Dummy video device", 0, None),
]
INTEL_IPU6 = [(n, f"Intel IPU6 ISYS Capture {n}", 0, "pci") for n in range(32)]


@pytest.fixture(autouse=True)
def machine(monkeypatch, tmp_path_factory):
    """Sets the video nodes, and what importing Picamera2 raises. A Raspberry Pi until called."""

    def build(nodes, error=None):
        folder = tmp_path_factory.mktemp("video4linux")
        for number, name, index, bus in nodes:
            node = folder / f"video{number}"
            node.mkdir()
            (node / "name").write_text(f"{name}\n")
            (node / "index").write_text(f"{index}\n")
            if bus:
                (node / "device").mkdir()
                (node / "device/subsystem").symlink_to(folder / bus)
        monkeypatch.setattr(camera_search, "VIDEO_NODES", folder)
        install_picamera2(monkeypatch, error)

    build(RASPBERRY_PI)
    return build


NOT_INSTALLED = ModuleNotFoundError(name="picamera2")


@pytest.mark.parametrize(
    "error",
    [
        ValueError("numpy.dtype size changed, may indicate binary incompatibility"),
        AttributeError("_ARRAY_API not found"),
        ModuleNotFoundError("No module named 'libcamera'", name="libcamera"),
    ],
)
def test_a_broken_picamera2_is_named_and_hides_no_other_camera(machine, error):
    machine(RASPBERRY_PI, error)
    problems = []
    assert [info.source for info in list_cameras(problems.append)] == ["2", "20"]
    assert len(problems) == 1 and str(error) in problems[0]
    assert choose_camera("c920").source == "2"
    with pytest.raises(RtavsrError, match="Picamera2 does not load"):
        choose_camera("pi0")


def test_the_default_is_the_first_camera_that_gives_a_frame(machine, monkeypatch):
    others = [(32, "idle relay", 0, None), (33, "busy", 0, "usb"), (35, "webcam", 0, "usb")]
    machine(INTEL_IPU6 + others, NOT_INSTALLED)
    feeds = {}

    def open_local(_, name):
        if name == "busy":
            raise RtavsrError("busy")
        feeds[name] = Mock(grab=lambda: name == "webcam")
        return feeds[name]

    monkeypatch.setattr(camera_search, "open_local", open_local)
    assert open_camera(None) == (feeds["webcam"], "webcam")
    assert {name: feed.close.called for name, feed in feeds.items()} == {
        "idle relay": True,
        "webcam": False,
    }
    machine(others[:2], NOT_INSTALLED)
    with pytest.raises(RtavsrError, match="'idle relay' sends no frames; busy"):
        open_camera(None)


@pytest.mark.parametrize(("nodes", "cause"), [(INTEL_IPU6, "v4l2-relayd"), ([], "no camera found")])
def test_without_a_usable_camera_the_cause_is_named(machine, nodes, cause):
    machine(nodes, NOT_INSTALLED)
    with pytest.raises(RtavsrError, match=cause):
        open_camera(None)


def test_each_camera_is_listed_once_and_codecs_not_at_all():
    assert [info.source for info in list_cameras(pytest.fail)] == ["pi0", "2", "20"]


@pytest.mark.parametrize(("wanted", "source"), [("imx708", "pi0"), ("pi0", "pi0"), ("c920", "2")])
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

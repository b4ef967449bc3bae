"""Cameras on macOS and Windows, against stand-ins for what OpenCV does there."""

import subprocess
import sys
import time
from types import SimpleNamespace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from rtavsr.capture import camera_permission, camera_search
from rtavsr.daemon import live
from rtavsr.errors import RtavsrError
from tests.daemon.test_live import follow, watching

UNDECIDED, DENIED, ALLOWED = 0, 2, 3


class Mac:
    """AVFoundation, and OpenCV on it: until the user allows it, each opening asks and fails."""

    AVMediaTypeVideo = "vide"
    AVAuthorizationStatusNotDetermined, AVAuthorizationStatusAuthorized = UNDECIDED, ALLOWED

    def __init__(self):
        self.status, self.failed_openings = UNDECIDED, 0
        self.AVCaptureDevice = SimpleNamespace(
            authorizationStatusForMediaType_=lambda _: self.status
        )

    def open(self, _):
        allowed = self.status == ALLOWED
        self.failed_openings += not allowed
        return Mock(
            isOpened=lambda: allowed,
            grab=lambda: time.sleep(0.03) or allowed,
            retrieve=lambda: (True, np.zeros((48, 64, 3), np.uint8)),
        )


@pytest.fixture
def mac(monkeypatch):
    monkeypatch.setitem(sys.modules, "AVFoundation", fake := Mac())
    monkeypatch.setattr(cv2, "VideoCapture", fake.open)
    for module in (camera_permission, camera_search, live):
        monkeypatch.setattr(module, "sys", SimpleNamespace(platform="darwin"))
    camera_permission._ask.cache_clear()
    return fake


@pytest.mark.parametrize("wanted", [None, "1"])
def test_on_macos_the_camera_is_taken_up_once_the_user_allows_it(mac, wanted):
    follow(
        watching(wanted),
        ("camera_absent", lambda: setattr(mac, "status", ALLOWED)),
        ("camera_ready", None),
    )
    assert mac.failed_openings == 1


def test_on_macos_a_refusal_gets_its_remedy(mac):
    mac.status = DENIED
    with pytest.raises(RtavsrError, match="Privacy & Security"):
        watching("0").run(print)
    with pytest.raises(RtavsrError, match="Privacy & Security"):
        camera_search.list_cameras(print)


def test_on_windows_hardware_transforms_are_off_before_opencv_loads():
    script = (
        "import os, sys; sys.platform = 'win32'; import rtavsr;"
        "print('cv2' in sys.modules, os.environ['OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS'])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False 0\n"

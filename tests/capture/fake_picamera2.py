"""A stand-in for Picamera2, with its signatures and its habits."""

import functools
import sys
from types import SimpleNamespace

import numpy as np

from rtavsr.capture import pi_camera

# Size, frames a second, and the part of the sensor that is read.
IMX219 = [
    ((640, 480), 103.33, (1000, 752, 1280, 960)),
    ((1640, 1232), 41.85, (0, 0, 3280, 2464)),
    ((1920, 1080), 47.57, (680, 692, 1920, 1080)),
    ((3280, 2464), 21.19, (0, 0, 3280, 2464)),
]
IMX708 = [
    ((1536, 864), 120.13, (768, 432, 3072, 1728)),
    ((2304, 1296), 56.03, (0, 0, 4608, 2592)),
    ((4608, 2592), 14.35, (0, 0, 4608, 2592)),
]


class FakePicamera2:
    modes, has_focus_motor, stalled = IMX708, True, False

    @staticmethod
    def global_camera_info():
        return [
            {"Model": "imx708", "Id": "/base/soc/i2c0mux/i2c@1/imx708@1a", "Num": 1},
            {"Model": "C920", "Id": "/base/scb/pcie@7d500000/pci@0,0/usb@0,0-1.1", "Num": 0},
        ]

    def __init__(self, camera_num=0):
        type(self).opened, self.pending = self, False
        self.camera_controls = {"AfMode": (0, 2, 0)} if self.has_focus_motor else {}
        self.sensor_modes = [
            {"size": size, "fps": rate, "crop_limits": crop, "bit_depth": 10}
            for size, rate, crop in self.modes
        ] + [{"format": "YUYV"}]

    def create_video_configuration(self, main, controls=None, queue=True, sensor=None):
        return {"main": main, "controls": controls or {}, "sensor": sensor or {}}

    def configure(self, camera_config):
        self.main, self.controls = camera_config["main"], camera_config["controls"]
        if self.controls.keys() - self.camera_controls.keys():
            raise RuntimeError("a control is not advertised by libcamera")
        width, _ = camera_config["sensor"].get("output_size", self.main["size"])
        self.mode = min(self.modes, key=lambda mode: abs(mode[0][0] - width))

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


def install_picamera2(monkeypatch, error=None):
    """Make `from picamera2 import Picamera2` give the stand-in, or raise `error`."""

    class Finder:
        @staticmethod
        def find_spec(name, *_):
            if name == "picamera2":
                raise error

    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=FakePicamera2))
    if error:
        del sys.modules["picamera2"]
        monkeypatch.setattr(sys, "meta_path", [Finder, *sys.meta_path])
    monkeypatch.setattr(pi_camera, "_picamera2", functools.cache(pi_camera._picamera2.__wrapped__))

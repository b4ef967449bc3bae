"""Cameras on a Raspberry Pi's ribbon connector, which only libcamera can drive."""

import functools
import os
from typing import Any

import numpy as np

from rtavsr.capture.camera_feeds import FRAME_TIMEOUT, SIZE, CameraFeed
from rtavsr.errors import RtavsrError

LOWEST_RATE = 30  # frames a second that a sensor mode must reach; Picamera2 asks for as many
CONTINUOUS_FOCUS = 2  # libcamera's AfModeEnum.Continuous; the default leaves the lens where it is
WIDTH_STEP = 32  # pixels; the image processor is fastest at multiples of this


class PiFeed:
    def __init__(self, camera_class: Any, index: int) -> None:
        self._camera = camera_class(index)
        self._image: np.ndarray | None = None
        try:
            self._camera.configure(_whole_view(self._camera))
            self._camera.start()
        except BaseException:
            self._camera.close()
            raise

    def grab(self) -> bool:
        try:
            self._image = self._camera.capture_array("main", wait=FRAME_TIMEOUT)
        except TimeoutError:
            self._camera.cancel_all_and_flush()  # or closing would queue behind this capture
            return False
        return True

    def retrieve(self) -> np.ndarray | None:
        return self._image

    def close(self) -> None:
        self._camera.close()


def _whole_view(camera: Any) -> dict[str, Any]:
    """Left alone, Picamera2 takes the sensor mode nearest in size, a crop of the middle."""

    def merit(mode: dict[str, Any]) -> tuple[bool, int, int]:
        _, _, seen_width, seen_height = mode["crop_limits"]
        return mode["fps"] >= LOWEST_RATE, seen_width * seen_height, -mode["size"][0]

    size, sensor = SIZE, {}
    # A format that is not raw is listed by its name alone.
    if modes := [mode for mode in camera.sensor_modes if "size" in mode]:
        mode = max(modes, key=merit)
        sensor = {"output_size": mode["size"], "bit_depth": mode["bit_depth"]}
        width = SIZE[1] * mode["size"][0] / mode["size"][1]  # another shape would be cropped too
        size = WIDTH_STEP * round(width / WIDTH_STEP), SIZE[1]
    return camera.create_video_configuration(
        {"size": size, "format": "RGB888"},  # which is blue, green, red in memory
        sensor=sensor,
        controls={"AfMode": CONTINUOUS_FOCUS} if "AfMode" in camera.camera_controls else {},
        queue=False,  # no old frames
    )


def pi_camera_models() -> dict[int, str]:
    """By Picamera2's number. Raises RtavsrError if Picamera2 is installed but does not work."""
    camera_class = _picamera2()
    if camera_class is None:
        return {}
    if isinstance(camera_class, Exception):
        raise RtavsrError(
            f"Picamera2 does not load ({camera_class}): try `pip install --upgrade simplejpeg`"
        )
    try:
        cameras = camera_class.global_camera_info()
    except RuntimeError as error:
        raise RtavsrError(f"libcamera does not start ({error})") from error
    # OpenCV serves those on USB.
    return {index: info["Model"] for index, info in enumerate(cameras) if "/usb" not in info["Id"]}


def open_pi_camera(index: int, name: str) -> CameraFeed:
    try:
        return PiFeed(_picamera2(), index)
    except (RuntimeError, OSError, IndexError) as error:
        raise RtavsrError(
            f"camera {name!r} is busy or gone: close the program that holds it, and check its"
            " cable with `rpicam-hello --list-cameras`"
        ) from error


@functools.cache
def _picamera2() -> Any:
    """The class, None if it is not installed, or what its import raised."""
    os.environ.setdefault("LIBCAMERA_LOG_LEVELS", "*:ERROR")
    try:
        from picamera2 import Picamera2
    except Exception as error:  # its system packages, built for numpy 1, fail in several ways
        absent = isinstance(error, ModuleNotFoundError) and error.name == "picamera2"
        return None if absent else error
    return Picamera2

"""macOS asks the user before a program may use a camera, and OpenCV does not await the answer."""

import functools
import sys

import cv2

from rtavsr.capture.device import PermissionPending
from rtavsr.errors import RtavsrError


def check_camera_permission() -> None:
    if sys.platform == "darwin":
        import AVFoundation as macos

        status = macos.AVCaptureDevice.authorizationStatusForMediaType_(macos.AVMediaTypeVideo)
        if status == macos.AVAuthorizationStatusNotDetermined:
            _ask()
            raise PermissionPending("macOS is asking whether the camera may be used")
        if status != macos.AVAuthorizationStatusAuthorized:
            raise RtavsrError(
                "macOS refuses the camera: allow this terminal in System Settings, Privacy &"
                " Security, Camera"
            )


@functools.cache
def _ask() -> None:
    """An attempt to open raises the prompt and fails at once. Each one prints complaints."""
    cv2.VideoCapture(0).release()

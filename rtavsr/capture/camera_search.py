"""Which cameras there are, and which one a user means."""

import functools
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rtavsr.capture.camera_feeds import CameraFeed, open_local, open_pi_camera, open_url
from rtavsr.errors import RtavsrError

VIDEO_NODES = Path("/sys/class/video4linux")
# A board's codecs and raw sensor interfaces are video nodes too, and sit on these buses.
BOARD_BUSES = {"platform", "vchiq-bus"}
PROBED_NUMBERS = 4


@dataclass(frozen=True)
class CameraInfo:
    source: str  # what to give --camera
    name: str
    open: Callable[[], CameraFeed]


def list_cameras() -> list[CameraInfo]:
    """The default first."""
    if sys.platform == "linux":
        return [*_pi_cameras(), *_v4l2_cameras()]
    # Elsewhere OpenCV has neither names nor a list: a camera is a number that opens.
    found = []
    for info in map(_numbered, range(PROBED_NUMBERS)):
        try:
            info.open().close()
        except RtavsrError:
            break
        found.append(info)
    return found


def choose_camera(wanted: str | None) -> CameraInfo:
    """By URL, number, device path or part of a name; None is the first found."""
    if wanted is None:
        found = list_cameras() if sys.platform == "linux" else [_numbered(0)]
        if not found:
            raise RtavsrError("no camera found")
        return found[0]
    if "://" in wanted:
        name = without_secrets(wanted)
        return CameraInfo(name, name, functools.partial(open_url, wanted, name))
    if wanted.isdecimal():
        return _numbered(int(wanted))
    if wanted.startswith("/dev/"):
        return CameraInfo(wanted, wanted, functools.partial(open_local, Path(wanted), wanted))
    text = wanted.strip().casefold()
    found = list_cameras()
    matches = [info for info in found if text in (info.source, info.name.casefold())]
    matches = matches or [info for info in found if text in info.name.casefold()]
    if not matches:
        raise RtavsrError(
            f"no camera or file matches {without_secrets(wanted)!r}: see `rtavsr devices`; a URL"
            " starts with http:// or rtsp://"
        )
    if len(matches) > 1:
        names = ", ".join(f"{info.source} ({info.name})" for info in matches)
        raise RtavsrError(f"several cameras match {wanted!r}; give one of {names}")
    return matches[0]


def without_secrets(source: str) -> str:
    """Only the scheme and host of a URL: cameras take passwords in the path and query too."""
    scheme, separator, rest = source.partition("://")
    if not separator:
        return "..." if re.search("[@=]", source) else source
    authority, *tail = re.split("[/?#]", rest, maxsplit=1)
    # A later @ may end a password that holds a slash, which makes the "host" a part of it.
    host = "..." if any("@" in part for part in tail) else authority.rpartition("@")[2]
    return f"{scheme}://{host}"


def _numbered(number: int) -> CameraInfo:
    device = Path(f"/dev/video{number}") if sys.platform == "linux" else number
    return CameraInfo(str(number), str(device), functools.partial(open_local, device, str(device)))


def _v4l2_cameras() -> list[CameraInfo]:
    found = []
    for node in sorted(VIDEO_NODES.glob("video*"), key=lambda node: (len(node.name), node.name)):
        try:
            name = (node / "name").read_text(errors="replace").strip()
            is_first = (node / "index").read_text().strip() == "0"  # the second is metadata
        except OSError:  # unplugged just now
            continue
        if is_first and (node / "device/subsystem").resolve().name not in BOARD_BUSES:
            opener = functools.partial(open_local, Path("/dev", node.name), name)
            found.append(CameraInfo(node.name.removeprefix("video"), name, opener))
    return found


def _pi_cameras() -> list[CameraInfo]:
    camera_class = _picamera2()
    if camera_class is None:
        return []
    return [
        CameraInfo(
            f"pi{index}",
            info["Model"],
            functools.partial(open_pi_camera, camera_class, index, info["Model"]),
        )
        for index, info in enumerate(camera_class.global_camera_info())
        if "/usb" not in info["Id"]  # OpenCV serves those
    ]


@functools.cache
def _picamera2() -> Any:
    os.environ.setdefault("LIBCAMERA_LOG_LEVELS", "*:ERROR")
    try:
        from picamera2 import Picamera2
    except ModuleNotFoundError:
        return None
    except (ImportError, ValueError) as error:  # a system package built for another numpy
        raise RtavsrError(
            f"Picamera2 does not load ({error}): try `pip install --upgrade simplejpeg`"
        ) from error
    return Picamera2

"""Which cameras there are, and which one a user means."""

import functools
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rtavsr.capture.camera_feeds import CameraFeed, open_local, open_url
from rtavsr.capture.camera_permission import check_camera_permission
from rtavsr.capture.pi_camera import open_pi_camera, pi_camera_models
from rtavsr.errors import RtavsrError

VIDEO_NODES = Path("/sys/class/video4linux")
# A board's codecs and raw sensor interfaces are video nodes too, and sit on these buses.
BOARD_BUSES = {"platform", "vchiq-bus"}
# Intel's image processors have dozens of nodes, which open but stream only through libcamera.
RAW_INTEL_NODE = re.compile(r"Intel IPU\d")
PROBED_NUMBERS = 4


@dataclass(frozen=True)
class CameraInfo:
    source: str  # what to give --camera
    name: str
    open: Callable[[], CameraFeed]


def list_cameras(on_problem: Callable[[str], None]) -> list[CameraInfo]:
    """In the order in which they are tried. `on_problem` hears why some may be missing."""
    if sys.platform == "linux":
        return [*_pi_cameras(on_problem), *_v4l2_cameras(on_problem)]
    check_camera_permission()
    # Elsewhere OpenCV has neither names nor a list: a camera is a number that opens.
    found = []
    for info in map(_numbered, range(PROBED_NUMBERS)):
        try:
            info.open().close()
        except RtavsrError:
            break
        found.append(info)
    return found


def open_camera(wanted: str | None) -> tuple[CameraFeed, str]:
    """The feed and the camera's name. None is the first camera that gives a frame."""
    if wanted is not None:
        info = choose_camera(wanted)
        return info.open(), info.name
    problems: list[str] = []
    found = list_cameras(problems.append) if sys.platform == "linux" else [_numbered(0)]
    if len(found) == 1:  # with no other to turn to, it may take its time
        return found[0].open(), found[0].name
    for info in found:
        try:
            feed = info.open()
        except RtavsrError as error:
            problems.append(str(error))
            continue
        if feed.grab():
            return feed, info.name
        feed.close()
        problems.append(f"camera {info.name!r} sends no frames")
    raise RtavsrError("; ".join(problems) or "no camera found")


def choose_camera(wanted: str) -> CameraInfo:
    """By URL, number, device path or part of a name."""
    if "://" in wanted:
        name = without_secrets(wanted)
        return CameraInfo(name, name, functools.partial(open_url, wanted, name))
    if wanted.isdecimal():
        return _numbered(int(wanted))
    if wanted.startswith("/dev/"):
        return CameraInfo(wanted, wanted, functools.partial(open_local, Path(wanted), wanted))
    text = wanted.strip().casefold()
    problems: list[str] = []
    found = list_cameras(problems.append)
    matches = [info for info in found if text in (info.source, info.name.casefold())]
    matches = matches or [info for info in found if text in info.name.casefold()]
    if not matches:
        hint = "; ".join(problems) or "see `rtavsr devices`; a URL starts with http:// or rtsp://"
        raise RtavsrError(f"no camera or file matches {without_secrets(wanted)!r}: {hint}")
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


def _pi_cameras(on_problem: Callable[[str], None]) -> list[CameraInfo]:
    try:
        models = pi_camera_models()
    except RtavsrError as error:
        on_problem(str(error))
        return []
    return [
        CameraInfo(f"pi{index}", model, functools.partial(open_pi_camera, index, model))
        for index, model in models.items()
    ]


def _v4l2_cameras(on_problem: Callable[[str], None]) -> list[CameraInfo]:
    found, has_raw_intel = [], False
    for node in sorted(VIDEO_NODES.glob("video*"), key=lambda node: (len(node.name), node.name)):
        try:
            name = (node / "name").read_text(errors="replace").strip()
            is_first = (node / "index").read_text().strip() == "0"  # the second is metadata
        except OSError:  # unplugged just now
            continue
        if RAW_INTEL_NODE.match(name):
            has_raw_intel = True
        elif is_first and (node / "device/subsystem").resolve().name not in BOARD_BUSES:
            opener = functools.partial(open_local, Path("/dev", node.name), name)
            found.append(CameraInfo(node.name.removeprefix("video"), name, opener))
    if has_raw_intel and not found:
        on_problem("the Intel IPU camera gives only raw data: relay it, as v4l2-relayd does")
    return found

"""One stream of a media file, as decoded frames with usable time stamps."""

import itertools
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av

from rtavsr.errors import RtavsrError

# FFmpeg also opens text and still pictures as video.
_NOT_RECORDINGS = {"tty", "bin", "xbin", "adf", "idf", "image2", "png_pipe", "jpeg_pipe"}
_RESTART_SECONDS = 1.0  # stamps that fall back by more have started again, as in joined files

# Before version 19, PyAV refuses a file with a tag that is not UTF-8, unless told otherwise.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
)


@dataclass(frozen=True)
class Track:
    path: Path | str
    stream: Any  # PyAV's AudioStream or VideoStream
    origin: float  # the stamp at which the earlier of sound and picture starts
    has_partner: bool  # the file has both sound and picture

    def frames(self) -> Iterator[tuple[Any, float | None]]:
        """Each frame, with its seconds from the start of the source if it has a sound stamp."""
        shift = -self.origin
        last = self.origin
        decoded: Iterator[Any] = itertools.chain(self._decode(), [None])
        for frame, following in itertools.pairwise(decoded):
            stamp = frame.time
            next_stamp = following.time if following else None
            if stamp is None or _is_stray(last, stamp, next_stamp):
                yield frame, None
                continue
            if stamp < last - _RESTART_SECONDS:
                shift += last - stamp + float(frame.duration * frame.time_base)
            last = stamp
            yield frame, stamp + shift

    def _decode(self) -> Iterator[Any]:
        self.stream.codec_context.thread_count = 1  # more threads cost more CPU in all
        container = self.stream.container
        # AVI stores no presentation stamps, and those that FFmpeg makes up are out of order.
        use_decoding_stamps = container.format.name == "avi" and self.stream.type == "video"
        damaged = decoded = False
        for packet in container.demux(self.stream):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                damaged = True
                continue  # the decoder picks up again at a later packet
            decoded |= bool(frames)
            for frame in frames:
                if use_decoding_stamps:
                    frame.pts = frame.dts
                yield frame
        if damaged and not decoded:
            raise RtavsrError(f"{self.path}: none of its {self.stream.type} can be decoded")


@contextmanager
def open_track(path: Path | str, kind: str) -> Iterator[Track | None]:
    """The file's "audio" or "video" track, or None if it has none."""
    with _open(path) as container:
        streams = {name: _main_stream(container, name) for name in ("audio", "video")}
        present = [stream for stream in streams.values() if stream is not None]
        starts = [float(s.start_time * s.time_base) for s in present if s.start_time is not None]
        stream = streams[kind]
        if stream is not None and stream.codec_context is None:
            raise RtavsrError(f"{path}: its {kind} is in a format that cannot be decoded")
        try:
            yield stream and Track(path, stream, min(starts, default=0.0), len(present) == 2)
        except av.FFmpegError as error:
            raise RtavsrError(f"{path}: damaged: {error.strerror}") from error


def _open(path: Path | str) -> av.container.InputContainer:
    try:
        status = Path(path).stat()
        if stat.S_ISDIR(status.st_mode):
            raise RtavsrError(f"{path}: is a folder, not a recording")
        if not stat.S_ISREG(status.st_mode):
            raise RtavsrError(f"{path}: is a pipe or a device, not a file")
        if not status.st_size:
            raise RtavsrError(f"{path}: the file is empty")
        # "file:" keeps a colon in the name from being read as a protocol.
        container = av.open(f"file:{path}", **_ANY_TAGS)
    except OSError as error:
        raise RtavsrError(f"{path}: cannot read: {error.strerror}") from error
    except av.FFmpegError as error:
        raise RtavsrError(f"{path}: not an audio or video file, or a damaged one") from error
    if container.format.name in _NOT_RECORDINGS:
        container.close()
        raise RtavsrError(f"{path}: not an audio or video file")
    return container


def _main_stream(container: av.container.InputContainer, kind: str) -> Any:
    """The stream that a player would choose. Cover art is not video."""
    flags = av.stream.Disposition
    streams = [
        stream
        for stream in getattr(container.streams, kind)
        if not stream.disposition & flags.attached_pic
    ]
    return min(
        streams,
        key=lambda stream: (stream.codec_context is None, not stream.disposition & flags.default),
        default=None,
    )


def _is_stray(before: float, stamp: float, after: float | None) -> bool:
    """Whether the neighbours agree with each other and this stamp is far from both."""
    if after is None or after < before:
        return False
    return not before - _RESTART_SECONDS <= stamp <= after + _RESTART_SECONDS

"""Clients' bytes, cut anywhere, to samples."""

import struct
from dataclasses import dataclass

import numpy as np

from rtavsr.audio.samples import MAX_CHANNELS, MAX_RATE, MIN_RATE
from rtavsr.daemon.server import limits
from rtavsr.errors import RtavsrError

_WAV_INTEGER, _WAV_FLOAT, _WAV_EXTENSIBLE = 1, 3, 0xFFFE


@dataclass(frozen=True)
class PcmFormat:
    rate: int
    width: int = 2  # bytes, little-endian; as in WAV, a single byte is unsigned
    channels: int = 1
    is_float: bool = False

    def __post_init__(self) -> None:
        for name, value, least, most in (
            ("sample rate", self.rate, MIN_RATE, MAX_RATE),
            ("sample width in bytes", self.width, 1, 4),
            ("channel count", self.channels, 1, MAX_CHANNELS),
        ):
            if not isinstance(value, int) or not least <= value <= most:
                raise RtavsrError(f"the {name} must be a whole number from {least} to {most}")


class PcmDecoder:
    def __init__(self, format: PcmFormat) -> None:
        self.format = format
        self._rest = b""  # the start of a sample
        self._header = b""  # the start of a WAV header

    def use(self, format: PcmFormat) -> None:
        if format != self.format:
            self.format, self._rest = format, b""

    def decode(self, data: bytes) -> np.ndarray:
        """[n, channels]. A WAV header at the start of `data` sets the format, and is not sound."""
        if self._header or (data[:4] == b"RIFF" and data[8:12] == b"WAVE"):
            data = self._after_header(self._header + data)
        data = self._rest + data
        width, channels = self.format.width, self.format.channels
        whole = len(data) - len(data) % (width * channels)
        data, self._rest = data[:whole], data[whole:]
        if self.format.is_float:
            samples = np.nan_to_num(np.frombuffer(data, "<f4")).clip(-1, 1)
        elif width == 3:
            low_byte_added = np.pad(np.frombuffer(data, "u1").reshape(-1, 3), ((0, 0), (1, 0)))
            samples = low_byte_added.view("<i4")
        else:
            samples = np.frombuffer(data, "u1" if width == 1 else f"<i{width}")
        return samples.reshape(-1, channels)

    def _after_header(self, data: bytes) -> bytes:
        # The wave module wants a whole file with true lengths, which a recorder's pipe lacks.
        position, format = 12, None
        while position + 8 <= len(data):
            name, size = struct.unpack_from("<4sI", data, position)
            position += 8
            if name == b"data":
                if format is None:
                    raise RtavsrError("the WAV header has no format")
                self.format, self._header, self._rest = format, b"", b""
                return data[position:]
            if position + size > limits.TEXT_BYTES:
                raise RtavsrError(f"the WAV header is over {limits.TEXT_BYTES // 1024} KiB")
            if name == b"fmt " and 16 <= size <= len(data) - position:
                format = _wav_format(data[position : position + size])
            position += size + size % 2
        self._header = data
        return b""


def _wav_format(chunk: bytes) -> PcmFormat:
    encoding, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", chunk)
    if encoding == _WAV_EXTENSIBLE:
        encoding = int.from_bytes(chunk[24:26], "little")
    if encoding != _WAV_INTEGER and (encoding, bits) != (_WAV_FLOAT, 32):
        raise RtavsrError("this WAV encoding is not supported; send integer or 32-bit float PCM")
    return PcmFormat(rate, (bits + 7) // 8, channels, encoding == _WAV_FLOAT)

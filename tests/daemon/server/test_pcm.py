import io
import struct
import wave

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtavsr.audio.samples import to_mono
from rtavsr.daemon.server.pcm import PcmDecoder, PcmFormat
from rtavsr.errors import RtavsrError
from tests.daemon.server.serving import pieces

VALUES = np.array([-1, -0.5, 0, 0.25, 0.5])


def wav_file(width, channels):
    integers = [int(value * 2 ** (8 * width - 1)) + 128 * (width == 1) for value in VALUES]
    file = io.BytesIO()
    with wave.open(file, "wb") as wav:
        wav.setparams((channels, width, 22050, 0, "NONE", ""))
        for integer in integers:
            wav.writeframes(channels * integer.to_bytes(width, "little", signed=width > 1))
    return file.getvalue()


@given(width=st.integers(1, 4), channels=st.integers(1, 3), size=st.integers(12, 60))
def test_a_wav_file_cut_anywhere_gives_its_samples(width, channels, size):
    decoder = PcmDecoder(PcmFormat(8000))
    samples = [to_mono(decoder.decode(piece)) for piece in pieces(wav_file(width, channels), size)]
    assert np.concatenate(samples).tolist() == VALUES.tolist()
    assert decoder.format == PcmFormat(22050, width, channels)


@pytest.mark.parametrize(
    ("chunks", "cause"),
    [
        (b"fmt " + struct.pack("<IHHIIHH", 16, 7, 1, 8000, 8000, 1, 8), "encoding"),
        (b"fmt " + struct.pack("<IHHIIHH", 16, 1, 0, 8000, 8000, 1, 16), "channel count"),
        (b"LIST" + struct.pack("<I", 2**31), "over 64 KiB"),
        (b"data" + bytes(4), "no format"),
    ],
)
def test_an_unusable_header_is_named(chunks, cause):
    with pytest.raises(RtavsrError, match=cause):
        PcmDecoder(PcmFormat(8000)).decode(b"RIFF\0\0\0\0WAVE" + chunks)

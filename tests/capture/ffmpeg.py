"""Media files for tests, made by the ffmpeg program."""

import shlex
import shutil
import struct
import subprocess

from tests.conftest import need


def ffmpeg(arguments, output, *inputs):
    """Write `output` from the `inputs`, with the options in the string `arguments`."""
    need(shutil.which("ffmpeg"), "ffmpeg")
    sources = [part for path in inputs for part in ("-i", f"file:{path}")]
    command = ["ffmpeg", "-v", "error", "-y", *sources, *shlex.split(arguments), f"file:{output}"]
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    return output


def set_display_matrix(path, a, b, c, d):
    """Mark an MP4's first track as a phone does. ffmpeg's own options for it vary by version."""
    content = bytearray(path.read_bytes())
    matrix = content.rindex(b"moov")
    matrix = content.index(b"tkhd", matrix) + 44
    struct.pack_into(">5i", content, matrix, a << 16, b << 16, 0, c << 16, d << 16)
    path.write_bytes(content)
    return path

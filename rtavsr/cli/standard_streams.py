"""Standard output and error, made to behave alike in every command and on every system."""

import errno
import io
import os
import sys
from typing import Any


class _Redirected(io.FileIO):
    """Below every buffer, where what click, rich and `print` write all passes."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())  # Python flushes again at exit
            if error.errno in (errno.EPIPE, errno.EINVAL):  # the second is how Windows says it
                raise BrokenPipeError(errno.EPIPE, "the reader has gone") from error
            if self.fileno() == 2:  # a remark is not worth the work that it is about
                return len(data)
            # Not an RtavsrError, after which a command may go on to its next file.
            sys.exit(f"rtavsr: cannot write to standard output: {error.strerror}")


def prepare_standard_streams() -> None:
    """No character and no full disk gives a traceback, and on Windows pipes carry UTF-8."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None or stream is not getattr(sys, f"__{name}__"):
            continue
        stream.reconfigure(errors="backslashreplace")
        if stream.isatty():
            continue
        has_code_page = sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ
        guarded = io.TextIOWrapper(
            io.BufferedWriter(_Redirected(stream.fileno(), "w", closefd=False)),
            "utf-8" if has_code_page else stream.encoding,
            stream.errors,
            line_buffering=True,
        )
        setattr(sys, name, guarded)

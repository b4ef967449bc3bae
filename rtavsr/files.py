"""Writing files so that a crash never leaves half of one."""

import os
import uuid
from pathlib import Path

from rtavsr.errors import RtavsrError


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` with `content`, or leave it as it was."""
    scratch = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with scratch.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise RtavsrError(f"{path}: cannot write: {error.strerror}") from error
    finally:
        scratch.unlink(missing_ok=True)
